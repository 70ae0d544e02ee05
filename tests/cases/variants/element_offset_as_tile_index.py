"""Element offsets where tile indices belong, and tile indices that only look like offsets."""

import cuda.tile as ct

Int = ct.Constant[int]


# tile-sig: X: float32[256], Y: float32[256]
# tile-run: grid=(4,)
@ct.kernel
def literal_size(X, Y):
    x = ct.load(X, (64 * ct.bid(0),), (64,))  # expect: element-offset-as-tile-index
    ct.store(Y, (ct.bid(0),), x)


# tile-sig: X: float32[256], Y: float32[256]
# tile-run: grid=(4,)
@ct.kernel
def shifted(X, Y):
    x = ct.load(X, (ct.bid(0),), (64,))
    ct.store(Y, index=(ct.bid(0) << 6,), tile=x)  # expect: element-offset-as-tile-index


def origin(block, size):
    return block * size


# tile-sig: X: float32[64, 64], Y: float32[64, 64], tm=16, tn=32
# tile-run: grid=(8,)
@ct.kernel
def second_axis_through_a_helper(X, Y, tm: Int, tn: Int):
    i, j = divmod(ct.bid(0), ct.cdiv(X.shape[1], tn))
    x = ct.load(X, (i, origin(j, tn)), (tm, tn))  # expect: element-offset-as-tile-index
    ct.store(Y, (i, j), x)


# tile-sig: X: float32[256], Y: float32[256], T=64
@ct.kernel
def advanced_in_a_while_loop(X, Y, T: Int):
    at = 0
    while at < X.shape[0]:
        x = ct.load(X, (at,), (T,))  # expect: element-offset-as-tile-index
        ct.store(Y, (at // T,), x)
        at += T


# tile-sig: X: float32[256], Y: float32[256], T=64
@ct.kernel
def advanced_in_a_for_loop(X, Y, T: Int):
    at = 0
    for j in range(ct.num_tiles(X, 0, (T,))):
        ct.store(Y, (j,), X.tiled_view((T,)).load((at,)))  # expect: element-offset-as-tile-index
        at += T


# tile-sig: X: float32[256], Y: float32[256], T=32
# tile-run: grid=(2,)
@ct.kernel
def grid_stride_in_elements(X, Y, T: Int):
    for at in range(ct.bid(0) * T, X.shape[0], ct.num_blocks(0) * T):
        x = ct.load(X, (at,), (T,))  # expect: element-offset-as-tile-index
        ct.store(Y, (at // T,), x)


@ct.kernel
def start_of_a_sequence(X, Starts, Y, T: Int):
    start = ct.load(Starts, (ct.bid(1),), ())
    x = ct.load(X, (start + ct.bid(0) * T,), (T,))  # expect: element-offset-as-tile-index
    ct.store(Y, (ct.bid(1), ct.bid(0)), x[None, :])


# tile-sig: X: float32[256], Y: float32[256], T=16, PER_BLOCK=16
@ct.kernel
def as_many_tiles_as_elements(X, Y, T: Int, PER_BLOCK: Int):
    for j in range(PER_BLOCK):
        tile = ct.bid(0) * PER_BLOCK + j
        ct.store(Y, (tile,), ct.load(X, (tile,), (T,)))


# tile-sig: X: float32[32], Y: float32[32]
# tile-run: grid=(2,)
@ct.kernel
def unrolled_tiles(X, Y):
    for j in ct.static_iter(range(4)):
        ct.store(Y, (4 * ct.bid(0) + j,), ct.load(X, (4 * ct.bid(0) + j,), (4,)))


# tile-sig: X: float32[256], Y: float32[256], T=16
@ct.kernel
def range_of_tiles(X, Y, T: Int):
    for tile in range(ct.bid(0) * 16, ct.bid(0) * 16 + 16):
        ct.store(Y, (tile,), ct.load(X, (tile,), (T,)))


# tile-sig: X: float32[256], Y: float32[256], T=64
# tile-run: grid=(4,)
@ct.kernel
def elements_are_counted_where_they_should_be(X, Y, T: Int):
    start = ct.bid(0) * T
    x = ct.load(X.slice(0, start, start + T), (0,), (T,))
    ct.scatter(Y, start + ct.arange(T, dtype=ct.int32), x + ct.load(X, (start,), ()))


# tile-sig: X: float32[64, 16], Y: float32[64, 16], D=16
# tile-run: grid=(4,)
@ct.kernel
def scaled_by_the_other_axis(X, Y, D: Int):
    ct.store(Y, (ct.bid(0), 0), ct.load(X, (ct.bid(0) * D, 0), (1, D)))


WIDTH = 128


@ct.kernel
def global_size(X, Y):
    at = ct.bid(0) * WIDTH
    ct.store(Y, (ct.bid(0),), ct.load(X, at, WIDTH))  # expect: element-offset-as-tile-index


@ct.kernel
def eight_rows(X, Y):
    x = ct.load(X, (ct.bid(0) * 8, 0), (8, 64))  # expect: element-offset-as-tile-index
    ct.store(Y, (ct.bid(0), 0), x)


@ct.kernel
def second_half_by_its_offset(X, Y, HALF: Int):
    x = ct.load(X, (ct.bid(0), HALF), (1, HALF))  # expect: element-offset-as-tile-index
    ct.store(Y, (ct.bid(0), 0), x)


@ct.kernel
def row_and_column_in_a_flat_array(X, Y, n, T: Int):
    for j in range(ct.cdiv(n, T)):
        x = ct.load(X, (ct.bid(0) * n + j * T,), (T,))  # expect: element-offset-as-tile-index
        ct.store(Y, (ct.bid(0), j), x[None, :])


@ct.kernel
def head_offset_beside_a_tile_number(X, Y, D: Int, T: Int):
    x = ct.load(X, (ct.bid(0), ct.bid(1) * D), (T, D))  # expect: element-offset-as-tile-index
    ct.store(Y, (ct.bid(0), ct.bid(1)), x)


@ct.kernel
def pairs_of_tiles_in_elements(X, Y, T: Int):
    start = ct.bid(0) * 2 * T
    first = ct.load(X, (start,), (T,))  # expect: element-offset-as-tile-index
    second = ct.load(X, (start + T,), (T,))  # expect: element-offset-as-tile-index
    ct.store(Y, (ct.bid(0),), first + second)


@ct.kernel
def chunk_of_a_block_in_elements(X, Y, T: Int, CHUNK: Int):
    for at in range(ct.bid(0) * CHUNK, (ct.bid(0) + 1) * CHUNK, T):
        ct.store(Y, (at // T,), ct.load(X, (at,), (T,)))  # expect: element-offset-as-tile-index


@ct.kernel
def unrolled_in_elements(X, Y, T: Int):
    for j in ct.static_iter(range(4)):
        x = ct.load(X, (ct.bid(0), j * T), (1, T))  # expect: element-offset-as-tile-index
        ct.store(Y, (ct.bid(0), j), x)


@ct.kernel
def clamped_offset(X, Y, T: Int):
    start = min(ct.bid(0) * T, X.shape[0] - T)
    ct.store(Y, (ct.bid(0),), ct.load(X, (start,), (T,)))  # expect: element-offset-as-tile-index


@ct.kernel
def loaded_page_in_elements(X, Pages, Y, T: Int):
    page = ct.load(Pages, (ct.bid(0),), ())
    ct.store(Y, (ct.bid(0),), ct.load(X, (page * T,), (T,)))  # expect: element-offset-as-tile-index


@ct.kernel
def scaled_by_the_shape_of_a_tile(X, Y, T: Int):
    x = ct.load(X, (ct.bid(0),), (T,))
    ct.store(Y, (ct.bid(0) * x.shape[0],), x)  # expect: element-offset-as-tile-index


@ct.kernel
def persistent_step_in_elements(X, Y, T: Int, programs):
    for at in range(ct.bid(0) * T, X.shape[0], programs * T):
        ct.store(Y, (at // T,), ct.load(X, (at,), (T,)))  # expect: element-offset-as-tile-index


# tile-sig: X: float32[N], Y: float32[N], T=32, SKIP=32
@ct.kernel
def every_nth_tile_where_n_equals_the_size(X, Y, T: Int, SKIP: Int):
    ct.store(Y, (ct.bid(0),), ct.load(X, (ct.bid(0) * SKIP,), (T,)))


# tile-sig: X: float32[256], Y: float32[256], T=16, PER_BLOCK=16
@ct.kernel
def first_tile_of_a_block_then_all(X, Y, T: Int, PER_BLOCK: Int):
    first = ct.bid(0) * PER_BLOCK
    lead = ct.load(X, (first,), (T,))
    for j in range(2, PER_BLOCK):
        ct.store(Y, (first + j,), lead)


@ct.kernel
def four_tiles_of_four(X, Y):
    for j in range(4):
        ct.store(Y, (ct.bid(0) * 4 + j, 0), ct.load(X, (ct.bid(0) * 4 + j, 0), (4, 64)))


@ct.kernel
def pairs_of_tiles_of_two(X, Y):
    x = ct.load(X, (2 * ct.bid(0), 0), (2, 64)) + ct.load(X, (2 * ct.bid(0) + 1, 0), (2, 64))
    ct.store(Y, (ct.bid(0), 0), x)


@ct.kernel
def tiles_in_a_row_of_a_flat_array(X, Y, n, T: Int):
    per_row = n // T
    for j in range(per_row):
        ct.store(Y, (ct.bid(0) * per_row + j,), ct.load(X, (ct.bid(0) * n // T + j,), (T,)))


@ct.kernel
def windows_step_by_one_element(X, Y, T: Int):
    windows = X.tiled_view((T,), traversal_steps=(1,))
    ct.store(Y, (ct.bid(0),), windows.load((ct.bid(0) * T,)))


@ct.kernel
def ratio_of_two_tile_sizes(X, Y, BM: Int, BN: Int):
    ct.store(Y, (ct.bid(0),), ct.load(X, (ct.bid(0) * BM // BN,), (BN,)))
    ct.store(Y, (ct.bid(0),), ct.load(X, (ct.bid(0) * (BM // BN),), (BN,)))
