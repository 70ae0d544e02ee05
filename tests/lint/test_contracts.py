import ast

import pytest

from tile_compiler.comments.kernels import read_text
from tile_compiler.contracts import breaches
from tile_compiler.dtypes import float32, symbolic_dtype
from tile_compiler.types import ArrayType
from tile_compiler.values import UNKNOWN

[FUNCTION] = ast.parse("def kernel(x, y, n): pass").body


def signatures(kind, *texts):
    comments = read_text("\n".join(f"# tile-{kind}: {text}" for text in texts), FUNCTION, {}, "k.py")
    assert not comments.errors
    return [comment.signature for comment in comments.signatures]


def faults(contract, launch):
    return breaches(signatures("contract", contract), *signatures("sig", launch))


@pytest.mark.parametrize(
    ("contract", "launch"),
    [
        ("x: float32[M, N], y: float32[N]", "x: float32[3, 5] @ (1, 3), y: float32[5]"),
        ("x: float32[M, N] @ (N, 1)", "x: float32[1, 5] @ (99, 1)"),
        ("x: float32[2 * N], y: float32[N]", "x: float32[8], y: float32[4]"),
        ("x: float32[N], y: float32[N]", "x: float32[rows], y: float32[columns]"),
        ("x: float32[N], y: float32[2 * N]", "x: float32[_], y: float32[7]"),
        ("x: float32[n], n: int32", "x: float32[4], n=4"),
        ("x: float32[4], n: float32", "n=0.5"),
    ],
)
def test_a_launch_that_may_keep_the_contract_passes(contract, launch):
    assert faults(contract, launch) == []


@pytest.mark.parametrize(
    ("contract", "launch", "fault"),
    [
        ("x: float32[N]", "x: float16[4]", "`x` should have dtype float32, but has float16"),
        ("x: float32[N]", "x: float32[4, 4]", "`x` should have rank 1, but has rank 2"),
        (
            "x: float32[N], y: float32[N]",
            "x: float32[4], y: float32[5]",
            "N = 4 (N is `x.shape[0]`), but is 5",
        ),
        ("x: float32[N], y: float32[N]", "x: float32[a], y: float32[a + 1]", "but is a + 1"),
        ("x: float32[n]", "x: float32[4], n=5", "(n is the argument `n`), but is 4"),
        ("x: float32[M, N] @ (N, 1)", "x: float32[3, 5] @ (8, 1)", "the stride of `x` on axis 0"),
        ("n: int32", "n=0.5", "should be a scalar of dtype int32, but is 0.5 (a float)"),
        ("n=1", "n=True", "should be 1 (an int), but is True (a bool)"),
        ("x: float32[N]", "x=None", "but is None"),
        ("x: list[float32[N]]", "x: list[int32[4]]", "`x[...]` should have dtype float32"),
        ("x: tuple[float32[N], int32]", "x: tuple[float32[4], 0.5]", "`x[1]` should be a scalar"),
    ],
)
def test_each_breach_says_what_was_expected_and_what_came(contract, launch, fault):
    [message] = faults(contract, launch)
    assert fault in message


def test_one_contract_is_enough_and_the_nearest_is_reported():
    contracts = signatures("contract", "x: float16[N], n=1", "x: float32[N], n=2")
    assert breaches(contracts, *signatures("sig", "x: float32[4], n=2")) == []
    assert len(breaches(contracts, *signatures("sig", "x: float32[4], n=3"))) == 1


def test_what_is_unknown_or_exempt_breaks_nothing():
    contracts = signatures("contract", "x: float16[4], y: float16[4], n=1")
    launch = {"x": ArrayType(symbolic_dtype("x.dtype"), None), "y": ArrayType(float32, (9,)), "n": UNKNOWN}
    assert breaches(contracts, launch, exempt=["y"]) == []
    assert len(breaches(contracts, launch)) == 2
