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
