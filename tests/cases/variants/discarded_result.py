"""Statements that drop a tile, and statements that have an effect."""

import cuda.tile as ct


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
