"""Blocks that share a place, with and without a race."""

import cuda.tile as ct
import torch

Int = ct.Constant[int]


# tile-sig: X: float32[64, 64], Out: float32[64]
# tile-run: grid=(2, 2)
@ct.kernel
def second_axis_is_not_in_the_index(X, Out):
    i, j = ct.bid(0), ct.bid(1)
    ct.store(Out, (i,), ct.sum(ct.load(X, (i, j), (32, 32)), axis=1))  # expect: store-race


# tile-sig: X: float32[64, 64], Y: float32[64, 64], Out: float32[64]
# tile-run: grid=(2, 2)
@ct.kernel
def same_data_from_each_column(X, Y, Out):
    i, j = ct.bid(0), ct.bid(1)
    total = ct.sum(ct.load(X, (i, 0), (32, 64)), axis=1)
    ct.store(Out, (i,), total)
    ct.store(Y, (i, j), ct.load(X, (i, j), (32, 32)) / total[:, None])


# tile-sig: A: float32[16, 64], B: float32[64, 16], C: float32[16, 16]
# tile-run: grid=(1, 1, 2)
@ct.kernel
def split_inner_axis(A, B, C):
    acc = ct.zeros((16, 16), ct.float32)
    for k in range(ct.bid(2), 4, ct.num_blocks(2)):
        acc = ct.mma(ct.load(A, (0, k), (16, 16)), ct.load(B, (k, 0), (16, 16)), acc)
    ct.store(C, (0, 0), acc)  # expect: store-race


# tile-sig: X: float32[4, 64], Out: float32[4]
# tile-run: grid=(8,)
@ct.kernel
def split_on_one_grid_axis(X, Out):
    row, half = ct.bid(0) // 2, ct.bid(0) % 2
    ct.store(Out, (row,), ct.sum(ct.load(X, (row, half), (1, 32))))  # expect: store-race


# tile-sig: X: float32[4, 64], Out: float32[64]
# tile-run: grid=(8,)
@ct.kernel
def rows_wrap_around(X, Out):
    row, half = ct.bid(0) // 2, ct.bid(0) % 2
    ct.store(Out, (half,), ct.load(X, (row, half), (1, 32)).reshape((32,)))  # expect: store-race


# tile-sig: X: float32[4, 64], Y: float32[4, 64], Out: float32[4]
# tile-run: grid=(8,)
@ct.kernel
def both_coordinates_from_one_axis(X, Y, Out):
    row, half = ct.bid(0) // 2, ct.bid(0) % 2
    ct.store(Y, (row, half), ct.load(X, (row, half), (1, 32)))
    ct.store(Out, (row,), ct.sum(ct.load(X, (row, 0), (1, 64))))


# tile-sig: X: float32[128], Y: float32[128]
# tile-run: grid=(4,)
@ct.kernel
def scatter_forgets_the_block(X, Y):
    ct.scatter(Y, ct.arange(32, dtype=ct.int32), ct.load(X, (ct.bid(0),), (32,)))  # expect: store-race


# tile-sig: X: float32[128], Y: float32[128]
# tile-run: grid=(4,)
@ct.kernel
def scatter_forgets_the_scale(X, Y):
    at = ct.bid(0) + ct.arange(32, dtype=ct.int32)
    ct.scatter(Y, at, ct.load(X, (ct.bid(0),), (32,)))  # expect: store-race


# tile-sig: X: float32[128], Y: float32[128], n=24
# tile-run: grid=(4,)
@ct.kernel
def mask_keeps_rows_apart(X, Y, n):
    lanes = ct.arange(32, dtype=ct.int32)
    ct.scatter(Y, ct.bid(0) * n + lanes, ct.load(X, (ct.bid(0),), (32,)), mask=lanes < n)


# tile-sig: X: float32[128], Y: float32[128], n=24
# tile-run: grid=(4,)
@ct.kernel
def rows_spill_into_the_next(X, Y, n):
    at = ct.bid(0) * n + ct.arange(32, dtype=ct.int32)
    ct.scatter(Y, at, ct.load(X, (ct.bid(0),), (32,)))  # expect: store-race


def publish(Out, value):
    ct.store(Out, (0,), value)  # expect: store-race


# tile-sig: X: float32[128], Out: float32[1]
# tile-run: grid=(4,)
@ct.kernel
def bounds_check_is_no_guard(X, Out):
    if ct.bid(0) >= ct.num_tiles(X, 0, (32,)):
        return
    publish(Out, ct.max(ct.load(X, (ct.bid(0),), (32,))))


# tile-sig: X: float32[128], Out: float32[4]
# tile-run: grid=(4,)
@ct.kernel
def one_block_stores(X, Out):
    i = ct.bid(0)
    top = ct.max(ct.load(X, (i,), (32,)))
    if i == ct.num_blocks(0) - 1:
        ct.store(Out, (0,), top)
    ct.scatter(Out, (1,), top, mask=i == 0)
    if i > 0:
        return
    ct.store(Out, (2,), top)


# tile-sig: Count: int32[1], Y: int32[4]
# tile-run: grid=(4,)
@ct.kernel
def lost_updates(Count, Y):
    ct.store(Y, (ct.bid(0),), 1)
    ct.store(Count, (0,), ct.load(Count, (0,), ()) + 1)  # expect: store-race


# tile-sig: X: float32[128], Out: float32[1], Lock: int32[1]
# tile-run: grid=(4,)
@ct.kernel
def under_a_lock(X, Out, Lock):
    part = ct.sum(ct.load(X, (ct.bid(0),), (32,)))
    while ct.atomic_cas(Lock, (0,), 0, 1, memory_order=ct.MemoryOrder.ACQUIRE) != 0:
        pass
    ct.store(Out, (0,), ct.load(Out, (0,), ()) + part)
    ct.atomic_xchg(Lock, (0,), 0, memory_order=ct.MemoryOrder.RELEASE)


# tile-sig: X: float32[128], Out: float32[1]
# tile-run: grid=(2,)
@ct.kernel
def persistent_blocks_share_a_result(X, Out):
    for t in range(ct.bid(0), 4, ct.num_blocks(0)):
        ct.store(Out, (0,), ct.sum(ct.load(X, (t,), (32,))))  # expect: store-race


@ct.kernel
def places_come_from_memory(X, Places, Starts, Y, Z, T: Int):
    x = ct.load(X, (ct.bid(0),), (T,))
    ct.store(Y, (ct.load(Places, (ct.bid(0),), ()),), x)
    start = ct.load(Starts, (ct.bid(0),), ())
    ct.store(Z.slice(0, start, start + T), (0,), x)


@ct.kernel
def the_data_picks_one_block(X, Out, target):
    if ct.load(X, (ct.bid(0),), ()) == target:
        ct.store(Out, (0,), ct.bid(0))


@ct.kernel
def only_one_block_is_launched(X, Out):
    ct.store(Out, (0,), ct.sum(ct.load(X, (ct.bid(0),), (32,), padding_mode=ct.PaddingMode.ZERO)))


def total(x, out):
    ct.launch(torch.cuda.current_stream(), (1,), only_one_block_is_launched, (x, out))
