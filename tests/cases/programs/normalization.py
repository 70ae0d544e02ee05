"""Layer norm in chunks, its backward pass, RMS norm over a persistent grid, and batch statistics."""

import cuda.tile as ct
import torch

Int = ct.Constant[int]
PAD = ct.PaddingMode.ZERO


@ct.kernel
def layer_norm(X, W, B, Y, Mean, Rstd, eps, TILE: Int):
    row = ct.bid(0)
    n = X.shape[1]
    chunks = ct.num_tiles(X, axis=1, shape=(1, TILE))
    total = ct.full((1, TILE), 0, dtype=ct.float32)
    for j in range(chunks):
        # bug undefined-padding: , padding_mode=PAD =>
        # bug wrong-padding-identity: =PAD => =ct.PaddingMode.NAN
        # bug tile-out-of-bounds: (row, j) => (row, j + 1)
        # bug element-offset-as-tile-index: (row, j) => (row, j * TILE)
        total += ct.load(X, index=(row, j), shape=(1, TILE), padding_mode=PAD)
    mean = ct.sum(total, axis=1) / n
    # bug store-race: (row,) => (0,)
    ct.store(Mean, index=(row,), tile=mean)
    spread = ct.full((1, TILE), 0, dtype=ct.float32)
    for j in range(chunks):
        # bug wrong-padding-identity: ct.where(inside, x - mean, 0) => x - mean
        # bug wrong-padding-identity: ct.where(inside, x - mean, 0) => ct.where(inside, x, 0) - mean
        # bug wrong-padding-identity: j * TILE + ct.arange => ct.arange
        # fine: , padding_mode=PAD =>
        # fine: ct.where(inside, x - mean, 0) => (x - mean) * inside
        x = ct.load(X, index=(row, j), shape=(1, TILE), padding_mode=PAD)
        inside = j * TILE + ct.arange(TILE, dtype=ct.int32) < n
        centred = ct.where(inside, x - mean, 0)
        spread += centred**2
    rstd = 1 / ct.sqrt(ct.sum(spread, axis=1) / n + eps)
    ct.store(Rstd, index=(row,), tile=rstd)
    for j in range(chunks):
        x = ct.load(X, index=(row, j), shape=(1, TILE))
        w, b = ct.load(W, index=(j,), shape=(TILE,)), ct.load(B, index=(j,), shape=(TILE,))
        # bug store-race: (row, j) => (0, j)
        ct.store(Y, index=(row, j), tile=((x - mean) * rstd * w + b).astype(Y.dtype))


@ct.kernel
def weight_gradient(X, DY, Mean, Rstd, DW, ROWS: Int, COLUMNS: Int):
    i, j = ct.bid(0), ct.bid(1)
    # bug undefined-padding: , padding_mode=PAD =>
    x = ct.load(X, (i, j), (ROWS, COLUMNS), padding_mode=PAD)
    dy = ct.load(DY, (i, j), (ROWS, COLUMNS), padding_mode=PAD)
    # bug undefined-padding: , padding_mode=PAD =>
    mean = ct.load(Mean, (i,), (ROWS,), padding_mode=PAD)
    rstd = ct.load(Rstd, (i,), (ROWS,), padding_mode=PAD)
    # bug shape-depends-on-equal-constants: mean[:, None] => mean
    part = ct.sum(dy * (x - mean[:, None]) * rstd[:, None], axis=0)
    columns = j * COLUMNS + ct.arange(COLUMNS, dtype=ct.int32)
    # bug store-race: ct.atomic_add(DW, columns, part) => ct.store(DW, (j,), part)
    # bug store-race: ct.atomic_add(DW, columns, part) => ct.scatter(DW, columns, ct.gather(DW, columns) + part)
    ct.atomic_add(DW, columns, part)


@ct.kernel
def rms_norm(X, Y, WIDTH: Int):
    for row in range(ct.bid(0), X.shape[0], ct.num_blocks(0)):
        # bug undefined-padding: , padding_mode=PAD =>
        # bug tile-out-of-bounds: (row, 0) => (row, 1)
        # bug tile-out-of-bounds: (row, 0) => (0, row)
        x = ct.load(X, (row, 0), (1, WIDTH), padding_mode=PAD).astype(ct.float32)
        # bug low-precision-accumulator: x * x, => (x * x).astype(X.dtype), && X.shape[1] => ct.float32(X.shape[1])
        square = ct.sum(x * x, axis=1, keepdims=True) / X.shape[1]
        # bug constant-loses-value: square + 1e-8 => square.astype(Y.dtype) + 1e-8
        scale = ct.rsqrt(square + 1e-8)
        # bug store-race: range(ct.bid(0), X.shape[0], ct.num_blocks(0)) => range(X.shape[0]) && (x * scale) => (x * scale + ct.bid(0))
        ct.store(Y, (row, 0), (x * scale).astype(Y.dtype))


def forward(x, w, b):
    rows = x.shape[0]
    y = torch.empty_like(x)
    mean = torch.empty(rows, dtype=torch.float32, device=x.device)
    rstd = torch.empty(rows, dtype=torch.float32, device=x.device)
    # bug aliased-arguments: b, y, mean => b, x, mean && return y => return x
    # bug unused-grid-axis: (rows,) => (1, rows)
    ct.launch(torch.cuda.current_stream(), (rows,), layer_norm, (x, w, b, y, mean, rstd, 1e-5, 64))
    return y, mean, rstd


def backward(x, dy, mean, rstd):
    rows, columns = x.shape
    dw = torch.zeros(columns, dtype=torch.float32, device=x.device)
    grid = (ct.cdiv(rows, 8), ct.cdiv(columns, 8))
    # bug uninitialized-read: torch.zeros(columns => torch.empty(columns
    ct.launch(torch.cuda.current_stream(), grid, weight_gradient, (x, dy, mean, rstd, dw, 8, 8))
    return dw


def normalize(x):
    assert x.dtype == torch.float16 and x.shape[1] <= 8192
    y = torch.empty_like(x)
    width = 1 << (x.shape[1] - 1).bit_length()
    ct.launch(torch.cuda.current_stream(), (min(4, x.shape[0]),), rms_norm, (x, y, width))
    return y


def main():
    x, dy = torch.randn(10, 100, device="cuda") + 2, torch.randn(10, 100, device="cuda")
    w, b = torch.randn(100, device="cuda"), torch.randn(100, device="cuda")
    y, mean, rstd = forward(x, w, b)
    dw = backward(x, dy, mean, rstd)
    plain = torch.nn.functional.layer_norm(x, (100,))
    assert torch.allclose(y, plain * w + b, atol=1e-4) and torch.allclose(mean, x.mean(1))
    assert torch.allclose(dw, (dy * plain).sum(0), atol=1e-3)
    half = torch.full((6, 700), 12.0, dtype=torch.float16, device="cuda")
    half[0] = 0
    assert torch.allclose(normalize(half).float(), half.float() / 12, atol=1e-2)
