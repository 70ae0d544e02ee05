"""Numbers that a narrow dtype turns into zero or infinity, and numbers that it only rounds."""

import math

import cuda.tile as ct

TINY = 1e-10


# tile-sig: X: float16[32], Y: float16[32], EPS=1e-9
@ct.kernel
def half_precision(X, Y, EPS: ct.Constant[float]):
    x = ct.load(X, (0,), (32,))
    x = ct.maximum(x, TINY)  # expect: constant-loses-value
    x = ct.where(x > 0, x, -1e9)  # expect: constant-loses-value
    x = x + EPS  # expect: constant-loses-value
    x = x / 100_000  # expect: constant-loses-value
    x += ct.full((32,), 1e5, ct.float16)  # expect: constant-loses-value
    x += ct.full((32,), 1e-9, ct.float32).astype(ct.float16)  # expect: constant-loses-value
    x += ct.float16(1e-9)  # expect: constant-loses-value
    ct.store(Y, (0,), x)


# tile-sig: X: float16[32], Y: float16[32]
@ct.kernel
def only_rounded(X, Y):
    x = ct.load(X, (0,), (32,))
    ct.store(Y, (0,), ct.where(x > 0.1, x * math.pi + 1e-6, -math.inf) + 65504.0 + 0.0)


# tile-sig: X: bfloat16[32], Y: float32[32], eps: float32
@ct.kernel
def wide_exponents(X, Y, eps):
    x = ct.load(X, (0,), (32,))
    ct.store(Y, (0,), ct.where(x > 0, x + 1e-12, -1e30) + eps)


@ct.kernel
def other_dtypes(X, Y, Z):
    x = ct.load(X, (0,), (32,)).astype(ct.float32)
    ct.store(Y, (0,), x + 1e-50)  # expect: constant-loses-value
    ct.store(Z, (0,), ct.full((32,), 0.5, ct.int32))  # expect: constant-loses-value


@ct.kernel
def dtype_is_not_known(X, Y):
    ct.store(Y, (0,), ct.load(X, (0,), (32,)) + 1e-12)
