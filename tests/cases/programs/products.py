"""Matrix products: swizzled, split along K, batched, and with a vector."""

import math

import cuda.tile as ct
import torch

Int = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO
GROUP = 2


def swizzle(block, rows, columns):
    per_group = GROUP * columns
    first = block // per_group * GROUP
    height = min(rows - first, GROUP)
    return first + block % height, block % per_group // height


@ct.kernel
def matmul(A, B, C, tm: Int, tn: Int, tk: Int):
    i, j = swizzle(ct.bid(0), ct.cdiv(A.shape[0], tm), ct.cdiv(B.shape[1], tn))
    acc = ct.full((tm, tn), 0, dtype=ct.float32)
    for k in range(ct.num_tiles(A, axis=1, shape=(tm, tk))):
        # bug undefined-padding: , padding_mode=ZERO =>
        # bug element-offset-as-tile-index: (i, k) => (i * tm, k)
        # bug element-offset-as-tile-index: ct.num_tiles(A, axis=1, shape=(tm, tk)) => 0, A.shape[1], tk
        # bug tile-out-of-bounds: ct.num_tiles(A, axis=1, shape=(tm, tk)) => A.shape[1]
        # bug tile-out-of-bounds: ct.num_tiles(A, axis=1, shape=(tm, tk)) => 1, ct.cdiv(A.shape[1], tk) + 1
        # bug tile-out-of-bounds: (i, k) => (i, k - 1)
        a = ct.load(A, index=(i, k), shape=(tm, tk), padding_mode=ZERO)
        # bug undefined-padding: , padding_mode=ZERO =>
        # bug wrong-padding-identity: =ZERO => =ct.PaddingMode.NAN
        b = ct.load(B, index=(k, j), shape=(tk, tn), padding_mode=ZERO)
        # bug discarded-result: acc = ct.mma => ct.mma
        # bug low-precision-accumulator: 0, dtype=ct.float32 => 0, dtype=A.dtype
        acc = ct.mma(a, b, acc)
    # bug store-race: index=(i, j) => index=(i, 0)
    # bug store-race: index=(i, j) => index=(0, j)
    # bug element-offset-as-tile-index: index=(i, j) => index=(i * tm, j * tn)
    ct.store(C, index=(i, j), tile=ct.astype(acc, C.dtype))


@ct.kernel
def split_k(A, B, C, T: Int, SPLITS: Int):
    i, j, split = ct.bid(0), ct.bid(1), ct.bid(2)
    steps = ct.cdiv(A.shape[1], T)
    share = ct.cdiv(steps, SPLITS)
    acc = ct.zeros((T, T), ct.float32)
    for k in range(split * share, min((split + 1) * share, steps)):
        # bug undefined-padding: , padding_mode=ZERO =>
        # bug tile-out-of-bounds: min((split + 1) * share, steps) => (split + 1) * share
        a = ct.load(A, (i, k), (T, T), padding_mode=ZERO)
        acc = ct.mma(a, ct.load(B, (k, j), (T, T), padding_mode=ZERO), acc)
    rows = (i * T + ct.arange(T, dtype=ct.int32))[:, None]
    columns = (j * T + ct.arange(T, dtype=ct.int32))[None, :]
    # bug store-race: ct.atomic_add(C, (rows, columns), acc) => ct.store(C, (i, j), acc)
    # bug store-race: ct.atomic_add => ct.scatter
    ct.atomic_add(C, (rows, columns), acc)


@ct.kernel
def batched(A, B, C, T: Int):
    batch, i, j = ct.bid(0), ct.bid(1), ct.bid(2)
    acc = ct.zeros((1, T, T), ct.float32)
    k = 0
    while k * T < A.shape[2]:
        # bug tile-out-of-bounds: (batch, i, k) => (batch + 1, i, k)
        a = ct.load(A, (batch, i, k), (1, T, T), padding_mode=ZERO)
        # bug undefined-padding: , padding_mode=ZERO =>
        b = ct.load(B, (batch, j, k), (1, T, T), padding_mode=ZERO)
        acc = acc + ct.matmul(a, ct.permute(b, (0, 2, 1)))
        k += 1
    # bug store-race: (batch, i, j) => (0, i, j)
    # bug store-race: (batch, i, j) => (batch, i, i)
    ct.store(C, (batch, i, j), acc)


@ct.kernel
def matvec(A, V, Y, ROWS: Int, T: Int):
    view = A.tiled_view((ROWS, T), padding_mode=ZERO)
    y = ct.zeros((ROWS,), ct.float32)
    for k in range(view.num_tiles(1)):
        # bug undefined-padding: (ROWS, T), padding_mode=ZERO => (ROWS, T)
        a = view.load((ct.bid(0), k))
        # bug undefined-padding: , padding_mode=ZERO =>
        v = ct.load(V, k, T, padding_mode=ZERO)
        y += ct.sum(a * ct.expand_dims(v, 0), 1)
    ct.store(Y, ct.bid(0), y)


def multiply(a, b):
    assert a.dtype == b.dtype == torch.float16
    m, n = a.shape[0], b.shape[1]
    c = torch.empty((m, n), dtype=torch.float32, device=a.device)
    grid = (math.ceil(m / 16) * math.ceil(n / 16), 1, 1)
    ct.launch(torch.cuda.current_stream(), grid, matmul, (a, b, c, 16, 16, 128))
    return c


def others(a, b, stack, v):
    stream = torch.cuda.current_stream()
    (m, k), n = a.shape, b.shape[1]
    c = torch.zeros(m, n, device=a.device)
    # bug uninitialized-read: torch.zeros(m, n => torch.empty(m, n
    ct.launch(stream, (ct.cdiv(m, 16), ct.cdiv(n, 16), 2), split_k, (a, b, c, 16, 2))
    count, height, _ = stack.shape
    grams = torch.empty(count, height, height, device=a.device)
    tiles = ct.cdiv(height, 16)
    ct.launch(stream, (count, tiles, tiles), batched, (stack, stack.clone(), grams, 16))
    y = torch.empty(m, device=a.device)
    ct.launch(stream, (ct.cdiv(m, 8),), matvec, (a, v, y, 8, 16))
    return c, grams, y


def main():
    a = torch.rand(40, 3000, dtype=torch.float16, device="cuda")
    b = torch.rand(3000, 24, dtype=torch.float16, device="cuda")
    assert torch.allclose(multiply(a, b), a.float() @ b.float(), rtol=1e-4)
    a, b = torch.rand(20, 40, device="cuda"), torch.rand(40, 20, device="cuda")
    stack, v = torch.rand(2, 20, 40, device="cuda"), torch.rand(40, device="cuda")
    c, grams, y = others(a, b, stack, v)
    assert torch.allclose(c, a @ b) and torch.allclose(grams, stack @ stack.mT) and torch.allclose(y, a @ v)
