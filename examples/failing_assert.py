"""A kernel whose assert fails two helpers deep, for one of its two callers.

tile-run examples/failing_assert.py::geometric_mean     on seeded inputs; needs no torch
tile-run examples/failing_assert.py                     as a program
"""

import cuda.tile as ct


def require_non_negative(values):
    ct.assert_(values >= 0, "a square root needs values that are not negative")


def checked_sqrt(values):
    require_non_negative(values)
    return ct.sqrt(values)


# tile-sig: x: float32[N], y: float32[N], out: float32[N], TILE=128
# tile-run: grid=(cdiv(N, TILE),), N=1000
@ct.kernel
def geometric_mean(x, y, out, TILE: ct.Constant[int]):
    block = ct.bid(0)
    left = ct.load(x, block, TILE, padding_mode=ct.PaddingMode.ZERO)
    right = ct.load(y, block, TILE, padding_mode=ct.PaddingMode.ZERO)
    left_root = checked_sqrt(ct.abs(left))
    right_root = checked_sqrt(right)  # The bug: `ct.abs` is missing.
    ct.store(out, block, left_root * right_root)


def main():
    import torch

    x, y = torch.rand(2, 1000, device="cuda")
    y[300] = -0.25
    out = torch.empty_like(x)
    ct.launch(torch.cuda.current_stream(), (ct.cdiv(1000, 128),), geometric_mean, (x, y, out, 128))


if __name__ == "__main__":
    main()
