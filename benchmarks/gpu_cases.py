"""The sizes and tiles of the GPU benchmark, with what torch computes for each."""

import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as functional

import cuda

PEER_FOLDER = Path(__file__).parents[1] / ".cache" / "gpu-peer"
HALF, BRAIN, SINGLE = torch.float16, torch.bfloat16, torch.float32


class Array(NamedTuple):
    dtype: torch.dtype
    shape: tuple[int, ...]
    below: int = 0  # Of integers.

    def make(self, device):
        if self.below:
            return torch.randint(self.below, self.shape, dtype=self.dtype, device=device)
        return torch.randn(self.shape, dtype=self.dtype, device=device)


class Case(NamedTuple):
    name: str
    group: str
    kernel: str
    grid: tuple[int, ...]
    inputs: tuple[Array, ...]
    output: Array
    scalars: tuple[float, ...]
    constants: tuple[int, ...]
    reference: Callable[..., torch.Tensor]  # Of the inputs.
    flops: int = 0  # If 0, the kernel is bound by memory.
    moved: int = 0  # Bytes, where they are not those of all the arrays.

    def arguments(self, device):
        return (
            *(array.make(device) for array in (*self.inputs, self.output)),
            *self.scalars,
            *self.constants,
        )


def kernels(language):
    """The kernels, with `language` as their `cuda.tile`."""
    before = sys.modules.get("cuda.tile", language)
    sys.modules["cuda.tile"] = cuda.tile = language
    try:
        return runpy.run_path(str(Path(__file__).with_name("gpu_kernels.py")))
    finally:
        sys.modules["cuda.tile"] = cuda.tile = before


def add(checked=False):
    x, name = Array(SINGLE, (1 << 27,)), "add" + " with assert" * checked
    group = "checked" if checked else "memory"
    return Case(name, group, "add", (1 << 17,), (x, x), x, (), (1024, checked), torch.add)


def softmax(checked=False):
    x, name = Array(SINGLE, (16384, 4096)), "softmax" + " with assert" * checked
    group = "checked" if checked else "memory"
    return Case(name, group, "softmax", (16384,), (x,), x, (), (4096, checked), lambda x: x.softmax(1))


def transpose():
    x = Array(SINGLE, (8192, 8192))
    return Case(
        "transpose", "memory", "transpose", (128, 128), (x,), x, (), (64,), lambda x: x.T.contiguous()
    )


def embedding():
    ids, table, out = (
        Array(torch.int32, (1 << 17,), 1 << 20),
        Array(HALF, (1 << 20, 1024)),
        Array(HALF, (1 << 17, 1024)),
    )
    return Case(
        "embedding",
        "memory",
        "embedding",
        (1 << 15,),
        (ids, table),
        out,
        (),
        (4, 1024),
        functional.embedding,
        moved=1 << 29,
    )


def rms_norm(name="RMS norm", kernel="rms_norm", blocks=32768):
    x, weight = Array(BRAIN, (32768, 4096)), Array(BRAIN, (4096,))

    def reference(x, weight):
        return functional.rms_norm(x, (4096,), weight, 1e-5)

    return Case(name, "memory", kernel, (blocks,), (x, weight), x, (1e-5,), (4096,), reference)


def layer_norm():
    x, row = Array(HALF, (32768, 4096)), Array(HALF, (4096,))

    def reference(x, weight, bias):
        return functional.layer_norm(x, (4096,), weight, bias, 1e-5)

    return Case("layer norm", "memory", "layer_norm", (32768,), (x, row, row), x, (1e-5,), (4096,), reference)


def matmul(dtype, m, n, k, tiles=(128, 128, 64)):
    name = f"matmul {str(dtype).removeprefix('torch.')} {m}x{n}x{k}"
    inputs, grid = (Array(dtype, (m, k)), Array(dtype, (k, n))), (-(-m // tiles[0]) * -(-n // tiles[1]),)
    return Case(
        name, "matmul", "matmul", grid, inputs, Array(dtype, (m, n)), (), tiles, torch.matmul, 2 * m * n * k
    )


def attention(depth, tiles):
    heads, length = 64, 4096
    x = Array(HALF, (heads, length, depth))

    def reference(q, k, v):
        return functional.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[0]

    grid, flops = (length // tiles[0], heads), 2 * heads * length * length * depth
    return Case(
        f"attention {depth}",
        "attention",
        "causal_attention",
        grid,
        (x, x, x),
        x,
        (depth**-0.5,),
        (depth, *tiles),
        reference,
        flops,
    )


CASES = [
    *(add(), transpose(), embedding(), softmax(), rms_norm(), layer_norm()),
    rms_norm("RMS norm in a loop", "persistent_rms_norm", 264),
    *(add(checked=True), softmax(checked=True)),
    *(matmul(dtype, *sizes) for sizes in [(4096, 4096, 4096), (4000, 4040, 4072)] for dtype in (HALF, BRAIN)),
    matmul(HALF, 4001, 4003, 4005),
    attention(64, (128, 128)),
    attention(128, (128, 128)),
]


def cases_named(names):
    return [case for case in CASES if not names or any(name in case.name for name in names)]


def peer_path(case):
    return PEER_FOLDER / f"{'-'.join([*case.name.split(), *map(str, case.constants)])}.cubin"
