"""Generated launches give the same numbers on the GPU as on the CPU. TILESCOPE_GENERATED=N runs N of each."""

import os

import numpy as np
import pytest

from devices.test_generated_programs import run
from support.cuda_programs import Accesses, Products
from support.expressions import dtype, kernel_from, small
from support.generated_cuda import kernel_with
from support.kernels import Device
from tile_compiler.cuda.program import MANY
from tile_runtime.gpu import build

SEEDS = range(int(os.environ.get("TILESCOPE_GENERATED", 40)))


def generate_with(monkeypatch, **changes):
    generate = build.generate

    def changed(kernel, settings, facts):
        program = generate(kernel, settings._replace(**changes), facts)
        return program._replace(target=f"sm_{settings.arch}") if "arch" in changes else program

    monkeypatch.setattr(build, "generate", changed)


def compare(gpu, launch):
    outcomes = []
    for device in (Device("cpu"), gpu):
        arguments, storages = launch.arguments()
        device.launch(launch.grid, kernel_from(launch.text), *arguments)
        outcomes.append([storage.astype(np.float64) for storage in storages])
    for (name, form), expected, actual in zip(launch.arrays.items(), *outcomes, strict=True):
        wrong = np.count_nonzero(actual != expected)
        assert not wrong, f"{wrong} elements of {name} {form} differ, with n={launch.n}:\n{launch.text}"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [Products, Accesses])
def test_generated_launch(gpu, monkeypatch, kind, seed):
    """Some get the code of a large grid, and some the source of sm_80, with `mma.sync` and `cp.async`."""
    generate_with(monkeypatch, **[{}, {}, {"resident": MANY}, {"arch": 80}, {"check_nan": True}][seed % 5])
    compare(gpu, kind(seed))


@pytest.mark.parametrize(
    ("name", "size", "result"),
    [
        ("int32", 1024, "t.transpose() + ct.cumsum(t, 0) - ct.max(t, 1, keepdims=True)"),
        ("int32", 1024, "ct.insert(t, (n, 1), ct.extract(t, (0, n), (512, 512))) + ct.argmax(t)"),
        ("float16", 512, "t @ t.transpose()"),
        ("float32", 256, "t @ t"),
    ],
)
def test_tiles_that_fit_neither_registers_nor_shared_memory(gpu, name, size, result):
    kernel = kernel_with(
        f"t = ct.load(x, (0, 0), {size, size}, padding_mode=PM.ZERO)\nct.store(y, (0, 0), {result})"
    )
    x, expected, actual = (small(name, (size - 3, size - 1), 0, -2, 3) for _ in range(3))
    Device("cpu").launch(1, kernel, x, expected, 1)
    gpu.launch(1, kernel, x, actual, 1)
    assert np.array_equal(actual, expected)


def test_atomic_sums_of_bfloat16_as_on_sm_80(gpu, monkeypatch):
    generate_with(monkeypatch, arch=80)
    kernel = kernel_with("ct.atomic_add(x, ct.arange(64, dtype=ct.int32) % 4, ct.bfloat16(0.5))", "x")
    totals = np.ones(5, dtype("bfloat16"))
    gpu.launch(10, kernel, totals)
    assert totals.tolist() == [81, 81, 81, 81, 1]


@pytest.mark.parametrize("seed", SEEDS[::8])
def test_the_sanitizer_changes_nothing_and_finds_nothing(gpu, seed):
    run(gpu, seed, sanitize=True, check_nan=True)
