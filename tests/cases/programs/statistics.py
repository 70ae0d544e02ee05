"""Reductions of many sorts: extremes, counts, pooling, quantization scales, scans and a total in two stages."""

import math

import cuda.tile as ct
import torch

Int = ct.Constant[int]
Pad = ct.PaddingMode


@ct.kernel
def extremes(X, Low, High, Where, T: Int):
    row = ct.bid(0)
    # bug wrong-padding-identity: Pad.POS_INF => Pad.NEG_INF
    # bug wrong-padding-identity: Pad.POS_INF => Pad.ZERO
    # bug undefined-padding: Pad.POS_INF => Pad.UNDETERMINED
    # fine: Pad.POS_INF => Pad.NAN
    low = ct.load(X, (row, 0), (1, T), padding_mode=Pad.POS_INF)
    # bug wrong-padding-identity: Pad.NEG_INF => Pad.POS_INF
    # bug wrong-padding-identity: Pad.NEG_INF => Pad.NEG_ZERO
    high = ct.load(X, (row, 0), (1, T), padding_mode=Pad.NEG_INF)
    ct.store(Low, (row,), ct.min(low, axis=1))
    ct.store(High, (row,), ct.max(high, axis=1))
    ct.store(Where, (row,), ct.argmax(high, axis=1))


@ct.kernel
def quantize(X, Codes, Scales, T: Int):
    row = ct.bid(0)
    # bug wrong-padding-identity: Pad.ZERO => Pad.NEG_INF
    x = ct.load(X, (row, 0), (1, T), padding_mode=Pad.ZERO)
    scale = ct.maximum(ct.max(ct.abs(x)), 1e-12) / 127
    ct.store(Scales, (row,), scale)
    ct.store(Codes, (row, 0), ct.floor(x / scale + 0.5).astype(ct.int8))


@ct.kernel
def average_pool(Images, Out, H: Int, W: Int):
    n, c = ct.bid(0), ct.bid(1)
    # bug undefined-padding: , padding_mode=Pad.ZERO =>
    # bug tile-out-of-bounds: (n, c, 0, 0) => (c, n, 0, 0)
    plane = ct.load(Images, (n, c, 0, 0), (1, 1, H, W), padding_mode=Pad.ZERO)
    # fine: ct.sum(plane, axis=(2, 3)) => ct.sum(ct.sum(plane, 3), 2)
    total = ct.sum(plane, axis=(2, 3))
    ct.store(Out, (n, c), total / (Images.shape[2] * Images.shape[3]))


@ct.kernel
def count_equal(Ids, Counts, wanted, T: Int):
    at = ct.bid(0) * T + ct.arange(T, dtype=ct.int32)
    # bug wrong-padding-identity: & (at < Ids.shape[0]) =>
    # fine: padding_mode=Pad.ZERO => latency=2
    ids = ct.load(Ids, (ct.bid(0),), (T,), padding_mode=Pad.ZERO)
    hits = (ids == wanted) & (at < Ids.shape[0])
    ct.atomic_add(Counts, (0,), ct.sum(hits.astype(ct.int32)))


@ct.kernel
def running_total(X, Y, T: Int):
    row = ct.bid(0)
    carry = ct.zeros((1, 1), ct.float32)
    for j in range(ct.cdiv(X.shape[1], T)):
        # fine: , padding_mode=Pad.ZERO =>
        x = ct.load(X, (row, j), (1, T), padding_mode=Pad.ZERO)
        ct.store(Y, (row, j), ct.cumsum(x, axis=1) + carry)
        carry += ct.sum(x, axis=1, keepdims=True)


@ct.kernel
def partial_sums(X, Parts, T: Int):
    # bug undefined-padding: , padding_mode=Pad.ZERO =>
    x = ct.load(X, (ct.bid(0),), (T,), padding_mode=Pad.ZERO)
    # bug store-race: (ct.bid(0),), ct.sum => (ct.bid(0) % 4,), ct.sum
    ct.store(Parts, (ct.bid(0),), ct.sum(x, keepdims=True))


@ct.kernel
def last_stage(Parts, Total, T: Int):
    # bug undefined-padding: , padding_mode=Pad.ZERO =>
    parts = ct.load(Parts, (ct.bid(0),), (T,), padding_mode=Pad.ZERO)
    ct.store(Total, (0,), ct.sum(parts))


@ct.kernel
def geometric_mean(X, Out, T: Int):
    # bug wrong-padding-identity: , padding_value=1.0 =>
    # fine: ct.prod(x) => ct.exp(ct.sum(ct.log(x)))
    x = ct.gather(X, (ct.bid(0), ct.arange(T, dtype=ct.int32)), padding_value=1.0)
    ct.store(Out, (ct.bid(0),), ct.prod(x) ** (1.0 / X.shape[1]))


def vector(length, dtype=torch.float32):
    return torch.zeros(length, dtype=dtype, device="cuda")


def main():
    stream = torch.cuda.current_stream()
    x = torch.rand(4, 20, device="cuda") + 1
    x[0] *= -1
    low, high, where = vector(4), vector(4), vector(4, torch.int32)
    ct.launch(stream, (4,), extremes, (x, low, high, where, 32))
    assert low.equal(x.amin(1)) and high.equal(x.amax(1)) and where.long().equal(x.argmax(1))
    scales = vector(4)
    ct.launch(stream, (4,), quantize, (x, torch.empty_like(x, dtype=torch.int8), scales, 32))
    assert torch.allclose(scales, x.abs().amax(1) / 127)
    images, pooled = torch.rand(2, 3, 7, 7, device="cuda"), torch.empty(2, 3, device="cuda")
    ct.launch(stream, (2, 3), average_pool, (images, pooled, 8, 8))
    assert torch.allclose(pooled, images.mean((2, 3)))
    counts = vector(1, torch.int32)
    ct.launch(stream, (math.ceil(100 / 32),), count_equal, (vector(100, torch.int32), counts, 0, 32))
    assert counts.item() == 100
    y = torch.empty_like(x)
    ct.launch(stream, (4,), running_total, (x, y, 8))
    assert torch.allclose(y, x.cumsum(1))
    flat, parts, total = torch.rand(300, device="cuda"), vector(5), vector(1)
    ct.launch(stream, (5,), partial_sums, (flat, parts, 64))
    ct.launch(stream, (1,), last_stage, (parts, total, 8))
    assert torch.allclose(total, flat.sum())
    positive = torch.rand(4, 20, device="cuda") + 1
    ct.launch(stream, (4,), geometric_mean, (positive, high, 32))
    assert torch.allclose(high, positive.log().mean(1).exp())
