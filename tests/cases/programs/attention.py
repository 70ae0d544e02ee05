"""Attention: over all keys, causal, and decoding in splits of a cache that is partly filled."""

import math

import cuda.tile as ct
import torch

Int = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO


@ct.kernel
def attend(Q, K, V, Out, scale: float, HEADS: Int, D: Int, BM: Int, BN: Int, CAUSAL: ct.Constant[bool]):
    i = ct.bid(0)
    batch, head = ct.bid(1) // HEADS, ct.bid(1) % HEADS
    length = K.shape[2]
    rows = (i * BM + ct.arange(BM, dtype=ct.int32))[:, None]
    q = ct.load(Q, (batch, head, i, 0), (1, 1, BM, D)).reshape((BM, D))
    top = ct.full((BM, 1), -math.inf, ct.float32)
    mass = ct.zeros((BM, 1), ct.float32)
    acc = ct.zeros((BM, D), ct.float32)
    end = min((i + 1) * BM, length) if CAUSAL else length
    for j in range(ct.cdiv(end, BN)):
        # bug undefined-padding: ct.where(allowed, scores, -math.inf) => scores + ct.where(allowed, 0.0, -math.inf)
        # bug undefined-padding: allowed = columns < length => allowed = columns < length + BN
        # bug undefined-padding: allowed = columns < length => allowed = rows < length
        # bug wrong-padding-identity: allowed = columns < length => allowed = columns >= 0 && 3, 2)) => 3, 2), padding_mode=ZERO)
        # bug wrong-padding-identity: scores, -math.inf) => scores, 0.0)
        # bug element-offset-as-tile-index: 0, j) => 0, j * BN)
        # bug tile-out-of-bounds: ct.cdiv(end, BN) => end // BN + 2
        # fine: scores, -math.inf) => scores, -1e4)
        k = ct.load(K, (batch, head, 0, j), (1, 1, D, BN), order=(0, 1, 3, 2))
        scores = ct.mma(q, k.reshape((D, BN)), ct.zeros((BM, BN), ct.float32)) * scale
        columns = (j * BN + ct.arange(BN, dtype=ct.int32))[None, :]
        allowed = columns < length
        if CAUSAL:
            allowed = allowed & (columns <= rows)
        scores = ct.where(allowed, scores, -math.inf)
        new_top = ct.maximum(top, ct.max(scores, axis=-1, keepdims=True))
        p = ct.exp(scores - new_top)
        decay = ct.exp(top - new_top)
        mass = mass * decay + ct.sum(p, axis=-1, keepdims=True)
        # bug undefined-padding: , padding_mode=ZERO =>
        v = ct.load(V, (batch, head, j, 0), (1, 1, BN, D), padding_mode=ZERO)
        acc = ct.mma(p.astype(V.dtype), v.reshape((BN, D)), acc * decay)
        top = new_top
    # bug store-race: (batch, head, i, 0) => (batch, 0, i, 0)
    # bug store-race: (batch, head, i, 0) => (0, head, i, 0)
    # bug store-race: (batch, head, i, 0) => (batch, head, 0, 0)
    ct.store(Out, (batch, head, i, 0), (acc / mass).reshape((1, 1, BM, D)).astype(Out.dtype))


@ct.kernel
def decode(Q, K, Lengths, Mass, D: Int, SPAN: Int):
    sequence, split = ct.bid(0), ct.bid(1)
    length = ct.load(Lengths, (sequence,), ())
    q = ct.load(Q, (sequence, 0), (1, D))
    # bug undefined-padding: ct.where(filled, ct.exp(scores), 0.0) => ct.exp(scores) * filled
    k = ct.load(K, (sequence, split, 0), (1, SPAN, D)).reshape((SPAN, D))
    scores = ct.sum(k * q, axis=1)
    filled = split * SPAN + ct.arange(SPAN, dtype=ct.int32) < length
    # bug store-race: (sequence, split) => (sequence, 0)
    ct.scatter(Mass, (sequence, split), ct.sum(ct.where(filled, ct.exp(scores), 0.0)))


def attention(q, k, v, causal):
    batch, heads, length, d = q.shape
    assert d in (16, 32, 64) and k.shape == v.shape == q.shape
    out = torch.empty_like(q)
    grid = (math.ceil(length / 16), batch * heads)
    ct.launch(torch.cuda.current_stream(), grid, attend, (q, k, v, out, d**-0.5, heads, d, 16, 32, causal))
    return out


def partition(q, k, lengths):
    sequences, capacity, d = k.shape
    mass = torch.zeros(sequences, ct.cdiv(capacity, 16), device=q.device)
    ct.launch(
        torch.cuda.current_stream(), (sequences, ct.cdiv(capacity, 16)), decode, (q, k, lengths, mass, d, 16)
    )
    return mass.sum(1)


def main():
    q, k = torch.randn(2, 2, 40, 16, device="cuda"), torch.randn(2, 2, 40, 16, device="cuda")
    v = torch.randn(2, 2, 40, 16, device="cuda")
    for causal in (False, True):
        wanted = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)
        assert torch.allclose(attention(q, k, v, causal), wanted, atol=1e-4)
    q, k = torch.rand(2, 16, device="cuda"), torch.rand(2, 40, 16, device="cuda")
    mass = partition(q, k, torch.tensor([40, 7], dtype=torch.int32, device="cuda"))
    assert torch.allclose(mass[1], (k[1, :7] @ q[1]).exp().sum(), rtol=1e-4)
