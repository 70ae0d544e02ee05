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
