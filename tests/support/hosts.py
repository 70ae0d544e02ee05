"""Host programs around one small kernel. A text holds many, each after a line `--- what it shows`."""

import re

import pytest

from support.marks import check_file

PRELUDE = """
import contextlib, dataclasses, functools, itertools, math, os, sys, unittest
from types import SimpleNamespace
import cupy as cp, numpy as np, pytest, torch
import cuda.tile as ct
import elsewhere

@ct.kernel
def copy(X, Y, TILE: ct.Constant[int]):
    ct.store(Y, (ct.bid(0),), ct.load(X, (ct.bid(0),), (TILE,)))

def gpu(*sizes, dtype=torch.float32):
    return torch.zeros(*sizes, dtype=dtype, device="cuda")

stream = torch.cuda.current_stream()
"""
_SHORTHAND = re.compile(r"LAUNCH\((\w+), (\w+), (.*)\)(?=( *#.*)?$)", re.MULTILINE)


def programs(text):
    """Parametrises a test on `title` and `program`."""
    _, *parts = re.split(r"^--- (.*)\n", text, flags=re.MULTILINE)
    return pytest.mark.parametrize(
        ("title", "program"), list(zip(parts[::2], parts[1::2], strict=True)), ids=parts[::2]
    )


def write_program(folder, program):
    """`LAUNCH(x, y, tile)` at the end of a line stands for a launch of `copy` on a grid that fits."""
    launch = r"ct.launch(stream, (ct.cdiv(\1.shape[0], \3),), copy, (\1, \2, \3))"
    path = folder / "example.py"
    path.write_text(PRELUDE + _SHORTHAND.sub(launch, program))
    return path


def check_program(folder, program):
    return check_file(write_program(folder, program))


def launches(result):
    return [each.launch for kernel in result.kernels for each in kernel.instantiations if each.launch]
