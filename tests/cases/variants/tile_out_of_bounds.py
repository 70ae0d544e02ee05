"""Tiles that are wholly outside, and tiles that only come close."""

import cuda.tile as ct
import torch

Int = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO


# tile-sig: X: float32[100], Y: float32[64]
@ct.kernel
def constant_index(X, Y):
    ct.store(Y, (0,), ct.load(X, (2,), (64,), padding_mode=ZERO))  # expect: tile-out-of-bounds


# tile-sig: X: float32[100], Y: float32[64]
@ct.kernel
def partly_inside(X, Y):
    ct.store(Y, (0,), ct.load(X, (1,), (64,), padding_mode=ZERO))


# tile-sig: X: float32[N], Y: float32[64]
@ct.kernel
def last_tile_as_in_python(X, Y):
    ct.store(Y, (0,), ct.load(X, (-1,), (64,), padding_mode=ZERO))  # expect: tile-out-of-bounds


# tile-sig: X: float32[N], Y: float32[64], T=64
@ct.kernel
def count_as_an_index(X, Y, T: Int):
    last = ct.num_tiles(X, 0, (T,))
    ct.store(Y, (0,), ct.load(X, (last,), (T,), padding_mode=ZERO))  # expect: tile-out-of-bounds


# tile-sig: X: float32[N], Y: float32[64], T=64
@ct.kernel
def last_tile(X, Y, T: Int):
    ct.store(Y, (0,), ct.load(X, ((X.shape[0] - 1) // T,), (T,), padding_mode=ZERO))


# tile-sig: X: float32[N], Y: float32[N], T=64
@ct.kernel
def left_neighbour(X, Y, T: Int):
    i = ct.bid(0)
    ct.store(Y, (i,), ct.load(X, (i - 1,), (T,), padding_mode=ZERO))  # expect: tile-out-of-bounds


# tile-sig: X: float32[N], Y: float32[N], T=64
@ct.kernel
def guarded_neighbours(X, Y, T: Int):
    i = ct.bid(0)
    ct.store(Y, (i,), ct.load(X, (max(i - 1, 0),), (T,), padding_mode=ZERO))
    if i == 0:
        return
    ct.store(Y, (i,), ct.load(X, (i - 1,), (T,), padding_mode=ZERO))


def tile_at(X, j, width):
    return ct.load(X, (j,), (width,), padding_mode=ZERO)  # expect: tile-out-of-bounds


# tile-sig: X: float32[N], Y: float32[N], T=64
@ct.kernel
def prefetch(X, Y, T: Int):
    x = ct.load(X, (0,), (T,), padding_mode=ZERO)
    for j in range(ct.num_tiles(X, 0, (T,))):
        ct.store(Y, (j,), x)
        x = tile_at(X, j + 1, T)


# tile-sig: X: float32[N], Y: float32[N], T=64
@ct.kernel
def guarded_prefetch(X, Y, T: Int):
    x, steps = ct.load(X, (0,), (T,), padding_mode=ZERO), ct.num_tiles(X, 0, (T,))
    for j in range(steps):
        ct.store(Y, (j,), x)
        if j + 1 < steps:
            x = ct.load(X, (j + 1,), (T,), padding_mode=ZERO)


# tile-sig: X: float32[N], T=64
@ct.kernel
def loop_leaves_in_time(X, T: Int):
    for j in range(X.shape[0]):
        ct.store(X, (j,), ct.zeros((T,), ct.float32))
        if (j + 1) * T >= X.shape[0]:
            break


# tile-sig: X: float32[N], T=64
@ct.kernel
def loop_over_elements(X, T: Int):
    for j in range(X.shape[0]):
        ct.store(X, (j,), ct.zeros((T,), ct.float32))  # expect: tile-out-of-bounds


# tile-sig: X: float32[N], T=64
@ct.kernel
def backwards_from_the_count(X, T: Int):
    steps = ct.cdiv(X.shape[0], T)
    for j in range(steps):
        ct.store(X, (steps - j,), ct.zeros((T,), ct.float32))  # expect: tile-out-of-bounds


# tile-sig: X: float32[N], T=64
@ct.kernel
def backwards(X, T: Int):
    steps = ct.cdiv(X.shape[0], T)
    for j in range(steps):
        ct.store(X, (steps - 1 - j,), ct.zeros((T,), ct.float32))


# tile-sig: X: float32[N], T=64
@ct.kernel
def while_loop_includes_the_count(X, T: Int):
    j = 0
    while j <= ct.num_tiles(X, 0, (T,)):
        ct.store(X, (j,), ct.zeros((T,), ct.float32))  # expect: tile-out-of-bounds
        j += 1


# tile-sig: X: float32[N], T=64
@ct.kernel
def while_loop(X, T: Int):
    j = 0
    while j < ct.num_tiles(X, 0, (T,)):
        ct.store(X, (j,), ct.zeros((T,), ct.float32))
        j += 1


# tile-sig: X: float32[64, 256]
@ct.kernel
def swapped_indices(X):
    for i in range(2):
        for j in range(8):
            ct.store(X, (j, i), ct.zeros((32, 32), ct.float32))  # expect: tile-out-of-bounds


@ct.kernel
def unrelated_sizes(X, Y, n, T: Int):
    for j in range(n + 1):
        ct.store(Y, (j + 3,), ct.load(X, (j,), (T,)))


@ct.kernel
def too_many_blocks(X, T: Int):
    ct.store(X, (ct.bid(0),), ct.zeros((T,), X.dtype))  # expect: tile-out-of-bounds


@ct.kernel
def spare_blocks_return(X, T: Int):
    if ct.bid(0) * T >= X.shape[0]:
        return
    ct.store(X, (ct.bid(0),), ct.zeros((T,), X.dtype))


def clear(x):
    (n,) = x.shape
    ct.launch(torch.cuda.current_stream(), (n // 64 + 1,), too_many_blocks, (x, 64))
    ct.launch(torch.cuda.current_stream(), (n // 64 + 1,), spare_blocks_return, (x, 64))


# tile-sig: X: float32[N], Y: float32[N], T=64
@ct.kernel
def guard_is_one_short(X, Y, T: Int):
    for j in range(ct.num_tiles(X, 0, (T,))):
        if j > 0:
            ct.store(Y, (j,), ct.load(X, (j - 2,), (T,)))  # expect: tile-out-of-bounds


# tile-sig: X: float32[N], Y: float32[N], T=64
@ct.kernel
def prefetch_two_ahead(X, Y, T: Int):
    steps = ct.num_tiles(X, 0, (T,))
    for j in range(steps):
        if j + 1 < steps:
            ct.store(Y, (j,), ct.load(X, (j + 2,), (T,)))  # expect: tile-out-of-bounds


# tile-sig: X: float32[N], Y: float32[N], T=64
@ct.kernel
def guard_includes_the_count(X, Y, T: Int):
    if ct.bid(0) <= ct.num_tiles(X, 0, (T,)):
        ct.store(Y, (ct.bid(0),), ct.load(X, (ct.bid(0),), (T,)))


# tile-sig: X: float32[256], Y: float32[256], T=64
@ct.kernel
def neighbours_wrap_and_clamp(X, Y, T: Int):
    steps = ct.num_tiles(X, 0, (T,))
    for j in range(steps):
        x = ct.load(X, ((j + 1) % steps,), (T,)) + ct.load(X, ((j - 1) % steps,), (T,))
        ct.store(Y, (j,), x + ct.load(X, (min(j + 1, steps - 1),), (T,)))


# tile-sig: X: float32[256], Y: float32[256], T=64
@ct.kernel
def clamped_to_the_count(X, Y, T: Int):
    steps = ct.num_tiles(X, 0, (T,))
    for j in range(steps):
        ct.store(Y, (j,), ct.load(X, (min(j + 1, steps),), (T,)))  # expect: tile-out-of-bounds


# tile-sig: X: float32[N], Y: float32[N], T=64
@ct.kernel
def where_is_no_guard(X, Y, T: Int):
    for j in range(ct.num_tiles(X, 0, (T,))):
        before = ct.load(X, (j - 1,), (T,), padding_mode=ZERO)  # expect: tile-out-of-bounds
        ct.store(Y, (j,), ct.where(j > 0, before, 0.0))


# tile-sig: X: float32[N], Y: float32[N], T=64
@ct.kernel
def conditional_expression_guards(X, Y, T: Int):
    for j in range(ct.num_tiles(X, 0, (T,))):
        ct.store(Y, (j,), ct.load(X, (j - 1,), (T,)) if j > 0 else ct.zeros((T,), ct.float32))


# tile-sig: X: float32[256], T=64
@ct.kernel
def rounded_down_plus_one(X, T: Int):
    for j in range(X.shape[0] // T + 1):
        ct.store(X, (j,), ct.zeros((T,), ct.float32))  # expect: tile-out-of-bounds


# tile-sig: X: float32[1000], T=64
@ct.kernel
def rounded_down_plus_one_of_a_ragged_size(X, T: Int):
    for j in range(X.shape[0] // T + 1):
        ct.store(X, (j,), ct.zeros((T,), ct.float32))


# tile-sig: X: float32[128, 512]
@ct.kernel
def count_of_the_wrong_axis(X):
    for j in range(ct.num_tiles(X, 1, (32, 32))):
        ct.store(X, (j, 0), ct.zeros((32, 32), ct.float32))  # expect: tile-out-of-bounds


@ct.kernel
def count_for_a_smaller_tile(X, T: Int):
    for j in range(ct.num_tiles(X, 0, (T,))):
        ct.store(X, (j,), ct.zeros((2 * T,), X.dtype))  # expect: tile-out-of-bounds


@ct.kernel
def count_for_another_constant(X, T: Int, U: Int):
    for j in range(ct.num_tiles(X, 0, (U,))):
        ct.store(X, (j,), ct.zeros((T,), X.dtype))


@ct.kernel
def one_too_far_when_a_flag_is_set(X, T: Int, CLEAR: ct.Constant[bool]):
    if CLEAR:
        for j in range(ct.num_tiles(X, 0, (T,)) + 1):
            ct.store(X, (j,), ct.zeros((T,), X.dtype))  # expect: tile-out-of-bounds


@ct.kernel
def one_too_far_in_some_rows(X, Keep, T: Int):
    row = ct.bid(0)
    if row >= X.shape[0] or ct.load(Keep, (row,), ()) != 0:
        return
    for j in range(ct.num_tiles(X, 1, (1, T)) + 1):
        ct.store(X, (row, j), ct.zeros((1, T), X.dtype))  # expect: tile-out-of-bounds


@ct.kernel
def loop_bound_from_a_parameter(X, N: Int, T: Int):
    for j in range(ct.cdiv(N, T) + 1):
        ct.store(X, (j,), ct.zeros((T,), X.dtype))


@ct.kernel
def persistent_loop_includes_the_count(X, T: Int):
    for j in range(ct.bid(0), ct.num_tiles(X, 0, (T,)) + 1, ct.num_blocks(0)):
        ct.store(X, (j,), ct.zeros((T,), X.dtype))  # expect: tile-out-of-bounds


# tile-sig: X: float32[M, 64], Y: float32[M, 64]
@ct.kernel
def second_half_by_number(X, Y):
    ct.store(Y, (ct.bid(0), 0), ct.load(X, (ct.bid(0), 2), (1, 32)))  # expect: tile-out-of-bounds


# tile-sig: X: float32[64, 256], Y: float32[256, 64]
@ct.kernel
def order_swaps_the_indices(X, Y):
    ct.store(Y, (7, 1), ct.load(X, (7, 1), (32, 32), order=(1, 0)))
    ct.store(Y, (7, 1), ct.load(X, (1, 7), (32, 32), order=(1, 0)))  # expect: tile-out-of-bounds


# tile-sig: X: float32[8], Y: float32[1]
@ct.kernel
def scalar_past_the_end(X, Y):
    ct.store(Y, (0,), ct.load(X, (X.shape[0],), ()))  # expect: tile-out-of-bounds


# tile-sig: X: float32[256], Y: float32[64]
@ct.kernel
def beyond_a_slice(X, Y):
    ct.store(Y, (0,), ct.load(X.slice(0, 128, 192), (2,), (64,)))  # expect: tile-out-of-bounds


@ct.kernel
def second_tile_of_any_array(X, Y):
    ct.store(Y, (0,), ct.load(X, (100,), (64,)))


@ct.kernel
def distant_tile_of_a_long_array(X, Y):
    ct.store(Y, (0,), ct.load(X, (1000,), (64,)))


@ct.kernel
def tenth_tile_from_the_end(X, Y):
    ct.store(Y, (0,), ct.load(X, (ct.num_tiles(X, 0, (64,)) - 10,), (64,)))


# tile-sig: X: float32[N], T=64
@ct.kernel
def counts_down_to_minus_one(X, T: Int):
    j = ct.num_tiles(X, 0, (T,))
    while j >= 0:
        j -= 1
        ct.store(X, (j,), ct.zeros((T,), ct.float32))  # expect: tile-out-of-bounds


# tile-sig: X: float32[N], T=64
@ct.kernel
def counts_down_to_zero(X, T: Int):
    j = ct.num_tiles(X, 0, (T,))
    while j > 0:
        j -= 1
        ct.store(X, (j,), ct.zeros((T,), ct.float32))


@ct.kernel
def sliding_window(X, Y, T: Int, BACK: Int):
    i = ct.bid(0)
    for j in range(i - 2, i + 1):
        ct.store(Y, (i,), ct.load(X, (j,), (T,)))  # expect: tile-out-of-bounds
    for j in range(max(i - BACK, 0), i + 1):
        ct.store(Y, (i,), ct.load(X, (j,), (T,)))


@ct.kernel
def roles_by_block(X, Y, first, T: Int):
    i = ct.bid(0)
    if i < first:
        ct.store(X, (i,), ct.zeros((T,), X.dtype))
    else:
        ct.store(Y, (i - first,), ct.zeros((T,), Y.dtype))


@ct.kernel
def a_block_for_each_element(X, T: Int):
    ct.store(X, (ct.bid(0),), ct.zeros((T,), X.dtype))  # expect: tile-out-of-bounds


@ct.kernel
def next_offset(Starts, Lengths):
    i = ct.bid(0)
    ct.store(Lengths, (i,), ct.load(Starts, (i + 1,), ()) - ct.load(Starts, (i,), ()))


@ct.kernel
def next_tile_in_every_block(X, Y, T: Int):
    x = ct.load(X, (ct.bid(0) + 1,), (T,), padding_mode=ZERO)  # expect: tile-out-of-bounds
    ct.store(Y, (ct.bid(0),), x)


@ct.kernel
def two_tiles_for_each_block(X, T: Int):
    for j in range(2):
        ct.store(X, (2 * ct.bid(0) + j,), ct.zeros((T,), X.dtype))  # expect: tile-out-of-bounds


@ct.kernel
def flat_grid_with_swapped_coordinates(X, T: Int):
    columns = ct.num_tiles(X, 1, (T, T))
    i, j = ct.bid(0) % columns, ct.bid(0) // columns
    ct.store(X, (i, j), ct.zeros((T, T), X.dtype))  # expect: tile-out-of-bounds


def launches(x, y, starts, lengths):
    stream = torch.cuda.current_stream()
    (n,) = x.shape
    ct.launch(stream, (n,), a_block_for_each_element, (x, 64))
    ct.launch(stream, (starts.shape[0] - 1,), next_offset, (starts, lengths))
    ct.launch(stream, (ct.cdiv(n, 64),), next_tile_in_every_block, (x, y, 64))
    ct.launch(stream, (5,), two_tiles_for_each_block, (torch.empty(576, device="cuda"), 64))
    ct.launch(stream, (16,), flat_grid_with_swapped_coordinates, (torch.empty(64, 256, device="cuda"), 32))


# tile-sig: X: float32[260], Y: float32[8]
@ct.kernel
def indices_that_wrap_on_purpose(X, Y):
    ct.store(Y, X.shape[0].astype(ct.int8), 1.0)
    ct.store(Y, ct.wrapping_mul(X.shape[0], 2**30), 1.0)
