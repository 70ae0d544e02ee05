"""Statements that drop a tile, and statements that have an effect."""

import cuda.tile as ct

Int = ct.Constant[int]


def doubled(x):
    return x * 2


def stored(Y, x):
    ct.store(Y, (0,), x)
    return x


# tile-sig: X: float32[32], Y: float32[32]
@ct.kernel
def as_if_in_place(X, Y):
    x = ct.load(X, (0,), (32,))
    x.astype(ct.float16)  # expect: discarded-result
    x.reshape((4, 8))  # expect: discarded-result
    ct.where(x > 0, x, 0.0)  # expect: discarded-result
    x + 1  # expect: discarded-result
    doubled(x)  # expect: discarded-result
    ct.store(Y, (0,), x)


# tile-sig: X: float32[32], Y: float32[32]
@ct.kernel
def effects(X, Y):
    """A docstring is no result."""
    x = ct.load(X, (0,), (32,))
    stored(Y, x)
    ct.atomic_add(Y, ct.arange(32, dtype=ct.int32), x)
    _ = x + 1


def normalize(x):
    x / ct.sum(x)  # expect: discarded-result
    return x


def both(x):
    return x + 1, x - 1


def checked(x):
    ct.assert_(ct.min(x) >= 0)
    return x


def stores_if_asked(Y, x, wanted):
    y = x * 2
    if wanted:
        ct.store(Y, (0,), y)
    return y


# tile-sig: X: float32[32], Y: float32[32]
@ct.kernel
def more_statements(X, Y):
    x = normalize(ct.load(X, (0,), (32,)))
    ct.load(X, (0,), (32,))  # expect: discarded-result
    ct.sum(x)  # expect: discarded-result
    -x  # expect: discarded-result
    ct.equal(x, 0)  # expect: discarded-result
    x[:, None]  # expect: discarded-result
    x.astype(ct.float32)  # expect: discarded-result
    both(x)  # expect: discarded-result
    ct.insert(x, (0,), ct.zeros((8,), ct.float32))  # expect: discarded-result
    ct.cumsum(x, 0)  # expect: discarded-result
    X.slice(0, 0, 8)  # expect: discarded-result
    checked(x)
    stores_if_asked(Y, x, False)
    ct.store(Y, (0,), x)


@ct.kernel
def without_a_signature(X, Y, T: Int, unknown):
    x = ct.load(X, (0,), (T,))
    x.astype(Y.dtype)  # expect: discarded-result
    ct.exp(x)  # expect: discarded-result
    ct.atomic_max(Y, (0,), 1)
    ct.store(Y, (0,), x)
