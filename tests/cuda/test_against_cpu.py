"""Generated launches give the same numbers on the GPU as on the CPU. TILESCOPE_GENERATED=N runs N of each."""

import os

import numpy as np
import pytest

from devices.test_generated_programs import run
from support.cuda_programs import Accesses, Products
from support.expressions import kernel_from
from support.kernels import Device
from tile_runtime.gpu import build

SEEDS = range(int(os.environ.get("TILESCOPE_GENERATED", 40)))


@pytest.fixture
def as_on_ampere(monkeypatch):
    """Makes this GPU run the source that sm_80 gets, with `mma.sync` and `cp.async`."""
    generate = build.generate

    def older(kernel, settings, facts):
        return generate(kernel, settings._replace(arch=80), facts)._replace(target=f"sm_{settings.arch}")

    monkeypatch.setattr(build, "generate", older)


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
def test_generated_launch(gpu, kind, seed):
    compare(gpu, kind(seed))


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_products_as_on_ampere(gpu, as_on_ampere, seed):
    compare(gpu, Products(-1 - seed))


@pytest.mark.parametrize("seed", SEEDS[::8])
def test_the_sanitizer_changes_nothing_and_finds_nothing(gpu, seed):
    run(gpu, seed, sanitize=True, check_nan=True)
