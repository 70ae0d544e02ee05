"""Tiles beyond the register file."""

import cuda.tile as ct
import torch

Int = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO


def row(X, width):
    return ct.load(X, (ct.bid(0), 0), (1, width), padding_mode=ZERO)  # expect: oversized-tile


# tile-sig: X: float16[M, N], Out: float32[M], T=131072
@ct.kernel
def too_large_once_widened(X, Out, T: Int):
    x = row(X, T).astype(ct.float32)
    ct.store(Out, (ct.bid(0),), ct.sum(2 * x * x, axis=1) + ct.sum(x, axis=1))


# tile-sig: X: float32[M, N], Out: float32[M], T=65536
@ct.kernel
def exactly_the_register_file(X, Out, T: Int):
    ct.store(Out, (ct.bid(0),), ct.sum(ct.load(X, (ct.bid(0), 0), (1, T), padding_mode=ZERO), axis=1))


# tile-sig: X: float32[N], Y: float32[N], T=262144
@ct.kernel
def elementwise(X, Y, T: Int):
    ct.store(Y, (ct.bid(0),), ct.exp(ct.load(X, (ct.bid(0),), (T,))))


# tile-sig: A: float32[64, 64], B: float32[64, 64], C: float32[64, 64]
@ct.kernel
def product_by_broadcasting(A, B, C):
    a, b = ct.load(A, (0, 0), (64, 64)), ct.load(B, (0, 0), (64, 64))
    products = a[:, :, None] * b[None, :, :]  # expect: oversized-tile
    ct.store(C, (0, 0), ct.sum(products, axis=1))


# tile-sig: A: float32[128, 1024], B: float32[1024, 16], C: float32[128, 16]
@ct.kernel
def long_inner_axis(A, B, C):
    a = ct.load(A, (0, 0), (128, 1024))  # expect: oversized-tile
    ct.store(C, (0, 0), a @ ct.load(B, (0, 0), (1024, 16)))


# tile-sig: X: float64[65536], Y: float64[65536]
@ct.kernel
def scan_of_doubles(X, Y):
    x = ct.gather(X, ct.arange(65536, dtype=ct.int32))  # expect: oversized-tile
    ct.store(Y, (0,), ct.cumsum(x, axis=0))


@ct.kernel
def any_row_in_one_tile(X, Out, T: Int):
    x = ct.load(X, (ct.bid(0), 0), (1, T), padding_mode=ZERO)  # expect: info oversized-tile
    ct.store(Out, (ct.bid(0),), ct.sum(x.astype(ct.float32), axis=1))


@ct.kernel
def short_row_in_one_tile(X, Out, T: Int):
    x = ct.load(X, (ct.bid(0), 0), (1, T), padding_mode=ZERO)
    ct.store(Out, (ct.bid(0),), ct.sum(x.astype(ct.float32), axis=1))


def row_sums(x, out):
    rows, columns = x.shape
    tile = 1 << (columns - 1).bit_length()
    ct.launch(torch.cuda.current_stream(), (rows,), any_row_in_one_tile, (x, out, tile))
    assert columns <= 8192
    ct.launch(torch.cuda.current_stream(), (rows,), short_row_in_one_tile, (x, out, tile))


@ct.kernel
def literal_shapes_need_no_signature(A, B, C):
    acc = ct.full((512, 512), 0, dtype=ct.float32)  # expect: oversized-tile
    for k in range(ct.num_tiles(A, 1, (512, 16))):
        a, b = (
            ct.load(A, (0, k), (512, 16), padding_mode=ZERO),
            ct.load(B, (k, 0), (16, 512), padding_mode=ZERO),
        )
        acc = ct.mma(a, b, acc)
    ct.store(C, (0, 0), acc.astype(C.dtype))


# tile-sig: A: float32[512, 16], B: float32[16, 512], C: float32[512, 512]
@ct.kernel
def result_of_an_operator(A, B, C):
    a, b = ct.load(A, (0, 0), (512, 16)), ct.load(B, (0, 0), (16, 512))
    ct.store(C, (0, 0), a @ b)  # expect: oversized-tile


# tile-sig: X: float32[M, 131072], Y: float32[M, 131072]
@ct.kernel
def one_tile_is_one_finding(X, Y):
    x = ct.load(X, (ct.bid(0), 0), (1, 131072))  # expect: oversized-tile
    e = ct.exp(x - ct.max(x, axis=1, keepdims=True))
    ct.store(Y, (ct.bid(0), 0), e / ct.sum(e, axis=1, keepdims=True))


# tile-sig: X: float32[M, 131072], Out: int32[M]
@ct.kernel
def position_of_the_maximum(X, Out):
    x = ct.load(X, (ct.bid(0), 0), (1, 131072))  # expect: oversized-tile
    ct.store(Out, (ct.bid(0),), ct.argmax(x, axis=1))


# tile-sig: X: float32[M, 100000], Out: float32[M]
@ct.kernel
def masked_and_centred(X, Out):
    valid = ct.arange(131072, dtype=ct.int32)[None, :] < X.shape[1]
    x = ct.load(X, (ct.bid(0), 0), (1, 131072), padding_mode=ZERO)  # expect: oversized-tile
    ct.store(Out, (ct.bid(0),), ct.sum(valid * (ct.sum(x) / 100000 - x) ** 2, axis=1))


# tile-sig: X: float32[M, N], Out: float32[M]
@ct.kernel
def accumulated_by_lanes(X, Out):
    total = ct.zeros((1, 131072), ct.float32)  # expect: oversized-tile
    for j in range(ct.num_tiles(X, 1, (1, 131072))):
        total += ct.load(X, (ct.bid(0), j), (1, 131072), padding_mode=ZERO)
    ct.store(Out, (ct.bid(0),), ct.sum(total, axis=1))


@ct.kernel
def vocabulary_in_one_tile(X, Out, T: Int):
    x = ct.load(X, (ct.bid(0), 0), (1, T), padding_mode=ct.PaddingMode.NEG_INF)  # expect: oversized-tile
    ct.store(Out, (ct.bid(0),), ct.max(x, axis=1))


def largest_logits():
    x, out = torch.randn(8, 128256, device="cuda"), torch.empty(8, device="cuda")
    ct.launch(
        torch.cuda.current_stream(),
        (8,),
        vocabulary_in_one_tile,
        (x, out, 1 << (x.shape[1] - 1).bit_length()),
    )
