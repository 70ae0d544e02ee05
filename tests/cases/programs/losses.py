"""Cross entropy by an online softmax, a divergence, and a mean squared error."""

import math

import cuda.tile as ct
import torch
from cuda.tile import PaddingMode


@ct.function
def chunk(Logits, row, start, size):
    columns = start + ct.arange(size, dtype=torch.int32)
    # bug wrong-padding-identity: -math.inf => 0.0
    # bug wrong-padding-identity: , padding_value=-math.inf =>
    # bug wrong-padding-identity: -math.inf => math.inf
    # fine: -math.inf => -1e30
    # fine: -math.inf => float("-inf")
    return ct.gather(Logits, (row, columns), padding_value=-math.inf)


@ct.kernel
def cross_entropy(Logits, Labels, Loss, classes, BLOCK: ct.Constant[int]):
    row = ct.bid(0)
    top = ct.full((1,), -math.inf, ct.float32)
    mass = ct.zeros((1,), ct.float32)
    for start in range(0, classes, BLOCK):
        x = chunk(Logits, row, start, BLOCK)
        new_top = ct.maximum(top, ct.max(x, 0, keepdims=True))
        # bug discarded-result: mass = mass * ct.exp(top - new_top) => ct.mul(mass, ct.exp(top - new_top))
        mass = mass * ct.exp(top - new_top)
        mass += ct.sum(ct.exp(x - new_top), 0, keepdims=True)
        top = new_top
    label = ct.load(Labels, row, shape=())
    # bug store-race: ct.store(Loss, row, => ct.store(Loss, row // 2,
    # bug store-race: ct.store(Loss, row, => ct.store(Loss, ct.bid(1),
    ct.store(Loss, row, top + ct.log(mass) - ct.gather(Logits, (row, label)))


@ct.kernel
def divergence(P, Q, Out, BLOCK: ct.Constant[int]):
    row = ct.bid(0)
    inside = (ct.arange(BLOCK, dtype=ct.int32) < P.shape[1]).reshape((1, BLOCK))
    # bug wrong-padding-identity: ct.where(inside, terms, 0.0) => terms
    # bug wrong-padding-identity: ct.where(inside, terms, 0.0) => terms * inside.astype(ct.float32)
    # fine: ct.where(inside, terms, 0.0) => ct.where(p > 0, terms, 0.0)
    # fine: ct.where(inside, terms, 0.0) => p * (ct.log(p + 1e-30) - ct.log(q + 1e-30))
    # fine: ct.where(inside, terms, 0.0) => p * ct.log(ct.maximum(p, 1e-30) / ct.maximum(q, 1e-30))
    p = ct.load(P, (row, 0), (1, BLOCK), padding_mode=PaddingMode.ZERO)
    q = ct.load(Q, (row, 0), (1, BLOCK), padding_mode=PaddingMode.ZERO)
    terms = p * (ct.log(p) - ct.log(q))
    ct.store(Out, (row,), ct.sum(ct.where(inside, terms, 0.0), axis=-1))


@ct.kernel
def squared_error(A, B, Total, BLOCK: ct.Constant[int]):
    block = ct.bid(0)
    # bug undefined-padding: , padding_mode=PaddingMode.ZERO =>
    # bug element-offset-as-tile-index: (block,) => (BLOCK * block,)
    a = ct.load(A, (block,), (BLOCK,), padding_mode=PaddingMode.ZERO)
    # bug wrong-padding-identity: PaddingMode.ZERO => PaddingMode.NEG_INF
    b = ct.load(B, (block,), (BLOCK,), padding_mode=PaddingMode.ZERO)
    error = ct.sum(ct.pow(a - b, 2))
    # bug store-race: ct.atomic_add(Total, 0, error) => ct.scatter(Total, 0, error)
    # bug store-race: ct.atomic_add(Total, 0, error) => ct.store(Total, 0, ct.load(Total, 0, ()) + error)
    ct.atomic_add(Total, 0, error)


def losses(logits, labels, p, q):
    rows, classes = logits.shape
    stream = torch.cuda.current_stream()
    entropy = torch.empty(rows, device=logits.device)
    ct.launch(stream, (rows, 1, 1), cross_entropy, (logits, labels, entropy, classes, 32))
    apart = torch.empty(p.shape[0], device=p.device)
    ct.launch(stream, (p.shape[0],), divergence, (p, q, apart, 2 ** math.ceil(math.log2(p.shape[1]))))
    total = torch.zeros(1, device=p.device)
    # bug grid-too-small: (p.numel() + 63) // 64 => p.numel() // 64
    # bug uninitialized-read: torch.zeros(1, device=p.device) => p.new_empty(1)
    ct.launch(stream, ((p.numel() + 63) // 64,), squared_error, (p.view(-1), q.view(-1), total, 64))
    return entropy, apart, total


def main():
    logits = torch.randn(6, 50, device="cuda") - 4
    labels = torch.randint(0, 50, (6,), dtype=torch.int32, device="cuda")
    p, q = torch.rand(6, 50, device="cuda") + 0.1, torch.rand(6, 50, device="cuda") + 0.1
    entropy, apart, total = losses(logits, labels, p, q)
    assert torch.allclose(entropy, torch.nn.functional.cross_entropy(logits, labels.long(), reduction="none"))
    assert torch.allclose(apart, (p * (p / q).log()).sum(1), atol=1e-4)
    assert torch.allclose(total, ((p - q) ** 2).sum())
