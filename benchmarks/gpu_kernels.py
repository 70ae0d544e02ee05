"""The kernels of the GPU benchmark. Both compilers get this text."""

import math

import cuda.tile as ct

Size = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO
LOG2_E = math.log2(math.e)


@ct.kernel
def add(X, Y, Out, tile: Size, checked: ct.Constant[bool]):
    total = ct.load(X, ct.bid(0), tile) + ct.load(Y, ct.bid(0), tile)
    if checked:
        ct.assert_(total < 1000.0, "the sum is too large")
    ct.store(Out, ct.bid(0), total)


@ct.kernel
def transpose(X, Out, tile: Size):
    i, j = ct.bid(0), ct.bid(1)
    ct.store(Out, (j, i), ct.transpose(ct.load(X, (i, j), (tile, tile))))


@ct.kernel
def embedding(Ids, Table, Out, rows: Size, width: Size):
    ids = ct.load(Ids, ct.bid(0), rows, padding_mode=ZERO)
    columns = ct.arange(width, dtype=ct.int32)
    ct.store(Out, (ct.bid(0), 0), ct.gather(Table, (ids[:, None], columns[None, :])))


@ct.kernel
def softmax(X, Out, width: Size, checked: ct.Constant[bool]):
    x = ct.load(X, (ct.bid(0), 0), (1, width), padding_mode=ct.PaddingMode.NEG_INF)
    weights = ct.exp(x - ct.max(x, 1, keepdims=True))
    shares = weights / ct.sum(weights, 1, keepdims=True)
    if checked:
        ct.assert_(shares <= 1.0, "a share is above 1")
    ct.store(Out, (ct.bid(0), 0), shares)


@ct.kernel
def rms_norm(X, Weight, Out, eps: float, width: Size):
    x = ct.load(X, (ct.bid(0), 0), (1, width), padding_mode=ZERO).astype(ct.float32)
    scale = ct.rsqrt(ct.sum(x * x, 1, keepdims=True) / X.shape[1] + eps)
    weight = ct.load(Weight, 0, width, padding_mode=ZERO).astype(ct.float32)
    ct.store(Out, (ct.bid(0), 0), (x * scale * weight).astype(Out.dtype))


@ct.kernel(occupancy=2)
def persistent_rms_norm(X, Weight, Out, eps: float, width: Size):
    weight = ct.load(Weight, 0, width, padding_mode=ZERO).astype(ct.float32)
    for row in range(ct.bid(0), X.shape[0], ct.num_blocks(0)):
        x = ct.load(X, (row, 0), (1, width), padding_mode=ZERO).astype(ct.float32)
        scale = ct.rsqrt(ct.sum(x * x, 1, keepdims=True) / X.shape[1] + eps)
        ct.store(Out, (row, 0), (x * scale * weight).astype(Out.dtype))


@ct.kernel
def layer_norm(X, Weight, Bias, Out, eps: float, width: Size):
    x = ct.load(X, (ct.bid(0), 0), (1, width), padding_mode=ZERO).astype(ct.float32)
    inside = ct.arange(width, dtype=ct.int32) < X.shape[1]
    centred = ct.where(inside, x - ct.sum(x, 1, keepdims=True) / X.shape[1], 0.0)
    scale = ct.rsqrt(ct.sum(centred * centred, 1, keepdims=True) / X.shape[1] + eps)
    weight = ct.load(Weight, 0, width, padding_mode=ZERO).astype(ct.float32)
    bias = ct.load(Bias, 0, width, padding_mode=ZERO).astype(ct.float32)
    ct.store(Out, (ct.bid(0), 0), (centred * scale * weight + bias).astype(Out.dtype))


@ct.kernel
def matmul(A, B, C, tm: Size, tn: Size, tk: Size):
    # Blocks go down bands of 8 tile rows, so that neighbours share operands in the L2 cache.
    tall, wide = ct.cdiv(A.shape[0], tm), ct.cdiv(B.shape[1], tn)
    band, within = ct.bid(0) // (8 * wide), ct.bid(0) % (8 * wide)
    height = min(tall - 8 * band, 8)
    i, j = 8 * band + within % height, within // height
    total = ct.zeros((tm, tn), ct.float32)
    for k in range(ct.cdiv(A.shape[1], tk)):
        a = ct.load(A, (i, k), (tm, tk), padding_mode=ZERO)
        b = ct.load(B, (k, j), (tk, tn), padding_mode=ZERO)
        total = ct.mma(a, b, total)
    ct.store(C, (i, j), total.astype(C.dtype))


@ct.kernel
def causal_attention(Q, K, V, Out, scale: float, depth: Size, tm: Size, tn: Size):
    """Arrays are (batch and head, position, depth)."""
    i, head = ct.bid(0), ct.bid(1)
    q = ct.load(Q, (head, i, 0), (1, tm, depth), padding_mode=ZERO).reshape((tm, depth))
    queries = (i * tm + ct.arange(tm, dtype=ct.int32))[:, None]
    scale = scale * LOG2_E
    highest = ct.full((tm, 1), -math.inf, ct.float32)
    mass = ct.zeros((tm, 1), ct.float32)
    total = ct.zeros((tm, depth), ct.float32)
    for j in range(ct.cdiv(min((i + 1) * tm, K.shape[1]), tn)):
        k = ct.load(K, (head, 0, j), (1, depth, tn), order=(0, 2, 1), padding_mode=ZERO, latency=2)
        scores = ct.mma(q, k.reshape((depth, tn)), ct.zeros((tm, tn), ct.float32))
        if j >= i * tm // tn:
            keys = (j * tn + ct.arange(tn, dtype=ct.int32))[None, :]
            scores = ct.where(queries >= keys, scores, -math.inf)
        higher = max(highest, ct.max(scores, 1, keepdims=True) * scale)
        weights = ct.exp2(scores * scale - higher, flush_to_zero=True)
        fading = ct.exp2(highest - higher, flush_to_zero=True)
        mass = mass * fading + ct.sum(weights, 1, keepdims=True)
        v = ct.load(V, (head, j, 0), (1, tn, depth), padding_mode=ZERO, latency=4)
        total = ct.mma(weights.astype(V.dtype), v.reshape((tn, depth)), total * fading)
        highest = higher
    result = ct.truediv(total, mass, flush_to_zero=True, rounding_mode=ct.RoundingMode.APPROX)
    ct.store(Out, (head, i, 0), result.reshape((1, tm, depth)).astype(Out.dtype))
