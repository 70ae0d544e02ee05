"""Whole generated kernels give the same bits on each device as their text does in plain NumPy.

TILESCOPE_GENERATED=2000 runs that many.
"""

import os

import numpy as np
import pytest

from support.expressions import difference, kernel_from, random
from support.generated_programs import Generator, run_in_numpy

BLOCKS = 7


def run(device, seed, **settings):
    program = Generator(seed)
    a, b = random("int32", (37, 150), seed), random("int32", (144, 64), seed + 1)[:, : 64 - seed % 2]
    actual, expected = (np.zeros((BLOCKS, *program.out_shape), np.int32) for _ in range(2))
    run_in_numpy(program.text, BLOCKS, a, b, expected, np.int32(seed % 5))
    device.launch(BLOCKS, kernel_from(program.text), a, b, actual, seed % 5, **settings)
    problem = difference(actual, expected)
    assert problem is None, f"Out[block, tile, row, column]: {problem}\n{program.text}"


@pytest.mark.parametrize("seed", range(int(os.environ.get("TILESCOPE_GENERATED", 40))))
def test_generated_kernel(device, seed):
    run(device, seed)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TILESCOPE_GENERATED", 40)) // 2))
def test_the_sanitizer_changes_nothing_and_finds_nothing(cpu, seed):
    run(cpu, seed, sanitize=True, check_nan=True)
