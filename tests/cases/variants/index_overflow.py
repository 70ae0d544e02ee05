"""Products in int32 that index very large arrays."""

import cuda.tile as ct
import torch

Int = ct.Constant[int]
Large = ct.IndexedWithInt64[ct.Array]


def flat(row, width):
    return row * width  # expect: index-overflow


# tile-sig: X: int8[3000000000], Y: int8[M, 1024], width: int32
@ct.kernel
def through_a_helper(X: Large, Y, width):
    at = flat(ct.bid(0), width) + ct.arange(1024, dtype=ct.int32)
    ct.store(Y, (ct.bid(0), 0), ct.gather(X, at)[None, :])


# tile-sig: X: int8[3000000000]
@ct.kernel
def widened_too_late(X: Large):
    start = (ct.bid(0) * 1024).astype(ct.int64)  # expect: index-overflow
    ct.scatter(X, start + ct.arange(1024, dtype=ct.int64), 0)


# tile-sig: X: int8[3000000000]
@ct.kernel
def widened_first(X: Large):
    ct.scatter(X, ct.int64(ct.bid(0)) * 1024 + ct.arange(1024, dtype=ct.int32) * 1, 0)


# tile-sig: X: int8[3000000000], Ids: int32[N, 4]
@ct.kernel
def only_the_small_product_is_narrow(X: Large, Ids):
    row = ct.load(Ids, (ct.bid(0), 0), ()).astype(ct.int64)
    column = ct.load(Ids, (ct.bid(0), 1), ())
    ct.atomic_xchg(Ids, (0, 0), ct.gather(X, row * 4096 + column * 2).astype(ct.int32))


# tile-sig: X: int8[3000000000]
@ct.kernel
def in_a_loop(X: Large):
    for row in range(2_900_000):
        ct.scatter(X, (row << 10) + ct.arange(1024, dtype=ct.int32), 0)  # expect: index-overflow


# tile-sig: X: int8[3000000000]
@ct.kernel
def only_the_start_is_touched(X: Large):
    for row in range(1000):
        ct.scatter(X, row * 1024 + ct.arange(1024, dtype=ct.int32), 0)


# tile-sig: X: int8[3000000000]
@ct.kernel
def tile_indices_stay_small(X: Large):
    ct.store(X, (ct.bid(0) * 2 + ct.bid(1),), ct.zeros((1024,), ct.int8))


# tile-sig: X: int8[3000000, 1024]
@ct.kernel
def raw_offsets(X: Large):
    at = ct.bid(0) * X.shape[1].astype(ct.int32)  # expect: index-overflow
    X.get_raw_memory().store_offset(at + ct.arange(1024, dtype=ct.int32), ct.int8(0))


# tile-sig: X: int8[2000000000]
@ct.kernel
def smaller_array(X: Large):
    ct.scatter(X, ct.bid(0) * 1024 + ct.arange(1024, dtype=ct.int32), 0)


@ct.kernel
def size_is_not_known(X: Large, Y):
    at = ct.bid(0) * 1024 + ct.arange(1024, dtype=ct.int32)  # expect: info index-overflow
    ct.scatter(X, at, 0)
    ct.scatter(Y, ct.bid(0) * 64 + ct.arange(64, dtype=ct.int32), 0)


@ct.kernel
def grid_shows_the_range(X: Large, T: Int):
    ct.scatter(X, ct.bid(0) * T + ct.arange(T, dtype=ct.int32), 0)  # expect: index-overflow


def clear():
    x = torch.empty(2**32, dtype=torch.int8, device="cuda")
    ct.launch(torch.cuda.current_stream(), (x.numel() // 4096,), grid_shows_the_range, (x, 4096))


Large = ct.IndexedWithInt64[ct.Array]


# tile-sig: X: float16[4294967296], Y: float16[B, H, 128], heads: int32, length: int32
@ct.kernel
def nested_offsets(X: Large, Y, heads, length):
    row = ct.bid(0) * heads + ct.bid(1)
    at = row * length  # expect: index-overflow
    ct.store(Y, (ct.bid(0), ct.bid(1), 0), ct.gather(X, at + ct.arange(128, dtype=ct.int32))[None, None, :])


# tile-sig: X: float16[4294967296], Y: float16[B, H, 128], heads: int32, length: int32
@ct.kernel
def small_product_then_widened(X: Large, Y, heads, length):
    at = (ct.bid(0) * heads + ct.bid(1)).astype(ct.int64) * length
    ct.store(Y, (ct.bid(0), ct.bid(1), 0), ct.gather(X, at + ct.arange(128, dtype=ct.int32))[None, None, :])


# tile-sig: X: float16[4294967296], stride: int64
@ct.kernel
def stride_is_wide(X: Large, stride: ct.ScalarInt64):
    ct.scatter(X, ct.bid(0) * stride + ct.arange(128, dtype=ct.int32), 0)


# tile-sig: X: float16[4294967296], Ids: int64[N]
@ct.kernel
def loaded_ids_are_wide(X: Large, Ids):
    ct.scatter(X, ct.load(Ids, (ct.bid(0),), ()) * 4096 + ct.arange(4096, dtype=ct.int32), 0)


# tile-sig: X: float16[4294967296], Ids: int64[N]
@ct.kernel
def loaded_ids_are_narrowed(X: Large, Ids):
    start = ct.load(Ids, (ct.bid(0),), ()).astype(ct.int32) * 4096  # expect: index-overflow
    ct.scatter(X, start + ct.arange(4096, dtype=ct.int64), 0)


# tile-sig: X: float32[4294967296], Ids: int32[N]
@ct.kernel
def rows_of_a_tile(X: Large, Ids):
    rows = ct.load(Ids, (ct.bid(0),), (16,))[:, None] * 64  # expect: index-overflow
    ct.atomic_add(X, rows + ct.arange(64, dtype=ct.int32)[None, :], 1.0)


# tile-sig: X: float16[1048576, 4096], Ids: int32[N]
@ct.kernel
def each_axis_has_its_own_index(X: Large, Ids):
    ct.scatter(X, (ct.load(Ids, (ct.bid(0),), ()) * 2, ct.arange(4096, dtype=ct.int32)), 0)


# tile-sig: X: float16[4294967296], Ids: int32[N]
@ct.kernel
def masked_with_where(X: Large, Ids):
    ids = ct.load(Ids, (ct.bid(0),), (16,))
    at = ids * 4096  # expect: index-overflow
    ct.scatter(X, ct.where(ids >= 0, at, -1), 0)


# tile-sig: X: float16[4294967296], Y: float16[N, 128]
@ct.kernel
def bounds_of_a_slice(X: Large, Y):
    start = ct.bid(0) * 65536  # expect: index-overflow
    ct.store(Y, (ct.bid(0), 0), ct.load(X.slice(0, start, start + 65536), (0,), (128,))[None, :])


# tile-sig: X: float16[4294967296]
@ct.kernel
def offset_is_divided_into_a_tile_index(X: Large):
    start = ct.bid(0) * 65536  # expect: index-overflow
    ct.store(X, (start // 1024,), ct.zeros((1024,), ct.float16))


# tile-sig: X: float16[4294967296]
@ct.kernel
def only_one_of_two_long_strides_is_widened(X: Large):
    base = ct.bid(0) * 1073741824  # expect: index-overflow
    ct.scatter(X, base + ct.bid(1).astype(ct.int64) * 1024 + ct.arange(1024, dtype=ct.int32), 0)


# tile-sig: X: float16[4294967296]
@ct.kernel
def second_grid_axis_is_short(X: Large):
    ct.scatter(X, ct.bid(1) * 1024 + ct.arange(1024, dtype=ct.int32), 0)


# tile-sig: X: float16[4294967296]
@ct.kernel
def remainder_keeps_the_product_small(X: Large):
    ct.scatter(X, ct.bid(0) % 16 * 1024 + ct.arange(1024, dtype=ct.int32), 0)


@ct.kernel
def sizes_from_the_host(X: Large, columns, T: Int):
    for start in range(0, columns, T):
        at = ct.bid(0) * columns + start  # expect: index-overflow
        ct.scatter(X, at + ct.arange(T, dtype=ct.int32), 0)


@ct.kernel
def small_sizes_from_the_host(X: Large, columns, T: Int):
    ct.scatter(X, ct.bid(0) * columns + ct.arange(T, dtype=ct.int32), 0)


def launches():
    stream = torch.cuda.current_stream()
    logits = torch.empty(32768, 131072, dtype=torch.bfloat16, device="cuda")
    ct.launch(stream, (32768,), sizes_from_the_host, (logits.view(-1), 131072, 1024))
    ct.launch(stream, (64,), small_sizes_from_the_host, (torch.empty(65536, device="cuda"), 1024, 1024))
