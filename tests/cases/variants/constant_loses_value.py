"""Numbers that a narrow dtype turns into zero or infinity, and numbers that it only rounds."""

import math

import cuda.tile as ct
import torch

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


def guarded(x, eps):
    return x / (ct.abs(x) + eps)  # expect: constant-loses-value


# tile-sig: X: float16[32], Y: float16[32]
@ct.kernel
def other_spellings(X, Y):
    x = guarded(ct.load(X, (0,), (32,)), 1e-8)
    x = x * 2.0**-30  # expect: constant-loses-value
    x = ct.minimum(x, 3.4e38)  # expect: constant-loses-value
    x = ct.where(ct.abs(x) < 1e-9, 0, x)  # expect: constant-loses-value
    x += ct.gather(X, ct.arange(32, dtype=ct.int32), padding_value=-1e30)  # expect: constant-loses-value
    x += ct.astype(1e-9, ct.float16)  # expect: constant-loses-value
    x += ct.where(x > 0, 0.0, -1e9).astype(X.dtype)  # expect: constant-loses-value
    ct.store(Y, (0,), x)
    ct.store(Y, (0,), 1e6)  # expect: constant-loses-value


# tile-sig: X: float16[32], Y: float16[32], eps: float32
@ct.kernel
def a_run_time_scalar_widens(X, Y, eps):
    x = ct.load(X, (0,), (32,))
    ct.store(Y, (0,), (x / (ct.abs(x) + eps + 1e-12)).astype(ct.float16))


# tile-sig: X: float32[32], Y: float8_e4m3fn[32], Z: uint8[32]
@ct.kernel
def narrow_fills(X, Y, Z):
    ct.store(Y, (0,), ct.full((32,), 1e-4, ct.float8_e4m3fn))  # expect: constant-loses-value
    ct.store(Z, (0,), ct.full((32,), 256, ct.uint8))  # expect: constant-loses-value
    ct.store(Z, (0,), ct.full((32,), -1, ct.int32).astype(ct.uint8))


@ct.kernel
def dtype_from_the_host(X, Y, EPS: ct.Constant[float]):
    x = ct.load(X, (ct.bid(0),), (32,))
    ct.store(Y, (ct.bid(0),), x / (ct.abs(x) + EPS))  # expect: constant-loses-value


def signs(x):
    half = x.half().view(-1)
    ct.launch(
        torch.cuda.current_stream(),
        (ct.cdiv(half.numel(), 32),),
        dtype_from_the_host,
        (half, half.clone(), 1e-8),
    )
