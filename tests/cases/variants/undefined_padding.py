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


# tile-sig: X: float32[M, 1000], Out: float32[M], n=1000
@ct.kernel
def masked_after_the_maximum(X, Out, n):
    x = ct.load(X, (ct.bid(0), 0), (1, 1024))  # expect: undefined-padding
    e = ct.exp(x - ct.max(x, axis=1, keepdims=True))
    ct.store(Out, (ct.bid(0),), ct.sum(ct.where(ct.arange(1024, dtype=ct.int32) < n, e, 0.0), axis=1))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def clamping_does_not_clear(X, Out):
    x = ct.load(X, (0,), (128,))  # expect: undefined-padding
    ct.store(Out, (0,), ct.sum(ct.minimum(ct.maximum(x, -1.0), 1.0)))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def arms_are_swapped(X, Out):
    x = ct.load(X, (0,), (128,))  # expect: undefined-padding
    ct.store(Out, (0,), ct.sum(ct.where(ct.arange(128, dtype=ct.int32) < 100, 0.0, x)))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def choice_by_the_data_does_not_clear(X, Out):
    x = ct.load(X, (0,), (128,))  # expect: undefined-padding
    ct.store(Out, (0,), ct.sum(ct.where(x > 0, x, 0.0)))


# tile-sig: X: float32[100], Keep: bool_[100], Out: float32[1]
@ct.kernel
def loaded_mask_is_false_outside(X, Keep, Out):
    keep = ct.load(Keep, (0,), (128,), padding_mode=ZERO)
    ct.store(Out, (0,), ct.sum(ct.where(keep, ct.load(X, (0,), (128,)), 0.0)))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def extracted_part_is_inside(X, Out):
    ct.store(Out, (0,), ct.sum(ct.extract(ct.load(X, (0,), (128,)), (0,), (64,))))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def extracted_part_is_ragged(X, Out):
    x = ct.load(X, (0,), (128,))  # expect: undefined-padding
    ct.store(Out, (0,), ct.sum(ct.extract(x, (1,), (64,))))


# tile-sig: X: float32[100], Out: float32[1], relu: bool_
@ct.kernel
def both_arms_keep_the_padding(X, Out, relu):
    x = ct.load(X, (0,), (128,))  # expect: undefined-padding
    if relu:
        x = ct.maximum(x, 0.0)
    ct.store(Out, (0,), ct.sum(x))


# tile-sig: X: float32[100], Out: float32[1], masked: bool_
@ct.kernel
def only_a_flag_masks(X, Out, masked):
    x = ct.load(X, (0,), (128,))
    if masked:
        x = ct.where(ct.arange(128, dtype=ct.int32) < 100, x, 0.0)
    ct.store(Out, (0,), ct.sum(x))


# tile-sig: X: float32[100], Y: float32[100]
@ct.kernel
def sum_decides_a_branch(X, Y):
    x = ct.load(X, (0,), (128,))  # expect: undefined-padding
    if ct.sum(x) > 0:
        ct.store(Y, (0,), x)


# tile-sig: X: float32[N], Y: float32[N], T=64
@ct.kernel
def carry_of_the_last_tile_is_unused(X, Y, T: Int):
    carry = 0.0
    for j in range(ct.num_tiles(X, 0, (T,))):
        x = ct.load(X, (j,), (T,))
        ct.store(Y, (j,), ct.cumsum(x, 0) + carry)
        carry += ct.sum(x)


# tile-sig: X: float32[N], Y: float32[N], Total: float32[1], T=64
@ct.kernel
def carry_of_the_last_tile_is_stored(X, Y, Total, T: Int):
    carry = 0.0
    for j in range(ct.num_tiles(X, 0, (T,))):
        x = ct.load(X, (j,), (T,))  # expect: undefined-padding
        ct.store(Y, (j,), ct.cumsum(x, 0) + carry)
        carry += ct.sum(x)
    ct.store(Total, (0,), carry)


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def last_element_of_a_scan(X, Out):
    x = ct.load(X, (0,), (128,))  # expect: undefined-padding
    ct.store(Out, (0,), ct.extract(ct.cumsum(x, 0), (127,), (1,)))


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def maximum_of_a_scan(X, Out):
    x = ct.load(X, (0,), (128,))  # expect: undefined-padding
    ct.store(Out, (0,), ct.max(ct.cumsum(x, 0)))


# tile-sig: X: float32[100, 64], Out: float32[1]
@ct.kernel
def rows_then_columns(X, Out):
    x = ct.load(X, (0, 0), (128, 64))  # expect: undefined-padding
    ct.store(Out, (0,), ct.max(ct.sum(x, axis=1)))


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def loaded_one_round_ahead(X, Out, T: Int):
    total, x = 0.0, ct.load(X, (0,), (T,), padding_mode=ZERO)
    for j in range(1, ct.num_tiles(X, 0, (T,))):
        total += ct.sum(x)
        x = ct.load(X, (j,), (T,))  # expect: undefined-padding
    ct.store(Out, (0,), total + ct.sum(x))


# tile-sig: X: float32[200], Out: float32[1]
@ct.kernel
def unrolled(X, Out):
    total = ct.zeros((64,), ct.float32)
    for j in ct.static_iter(range(4)):
        total += ct.load(X, (j,), (64,))  # expect: undefined-padding
    ct.store(Out, (0,), ct.sum(total))


# tile-sig: X: float32[M, 1000], Out: float32[M], N=1000, T=256
@ct.kernel
def steps_in_elements(X, Out, N: Int, T: Int):
    total = 0.0
    for start in range(0, N, T):
        total += ct.sum(ct.load(X, (ct.bid(0), start // T), (1, T)))  # expect: undefined-padding
    ct.store(Out, (ct.bid(0),), total)


# tile-sig: X: float32[M, N], Out: float32[M], T=64
@ct.kernel
def backwards(X, Out, T: Int):
    total, steps = 0.0, ct.cdiv(X.shape[1], T)
    for j in range(steps):
        total += ct.sum(ct.load(X, (ct.bid(0), steps - 1 - j), (1, T)))  # expect: undefined-padding
    ct.store(Out, (ct.bid(0),), total)


# tile-sig: X: float32[M, N], Out: float32[M], n: int32, T=64
@ct.kernel
def length_is_passed_beside_the_array(X, Out, n, T: Int):
    total = 0.0
    for j in range((n + T - 1) // T):
        total += ct.sum(ct.load(X, (ct.bid(0), j), (1, T)))  # expect: undefined-padding
    ct.store(Out, (ct.bid(0),), total)


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def persistent(X, Out, T: Int):
    total = ct.zeros((T,), ct.float32)
    for j in range(ct.bid(0), ct.num_tiles(X, 0, (T,)), ct.num_blocks(0)):
        total += ct.load(X, (j,), (T,))  # expect: undefined-padding
    ct.atomic_add(Out, (0,), ct.sum(total))


# tile-sig: X: float32[N], Starts: int32[S], Out: float32[S], T=64
@ct.kernel
def segments(X, Starts, Out, T: Int):
    i = ct.bid(0)
    part = X.slice(0, ct.load(Starts, (i,), ()), ct.load(Starts, (i + 1,), ()))
    total = 0.0
    for j in range(ct.num_tiles(part, 0, (T,))):
        total += ct.sum(ct.load(part, (j,), (T,)))  # expect: undefined-padding
    ct.store(Out, (i,), total)


# tile-sig: Xs: list[float32[100]], Out: float32[4]
@ct.kernel
def item_of_a_list(Xs, Out):
    x = ct.load(Xs[ct.bid(0)], (0,), (128,))  # expect: undefined-padding
    ct.store(Out, (ct.bid(0),), ct.sum(x))


# tile-sig: A: float16[M, K], B: float16[K, N], C: float32[M, N]
@ct.kernel
def factors_are_cleared_with_where(A, B, C):
    acc = ct.zeros((16, 16), ct.float32)
    for k in range(ct.num_tiles(A, 1, (16, 32))):
        left = ct.arange(32, dtype=ct.int32) < A.shape[1] - 32 * k
        a = ct.where(left[None, :], ct.load(A, (0, k), (16, 32)), 0)
        b = ct.where(left[:, None], ct.load(B, (k, 0), (32, 16)), 0)
        acc = ct.mma(a, b, acc)
    ct.store(C, (0, 0), acc)


# tile-sig: A: int8[16, 40], B: int8[40, 16], C: int32[16, 16]
@ct.kernel
def integer_factor_meets_zero(A, B, C):
    a, b = ct.load(A, (0, 0), (16, 64), padding_mode=ZERO), ct.load(B, (0, 0), (64, 16))
    ct.store(C, (0, 0), ct.mma(a, b, ct.zeros((16, 16), ct.int32)))


# tile-sig: A: float16[M, K], B: float16[K, N], C: float32[M, N], K=96
@ct.kernel
def constant_names_a_round_size(A, B, C, K: Int):
    acc = ct.zeros((16, 16), ct.float32)
    for k in range(K // 32):
        acc = ct.mma(ct.load(A, (0, k), (16, 32)), ct.load(B, (k, 0), (32, 16)), acc)
    ct.store(C, (0, 0), acc)


# tile-sig: X: float32[M, D], Out: float32[M], D=64
@ct.kernel
def tile_is_the_row(X, Out, D: Int):
    ct.store(Out, (ct.bid(0),), ct.sum(ct.load(X, (ct.bid(0), 0), (1, D)), axis=1))


# tile-sig: X: float32[N], Out: float32[1], T=64
@ct.kernel
def promised_to_divide(X, Out, T: Int):
    n = ct.assume_divisible_by(X.shape[0], T)
    total = 0.0
    for j in range(ct.cdiv(n, T)):
        total += ct.sum(ct.load(X, (j,), (T,)))
    ct.store(Out, (0,), total)


# tile-sig: X: float32[100], Out: float32[1]
@ct.kernel
def positions_are_compared_as_floats(X, Out):
    x = ct.load(X, (0,), (128,))
    ct.store(Out, (0,), ct.sum(ct.where(ct.arange(128, dtype=ct.float32) < 100.0, x, 0.0)))


# tile-sig: X: float32[M, 100], Picks: int32[M], Out: float32[M]
@ct.kernel
def one_lane_is_picked(X, Picks, Out):
    x = ct.load(X, (ct.bid(0), 0), (1, 128))
    picked = ct.arange(128, dtype=ct.int32) == ct.load(Picks, (ct.bid(0),), ())
    ct.store(Out, (ct.bid(0),), ct.sum(ct.where(picked, x, 0.0), axis=1))


# tile-sig: X: float32[M, 100], Out: float32[M]
@ct.kernel
def mask_by_the_other_size(X, Out):
    x = ct.load(X, (ct.bid(0), 0), (1, 128))  # expect: undefined-padding
    ct.store(Out, (ct.bid(0),), ct.sum(ct.where(ct.arange(128, dtype=ct.int32) < 128, x, 0.0), axis=1))


# tile-sig: Q: float32[M, 80], K: float32[N, 80], S: float32[M, N]
@ct.kernel
def head_size_is_no_power_of_two(Q, K, S):
    q = ct.load(Q, (ct.bid(0), 0), (16, 128))  # expect: undefined-padding
    k = ct.load(K, (ct.bid(1), 0), (16, 128))  # expect: undefined-padding
    ct.store(S, (ct.bid(0), ct.bid(1)), q @ k.transpose())


# tile-sig: X: float32[1024], Y: float32[128]
@ct.kernel
def whole_array_reshaped_twice(X, Y):
    rows = ct.load(X, 0, 1024).reshape((8, 16, 8)).reshape((8, 128))
    ct.store(Y, 0, ct.sum(rows, 0))
