"""Long sums in half precision, and half precision that does no harm."""

import cuda.tile as ct

Int = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO


# tile-sig: X: bfloat16[32, 32], Out: float32[1]
@ct.kernel
def widened_too_late(X, Out):
    x = ct.load(X, (0, 0), (32, 32))
    ct.store(Out, (0,), ct.sum(x).astype(ct.float32))  # expect: low-precision-accumulator


# tile-sig: X: float16[4096], Y: float16[4096]
@ct.kernel
def running_sum(X, Y):
    ct.store(Y, (0,), ct.cumsum(ct.load(X, (0,), (4096,)), axis=0))  # expect: low-precision-accumulator


# tile-sig: X: float16[1024, 8], Y: float16[1024]
@ct.kernel
def short_sum_and_long_maximum(X, Y):
    x = ct.load(X, (0, 0), (1024, 8))
    ct.store(Y, (0,), ct.sum(x, axis=1) - ct.max(x))


# tile-sig: A: float16[16, K], B: float16[K, 16], C: float16[16, 16]
@ct.kernel
def accumulator_follows_the_output(A, B, C):
    acc = ct.zeros((16, 16), C.dtype)
    for k in range(ct.num_tiles(A, 1, (16, 32))):
        a, b = (
            ct.load(A, (0, k), (16, 32), padding_mode=ZERO),
            ct.load(B, (k, 0), (32, 16), padding_mode=ZERO),
        )
        acc = ct.mma(a, b, acc)  # expect: low-precision-accumulator
    ct.store(C, (0, 0), acc)


# tile-sig: A: float16[16, 4096], B: float16[4096, 16], C: float16[16, 16]
@ct.kernel
def products_are_added(A, B, C):
    acc = ct.zeros((16, 16), ct.float16)
    for k in range(128):
        a, b = ct.load(A, (0, k), (16, 32)), ct.load(B, (k, 0), (32, 16))
        acc += a @ b  # expect: low-precision-accumulator
    ct.store(C, (0, 0), acc)


# tile-sig: A: float16[16, 4096], B: float16[4096, 16], C: float32[16, 16]
@ct.kernel
def short_products_are_added_in_float32(A, B, C):
    acc = ct.zeros((16, 16), ct.float32)
    for k in range(128):
        acc += ct.load(A, (0, k), (16, 32)) @ ct.load(B, (k, 0), (32, 16))
    ct.store(C, (0, 0), acc)


def narrowed(total, x):
    return (total.astype(ct.float32) + x).astype(ct.bfloat16)  # expect: low-precision-accumulator


# tile-sig: X: float32[M, 32], Y: bfloat16[32]
@ct.kernel
def narrowed_in_every_round(X, Y):
    total = ct.zeros((32,), ct.bfloat16)
    for row in range(X.shape[0]):
        total = narrowed(total, ct.load(X, (row, 0), (1, 32)).reshape((32,)))
    ct.store(Y, (0,), total)


# tile-sig: X: float16[M, 32], Y: float16[1, 32]
@ct.kernel
def few_rounds_and_a_running_maximum(X, Y):
    total, best = ct.zeros((1, 32), ct.float16), ct.zeros((1, 32), ct.float16)
    for row in range(3):
        total += ct.load(X, (row, 0), (1, 32))
    for row in range(X.shape[0]):
        best = ct.maximum(best, ct.load(X, (row, 0), (1, 32)))
    ct.store(Y, (0, 0), total + best)


@ct.kernel
def dtype_is_not_known(X, Out):
    ct.store(Out, (0,), ct.sum(ct.load(X, (0,), (4096,), padding_mode=ZERO)))


@ct.kernel
def length_is_not_known(X, Out, T: Int):
    x = ct.load(X, (0,), (T,), padding_mode=ZERO).astype(ct.float16)
    ct.store(Out, (0,), ct.sum(x))  # expect: info low-precision-accumulator
