"""Undetermined padding through other operations, ranks, helpers and loops."""

import math

import cuda.tile as ct

Int = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO


# tile-sig: X: float32[100, 64], Out: float32[64]
@ct.kernel
def column_maximum(X, Out):
    x = ct.load(X, (0, 0), (128, 64))  # expect: undefined-padding
    ct.store(Out, (0,), ct.max(x, axis=0))


# tile-sig: X: float32[100, 64], Out: float32[100]
@ct.kernel
def other_axis_is_reduced(X, Out):
    x = ct.load(X, (0, 0), (128, 64))
    ct.store(Out, (0,), ct.max(x, axis=1))


# tile-sig: X: float32[100, 64], Out: float32[64]
@ct.kernel
def transposed_by_order(X, Out):
    x = ct.load(X, (0, 0), (64, 128), order=(1, 0))  # expect: undefined-padding
    ct.store(Out, (0,), ct.sum(x, axis=-1))


# tile-sig: X: float32[100, 64], Out: float32[100]
@ct.kernel
def transposed_away(X, Out):
    x = ct.load(X, (0, 0), (128, 64)).transpose()
    ct.store(Out, (0,), ct.sum(x, axis=0))


# tile-sig: X: float32[2, 6, 8], Out: float32[1]
@ct.kernel
def flattened(X, Out):
    x = ct.load(X, (0, 0, 0), (2, 8, 8))  # expect: undefined-padding
    ct.store(Out, (0,), ct.sum(x.reshape((128,))))


# tile-sig: X: float32[2, 6, 8], Out: float32[2]
@ct.kernel
def two_axes(X, Out):
    x = ct.load(X, (0, 0, 0), (2, 8, 8))  # expect: undefined-padding
    ct.store(Out, (0,), ct.sum(x, axis=(1, 2)))


# tile-sig: X: float32[96], Out: float32[3]
@ct.kernel
def whole_groups_are_padding(X, Out):
    x = ct.load(X, (0,), (128,)).reshape((4, 32))
    ct.store(Out, (0,), ct.sum(x, axis=1))


# tile-sig: X: float32[100], Out: float32[4]
@ct.kernel
def last_group_is_ragged(X, Out):
    x = ct.load(X, (0,), (128,)).reshape((4, 32))  # expect: undefined-padding
    ct.store(Out, (0,), ct.sum(x, axis=1))


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def accumulated_then_summed(X, Out, T: Int):
    total = ct.zeros((T,), ct.float32)
    for j in range(ct.cdiv(X.shape[0], T)):
        total += ct.load(X, (j,), (T,))  # expect: undefined-padding
    ct.store(Out, (0,), ct.sum(total))


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def full_tiles_then_tail(X, Out, T: Int):
    total = ct.zeros((T,), ct.float32)
    full = X.shape[0] // T
    for j in range(full):
        total += ct.load(X, (j,), (T,))
    if full * T < X.shape[0]:
        total += ct.load(X, (full,), (T,), padding_mode=ZERO)
    ct.store(Out, (0,), ct.sum(total))


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def tail_is_not_padded(X, Out, T: Int):
    total = 0.0
    full = X.shape[0] // T
    for j in range(full):
        total += ct.sum(ct.load(X, (j,), (T,)))
    if full * T < X.shape[0]:
        total += ct.sum(ct.load(X, (full,), (T,)))  # expect: undefined-padding
    ct.store(Out, (0,), total)


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def only_the_last_tile_is_masked(X, Out, T: Int):
    total, steps = 0.0, ct.num_tiles(X, 0, (T,))
    for j in range(steps):
        x = ct.load(X, (j,), (T,))
        if j == steps - 1:
            x = ct.where(j * T + ct.arange(T, dtype=ct.int32) < X.shape[0], x, 0.0)
        total += ct.sum(x)
    ct.store(Out, (0,), total)


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def interior_tiles_take_a_fast_path(X, Out, T: Int):
    total = 0.0
    for j in range(ct.num_tiles(X, 0, (T,))):
        if (j + 1) * T <= X.shape[0]:
            total += ct.sum(ct.load(X, (j,), (T,)))
        else:
            total += ct.sum(ct.load(X, (j,), (T,), padding_mode=ZERO))
    ct.store(Out, (0,), total)


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def mask_forgets_the_offset(X, Out, T: Int):
    total = 0.0
    for j in range(ct.num_tiles(X, 0, (T,))):
        x = ct.load(X, (j,), (T,))  # expect: undefined-padding
        total += ct.sum(ct.where(ct.arange(T, dtype=ct.int32) < X.shape[0], x, 0.0))
    ct.store(Out, (0,), total)


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def mask_counts_what_is_left(X, Out, T: Int):
    total, left, j = 0.0, X.shape[0], 0
    while left > 0:
        x = ct.load(X, (j,), (T,))
        total += ct.sum(ct.where(ct.arange(T, dtype=ct.int32) >= left, 0.0, x))
        left -= T
        j += 1
    ct.store(Out, (0,), total)


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def while_loop(X, Out, T: Int):
    total, j = 0.0, 0
    while j * T < X.shape[0]:
        total += ct.sum(ct.load(X, (j,), (T,)))  # expect: undefined-padding
        j += 1
    ct.store(Out, (0,), total)


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def offsets_advance_by_themselves(X, Out, T: Int):
    total, at = 0.0, ct.arange(T, dtype=ct.int32)
    for j in range(ct.num_tiles(X, 0, (T,))):
        total += ct.sum(ct.where(at < X.shape[0], ct.load(X, (j,), (T,)), 0.0))
        at += T
    ct.store(Out, (0,), total)


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def mask_is_one_too_long(X, Out):
    x = ct.load(X, (0,), (128,))  # expect: undefined-padding
    ct.store(Out, (0,), ct.sum(ct.where(ct.arange(128, dtype=ct.int32) <= X.shape[0], x, 0.0)))


# tile-sig: X: float32[100], Out: float32[1], n=100
# tile-sig: X: float32[100], Out: float32[1], n: int32
@ct.kernel
def mask_by_a_parameter(X, Out, n):
    x = ct.load(X, (0,), (128,))
    ct.store(Out, (0,), ct.sum(ct.where(ct.less(ct.arange(128, dtype=ct.int32), n), x, 0.0)))


# tile-sig: X: float32[6, 100], Out: float32[6]
@ct.kernel
def mask_on_the_wrong_axis(X, Out):
    x = ct.load(X, (0, 0), (8, 128))  # expect: undefined-padding
    rows = ct.arange(8, dtype=ct.int32)[:, None]
    ct.store(Out, (0,), ct.sum(ct.where(rows < X.shape[0], x, 0.0), axis=1))


# tile-sig: X: float32[6, 100], Out: float32[1]
@ct.kernel
def mask_on_both_axes(X, Out):
    x = ct.load(X, (0, 0), (8, 128))
    rows, columns = ct.arange(8, dtype=ct.int32)[:, None], ct.arange(128, dtype=ct.int32)[None, :]
    outside = (rows >= X.shape[0]) | (columns >= X.shape[1])
    ct.store(Out, (0,), ct.sum(ct.where(~outside, x, 0.0)))


# tile-sig: X: int32[100], Out: int32[1]
@ct.kernel
def integers_are_cleared_by_multiplying(X, Out):
    valid = (ct.arange(128, dtype=ct.int32) < 100).astype(ct.int32)
    ct.store(Out, (0,), ct.sum(ct.load(X, (0,), (128,)) * valid))


# tile-sig: X: float32[100], Out: int32[1]
@ct.kernel
def count_of_positives(X, Out):
    x = ct.load(X, (0,), (128,))  # expect: undefined-padding
    ct.store(Out, (0,), ct.sum(x > 0))


# tile-sig: X: float32[100], Out: int32[1]
@ct.kernel
def count_of_valid_positives(X, Out):
    x = ct.load(X, (0,), (128,))
    ct.store(Out, (0,), ct.sum((x > 0) & (ct.arange(128, dtype=ct.int32) < X.shape[0])))


# tile-sig: X: float32[100], Out: int32[1]
@ct.kernel
def position_of_the_maximum(X, Out):
    ct.store(Out, (0,), ct.argmax(ct.load(X, (0,), (128,))))  # expect: undefined-padding


# tile-sig: X: float32[100], Y: float32[100]
@ct.kernel
def suffix_sum(X, Y):
    x = ct.load(X, (0,), (128,))  # expect: undefined-padding
    ct.store(Y, (0,), ct.cumsum(x, axis=0, reverse=True))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def custom_reduction(X, Out):
    x = ct.load(X, (0,), (128,))  # expect: undefined-padding
    ct.store(Out, (0,), ct.reduce(x, 0, lambda a, b: a + b, 0.0))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def through_a_view(X, Out):
    x = X.tiled_view((128,)).load((0,))  # expect: undefined-padding
    ct.atomic_add(Out, (0,), ct.sum(x))


# tile-sig: X: float32[128], Out: float32[1]
@ct.kernel
def slice_of_a_round_array(X, Out):
    x = ct.load(X.slice(0, 8, 108), (0,), (128,))  # expect: undefined-padding
    ct.store(Out, (0,), ct.sum(x))


# tile-sig: X: float32[100], Y: float32[100]
@ct.kernel
def sum_is_never_stored(X, Y):
    x = ct.load(X, (0,), (128,))
    unused = ct.sum(x)
    ct.store(Y, (0,), x)


# tile-sig: A: float16[16, 40], B: float16[40, 16], C: float32[16, 16]
@ct.kernel
def one_factor_is_padded(A, B, C):
    acc = ct.zeros((16, 16), ct.float32)
    for k in range(3):
        a = ct.load(A, (0, k), (16, 16), padding_mode=ZERO)
        b = ct.load(B, (k, 0), (16, 16))  # expect: undefined-padding
        acc = ct.mma(a, b, acc)
    ct.store(C, (0, 0), acc)


# tile-sig: A: float32[10, 32], B: float32[32, 12], C: float32[10, 12]
@ct.kernel
def only_outer_axes_are_ragged(A, B, C):
    ct.store(C, (0, 0), ct.load(A, (0, 0), (16, 32)) @ ct.load(B, (0, 0), (32, 16)))


# tile-sig: A: float32[16, 32], B: float32[32, 12], Out: float32[16]
@ct.kernel
def product_is_reduced_afterwards(A, B, Out):
    a = ct.load(A, (0, 0), (16, 32))
    b = ct.load(B, (0, 0), (32, 16))  # expect: undefined-padding
    ct.store(Out, (0,), ct.max(a @ b, axis=1))


# tile-sig: Q: float32[S, 16], K: float32[S, 16], V: float32[S, 16], Out: float32[S, 16]
@ct.kernel
def masked_scores_meet_unpadded_values(Q, K, V, Out):
    i = ct.bid(0)
    q = ct.load(Q, (i, 0), (32, 16))
    rows = (i * 32 + ct.arange(32, dtype=ct.int32))[:, None]
    acc = ct.zeros((32, 16), ct.float32)
    for j in range(i + 1):
        k = ct.load(K, (j, 0), (32, 16))
        v = ct.load(V, (j, 0), (32, 16))  # expect: undefined-padding
        columns = (j * 32 + ct.arange(32, dtype=ct.int32))[None, :]
        scores = q @ k.transpose()
        acc = ct.mma(ct.exp(ct.where(columns <= rows, scores, -math.inf)), v, acc)
    ct.store(Out, (i, 0), acc)


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def adding_a_mask_clears_nothing(X, Out):
    x = ct.load(X, (0,), (128,))  # expect: undefined-padding
    x += ct.where(ct.arange(128, dtype=ct.int32) < 100, 0.0, -math.inf)
    ct.store(Out, (0,), ct.max(x))


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def kernel_asserts_a_round_size(X, Out, T: Int):
    ct.assert_(X.shape[0] % T == 0)
    ct.atomic_add(Out, (0,), ct.sum(ct.load(X, (ct.bid(0),), (T,))))


@ct.kernel
def nothing_shows_the_size(X, Out, T: Int):
    x = ct.load(X, (ct.bid(0),), (T,))  # expect: info undefined-padding
    ct.atomic_add(Out, (0,), ct.sum(x))


@ct.kernel
def constants_are_asserted_to_divide(X, Out, N: Int, T: Int):
    ct.static_assert(N % T == 0)
    total = 0.0
    for j in range(ct.cdiv(N, T)):
        total += ct.sum(ct.load(X, (j,), (T,)))
    ct.store(Out, (0,), total)
