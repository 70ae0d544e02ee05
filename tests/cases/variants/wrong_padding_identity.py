"""Padding that is, and is not, neutral when it is reduced."""

import math

import cuda.tile as ct
from cuda.tile import PaddingMode

Int = ct.Constant[int]


def ramp():
    return ct.arange(128, dtype=ct.int32)


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def zero_into_minimum(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)  # expect: wrong-padding-identity
    ct.store(Out, (0,), ct.min(ct.abs(x)))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def infinity_into_minimum(X, Out):
    ct.store(Out, (0,), ct.min(ct.abs(ct.load(X, (0,), (128,), padding_mode=PaddingMode.NEG_INF))))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def infinity_changes_sign(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.NEG_INF)  # expect: wrong-padding-identity
    ct.store(Out, (0,), ct.max(-x))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def infinity_into_sum(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.NEG_INF)  # expect: wrong-padding-identity
    ct.store(Out, (0,), ct.sum(x * 0.5))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def zero_into_product(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)  # expect: wrong-padding-identity
    ct.store(Out, (0,), ct.prod(x))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def one_into_product(X, Out):
    ct.store(Out, (0,), ct.prod(1 + ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def entropy(X, Out):
    x = ct.abs(ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO))  # expect: wrong-padding-identity
    ct.store(Out, (0,), -ct.sum(x * ct.log(x)))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def guarded_entropy(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)
    ct.store(Out, (0,), -ct.sum(ct.where(x > 0, x * ct.log(x), 0.0)))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def sum_of_sigmoids(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)  # expect: wrong-padding-identity
    ct.store(Out, (0,), ct.sum(1 / (1 + ct.exp(-x))))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def sum_of_silus(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)
    ct.store(Out, (0,), ct.sum(x / (1 + ct.exp(-x))))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def maximum_of_squares_and_magnitudes(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)
    magnitudes = ct.max(x * x) + ct.max(x**2) + ct.max(ct.maximum(x, -x)) + ct.max(ct.where(x < 0, -x, x))
    ct.store(Out, (0,), magnitudes + ct.max(ct.maximum(x, 0)) + ct.max(ct.abs(x) + 1e-6))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def range_includes_zero_anyway(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)
    ct.store(Out, (0,), ct.maximum(ct.max(x), 0.0) - ct.minimum(ct.min(x), 0.0))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def magnitude_from_both_ends(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)
    ct.store(Out, (0,), ct.maximum(ct.max(x), -ct.min(x)))


# tile-sig: X: uint8[100], Out: uint8[1]
@ct.kernel
def maximum_of_unsigned(X, Out):
    ct.store(Out, (0,), ct.max(ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def maximum_skips_nan(X, Out):
    ct.store(Out, (0,), ct.max(ct.load(X, (0,), (128,), padding_mode=PaddingMode.NAN)))


# tile-sig: X: float32[100], Out: int32[1]
@ct.kernel
def position_of_the_minimum(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)  # expect: wrong-padding-identity
    ct.store(Out, (0,), ct.argmin(x))


# tile-sig: X: float32[100], Out: int32[1]
@ct.kernel
def count_of_small_values(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)  # expect: wrong-padding-identity
    ct.store(Out, (0,), ct.sum(ct.abs(x) < 0.5))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def gather_pads_with_zero(X, Out):
    x = ct.gather(X, ramp())  # expect: wrong-padding-identity
    ct.store(Out, (0,), ct.max(x))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def gather_pads_with_a_sentinel(X, Out):
    x = ct.gather(X, ramp(), padding_value=-1e30)
    top = ct.max(x)
    ct.store(Out, (0,), top + ct.log(ct.sum(ct.exp2((x - top) * 1.442695))))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def gather_repeats_the_last_element(X, Out):
    ct.store(Out, (0,), ct.max(ct.gather(X, ct.minimum(ramp(), X.shape[0] - 1))))


# tile-sig: X: float32[400], Out: float32[1], n=100
@ct.kernel
def masked_gather_of_a_flat_row(X, Out, n):
    x = ct.gather(X, 2 * n + ramp(), mask=ramp() < n)  # expect: wrong-padding-identity
    ct.store(Out, (0,), ct.sum(ct.exp(x)))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def where_fills_with_the_wrong_value(X, Out):
    x = ct.load(X, (0,), (128,))  # expect: wrong-padding-identity
    ct.store(Out, (0,), ct.max(ct.where(ramp() < X.shape[0], x, 0.0)))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def filled_with_the_mean(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)
    mean = ct.sum(x) / 100
    centred = ct.where(ramp() < 100, x, mean) - mean
    ct.store(Out, (0,), ct.sum(centred * centred))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def variance_from_moments(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)
    mean = ct.sum(x) / 100
    ct.store(Out, (0,), ct.sum(x * x) / 100 - mean * mean)


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def padding_is_taken_off_again(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)
    mean = ct.sum(x) / 100
    ct.store(Out, (0,), ct.sum((x - mean) ** 2) - (128 - X.shape[0]) * mean * mean)


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def finite_padding_times_a_mask(X, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)
    ct.store(Out, (0,), ct.sum(ct.exp(x) * (ramp() < 100).astype(ct.float32)))


# tile-sig: X: float32[N], Weights: float32[M], Out: float32[1]
@ct.kernel
def weights_are_zero_there_too(X, Weights, Out):
    x = ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)
    ct.store(Out, (0,), ct.sum(ct.exp(x) * ct.gather(Weights, ramp())))


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def running_maximum_by_lanes(X, Out, T: Int):
    best = ct.full((T,), -math.inf, ct.float32)
    for j in range(ct.num_tiles(X, 0, (T,))):
        x = ct.load(X, (j,), (T,), padding_mode=PaddingMode.ZERO)  # expect: wrong-padding-identity
        best = ct.maximum(best, x)
    ct.store(Out, (0,), ct.max(best))


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def running_maximum_by_tiles(X, Out, T: Int):
    best = -math.inf
    for start in range(0, X.shape[0], T):
        x = ct.gather(X, start + ct.arange(T, dtype=ct.int32))  # expect: wrong-padding-identity
        best = max(best, ct.max(x))
    ct.store(Out, (0,), best)


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def running_magnitude(X, Out, T: Int):
    best = ct.zeros((T,), ct.float32)
    for j in range(ct.num_tiles(X, 0, (T,))):
        best = ct.maximum(best, ct.abs(ct.load(X, (j,), (T,), padding_mode=PaddingMode.ZERO)))
    ct.store(Out, (0,), ct.max(best))


# tile-sig: Q: float32[16, 16], K: float32[40, 16], Out: float32[16]
@ct.kernel
def keys_are_padded_but_not_masked(Q, K, Out):
    q = ct.load(Q, (0, 0), (16, 16))
    k = ct.load(K, (0, 0), (64, 16), padding_mode=PaddingMode.ZERO)  # expect: wrong-padding-identity
    ct.store(Out, (0,), ct.sum(ct.exp(q @ k.transpose() / 4), axis=1))


# tile-sig: Q: float32[16, 16], K: float32[40, 16], Out: float32[16]
@ct.kernel
def keys_are_masked_by_adding(Q, K, Out):
    q = ct.load(Q, (0, 0), (16, 16))
    k = ct.load(K, (0, 0), (64, 16), padding_mode=PaddingMode.ZERO)
    bias = ct.where(ct.arange(64, dtype=ct.int32) < K.shape[0], 0.0, -math.inf)
    ct.store(Out, (0,), ct.sum(ct.exp(q @ k.transpose() / 4 + bias[None, :]), axis=1))


# tile-sig: X: float32[128], Out: float32[1]
@ct.kernel
def size_fills_the_tile(X, Out):
    ct.store(Out, (0,), ct.max(ct.load(X, (0,), (128,), padding_mode=PaddingMode.ZERO)))


def fetch(X, width):
    return ct.load(X, (0,), (width,), padding_mode=PaddingMode.ZERO)  # expect: wrong-padding-identity


@ct.kernel
def padding_mode_shows_that_sizes_are_ragged(X, Out, T: Int):
    ct.store(Out, (0,), ct.sum(ct.exp(fetch(X, T))))
