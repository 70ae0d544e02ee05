"""The printer and the verifier."""

import numpy as np
import pytest

from support.expressions import kernel_from
from support.generated_programs import Generator
from support.kernels import lower
from tile_compiler import dtypes
from tile_compiler.ir.core import Kind, Op, Value
from tile_compiler.ir.printer import format_kernel, listing
from tile_compiler.ir.verifier import VerificationError, verify
from tile_compiler.types import TileType

SOURCE = """
def doubled(x):
    return x + x

@ct.kernel
def kernel(X, n):
    total = ct.load(X, 0, 8, padding_mode=PM.ZERO)
    for i in range(n):
        if i == n:
            break
        total = doubled(total)
    ct.store(X, 0, total)
"""


@pytest.fixture
def kernel():
    return lower(kernel_from(SOURCE), np.ones(8, "float32"), 3)


def first(kernel, kind):
    return next(op for op in kernel.body.walk() if op.kind is kind)


def test_each_line_has_its_place_and_callers(kernel):
    text = listing(kernel)
    (at,) = [number for number, line in enumerate(text.lines) if "binary.add" in line]
    assert text.lines[0].startswith("kernel kernel(%X: array float32[")
    assert [frame.span.line for frame in text.locations[at].stack()] == [6, 14]
    assert ":6:12 in doubled <- " in text.lines[at]
    assert text.lines[at].endswith(":14:17 in kernel")
    assert "#" not in format_kernel(kernel, locations=False)


def test_incomplete_ir_prints_with_the_error_marked(kernel):
    load = first(kernel, Kind.LOAD)
    load.kind, load.attributes, load.results[0].type = (
        Kind.POISON,
        {"axis": None},
        TileType(dtypes.float32, None),
    )
    lines = listing(kernel, locations=False, failed=load.location).lines
    at = lines.index("    ^^^ the error is here")
    assert lines[at - 1].startswith("    %total: float32[...] = poison %X")
    assert lines[at - 1].endswith("{axis=?}")


@pytest.mark.parametrize("seed", range(10))
def test_generated_kernels_verify(seed):
    matrix = np.ones((4, 4), "int32")
    verify(lower(kernel_from(Generator(seed).text), matrix, matrix, matrix[None, None], 1))


def use_after_loop(kernel):
    store = first(kernel, Kind.STORE)
    store.operands = (store.operands[0], first(kernel, Kind.BINARY).results[0], *store.operands[2:])


def retype(kind, type_):
    return lambda kernel: setattr(first(kernel, kind).results[0], "type", type_)


def attribute(kind, **changes):
    return lambda kernel: first(kernel, kind).attributes.update(changes)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (use_after_loop, "is not defined here"),
        (retype(Kind.BINARY, TileType(dtypes.float16, (8,))), r"must be float16\[8\]"),
        (retype(Kind.LOAD, TileType(dtypes.float32, (6,))), "powers of two"),
        (retype(Kind.LOAD, TileType(dtypes.float32, None)), "not complete"),
        (attribute(Kind.BINARY, fn="shl"), "shl does not take float32"),
        (attribute(Kind.BINARY, colour=1), "takes no attribute colour"),
        (attribute(Kind.LOAD, padding=None), "padding cannot be None"),
        (attribute(Kind.LOAD, order=(1,)), "permutation"),
        (attribute(Kind.CONSTANT, value=2**40), "must be exact in int32"),
        (lambda k: first(k, Kind.BREAK).attributes.update(target=first(k, Kind.LOAD)), "must enclose"),
        (lambda k: setattr(first(k, Kind.BREAK), "operands", ()), "must give the results"),
        (lambda k: first(k, Kind.FOR).regions[0].ops.pop(), "must end in a jump"),
        (lambda k: k.body.ops.insert(0, Op(Kind.RETURN, (), {}, k.location)), "a jump must end its region"),
        (lambda k: k.body.ops.insert(-1, first(k, Kind.STORE)), "two places"),
        (lambda k: setattr(first(k, Kind.STORE), "location", None), "has no location"),
        (lambda k: setattr(first(k, Kind.LOAD), "kind", Kind.OPAQUE), "nothing unknown"),
        (
            lambda k: setattr(first(k, Kind.LOAD), "results", (Value(TileType(dtypes.float32, (8,))),)),
            "must point",
        ),
    ],
)
def test_damage_is_found(kernel, damage, complaint):
    verify(kernel)
    damage(kernel)
    with pytest.raises(VerificationError, match=complaint):
        verify(kernel)
