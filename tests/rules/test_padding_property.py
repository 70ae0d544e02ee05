"""Random pipelines from a padded load to a reduction, with NumPy as the judge of what the padding does."""

import random

import numpy as np
import pytest

from support.marks import check_file, write_example

SIZE, TILE = 21, 32
PADDINGS = {"ZERO": 0.0, "NEG_INF": -np.inf, "POS_INF": np.inf, "NAN": np.nan, "UNDETERMINED": None}
STEPS = [
    *(
        "-x",
        "ct.abs(x)",
        "x * x",
        "x * 0.5",
        "x + 1.0",
        "x - 2.0",
        "x * w",
        "x - s",
        "ct.exp(x)",
        "ct.tanh(x)",
    ),
    *("ct.maximum(x, 0.0)", "x * valid.astype(ct.float32)", "x + w"),
    *(f"ct.where(valid, x, {fill})" for fill in ("0.0", "1.0", "-math.inf", "math.inf")),
]
REDUCTIONS = {"sum": np.sum, "prod": np.prod, "max": np.fmax.reduce, "min": np.fmin.reduce}


class NumPyTiles:
    abs, exp, tanh, where, maximum, float32 = np.abs, np.exp, np.tanh, np.where, np.fmax, np.float64


def padding_matters(padding, steps, reduction):
    generator = np.random.default_rng(0)
    for centre in (-3, -1, -0.1, 0.1, 1, 3):
        for fill in (
            (np.nan, 0.0, 7.0, -7.0, 1e9, -1e9) if PADDINGS[padding] is None else (PADDINGS[padding],)
        ):
            for s in (-0.7, 0.7):
                valid = np.arange(TILE) < SIZE
                x = np.where(valid, centre * generator.uniform(0.9, 1.1, TILE), fill)
                w = np.where(valid, s * generator.uniform(0.9, 1.1, TILE), 0)
                with np.errstate(all="ignore"):
                    for step in steps:
                        x = eval(step, {"ct": NumPyTiles, "math": np, "x": x, "w": w, "s": s, "valid": valid})
                    if PADDINGS[padding] is None and np.isnan(x[SIZE:]).any():
                        return True  # What a maximum makes of an undetermined lane is not promised.
                    if not np.isclose(
                        REDUCTIONS[reduction](x), REDUCTIONS[reduction](x[:SIZE]), 1e-9, 0, True
                    ):
                        return True
    return False


def kernel_text(number, padding, steps, reduction):
    lines = [
        f"# tile-sig: X: float32[{SIZE}], W: float32[{SIZE}], Out: float32[1], s: float32",
        "@ct.kernel",
        f"def kernel_{number}(X, W, Out, s):",
        f"    x = ct.load(X, (0,), ({TILE},), padding_mode=ct.PaddingMode.{padding})",
        f"    w = ct.load(W, (0,), ({TILE},), padding_mode=ct.PaddingMode.ZERO)",
        f"    valid = ct.arange({TILE}, dtype=ct.int32) < X.shape[0]",
        *(f"    x = {step}" for step in steps),
        f"    ct.store(Out, (0,), ct.{reduction}(x))",
    ]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("seed", range(2))
def test_warnings_follow_what_the_padding_does(seed, tmp_path):
    choose = random.Random(seed)
    pipelines = [
        (
            choose.choice(list(PADDINGS)),
            choose.choices(STEPS, k=choose.randrange(4)),
            choose.choice(list(REDUCTIONS)),
        )
        for _ in range(200)
    ]
    text = "".join(kernel_text(number, *pipeline) for number, pipeline in enumerate(pipelines))
    diagnostics = check_file(write_example(tmp_path, text)).diagnostics
    assert {found.rule for found in diagnostics} == {"undefined-padding", "wrong-padding-identity"}
    warned = {int(found.stack[0].function.removeprefix("kernel_")) for found in diagnostics}
    harmful = {number for number, pipeline in enumerate(pipelines) if padding_matters(*pipeline)}
    assert [pipelines[number] for number in warned - harmful] == []
    assert len(warned) >= 0.85 * len(harmful), [pipelines[number] for number in harmful - warned]
