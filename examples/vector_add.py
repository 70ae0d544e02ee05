"""The smallest useful kernel. Run it with `tile-run examples/vector_add.py`, with or without a GPU."""

import cuda.tile as ct


# tile-contract: x: float32[N], y: float32[N], out: float32[N]
@ct.kernel
def vector_add(x, y, out, TILE: ct.Constant[int]):
    block = ct.bid(0)
    total = ct.load(x, block, TILE) + ct.load(y, block, TILE)
    ct.store(out, block, total)


def main():
    import torch

    x, y = torch.randn(2, 10_000, device="cuda", dtype=torch.float32)
    out = torch.empty_like(x)
    ct.launch(torch.cuda.current_stream(), (ct.cdiv(x.numel(), 1024),), vector_add, (x, y, out, 1024))
    torch.testing.assert_close(out, x + y)
    print("vector_add matches torch")


if __name__ == "__main__":
    main()
