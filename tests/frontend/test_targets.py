"""The settings `arch` and `cutile-version`."""

from pathlib import Path

import pytest

from support import oracle
from support.verdicts import Checked, agrees, errors_of
from tile_analyzer.settings import Settings

SIGNATURE = "x: float32[M], b: bfloat16[M], n: int32"
FEATURE = "TileUnsupportedFeatureError"


def source_of(body):
    return (
        f"import cuda.tile as ct\n@ct.kernel\ndef kernel(x, b, n):\n    t = ct.load(x, 0, 16)\n    {body}\n"
    )


def errors(body, **settings):
    return errors_of(Checked(source_of(body), settings=Settings(Path("/"), **settings)).compile(SIGNATURE))


def through(dtype):
    return f"ct.store(x, 0, t.astype(ct.{dtype}).astype(ct.float32))"


@pytest.mark.parametrize("arch", [80, 89, 90, 100, 120])
@pytest.mark.parametrize(
    "body",
    [
        *map(through, ["float8_e4m3fn", "float8_e5m2", "float4_e2m1fn", "tfloat32"]),
        "ct.store(x, 0, ct.bitcast(t.astype(ct.uint8), ct.float8_e8m0fnu).astype(ct.float32))",
        "unused = t.astype(ct.float4_e2m1fn)",
        "ct.atomic_add(b, n, 1.0)",
    ],
)
def test_arch_as_nvidia_judges_it(body, arch):
    theirs = oracle.judge_source(source_of(body), "kernel", SIGNATURE, arch=f"sm_{arch}")
    ours = errors(body, arch=arch)
    assert [agrees(error, theirs) for error in ours] == [True] * (not theirs.accepted)
    assert all(" needs sm_" in error.message for error in ours)
    assert errors(body) == []


@pytest.mark.parametrize(
    ("body", "minor"),
    [
        ("u = abs(ct.abs(t))", 1),
        ("u = (lambda a: a)(t)", 1),
        ("u = ct.gather(x, n, mask=n > 0)", 2),
        ("u = ct.static_eval(1)", 2),
        ("u = x.tiled_view((16,))", 3),
        ("u = ct.float4_e2m1fn", 4),
        ("u = n in (1, 2)", 5),
        ("for i in range(n): break", 6),
        ("u = ct.load(x, 0, 16, check_bounds=False)", 6),
        ("for i in range(n): return", 7),
        ("u = ct.wrapping_add(n, n)", 8),
    ],
)
def test_a_feature_needs_its_version(body, minor):
    [error] = errors(body, cutile_version=(1, minor - 1))
    assert (error.kind, error.line) == (FEATURE, 5)
    assert f"needs cuda-tile 1.{minor} " in error.message
    assert errors(body, cutile_version=(1, minor)) == []
