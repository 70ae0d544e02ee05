"""Bugs planted in correct programs are reported on their line, and really go wrong on the CPU device."""

import json

import pytest

from support.marks import check_file
from support.planted import PROGRAMS, variants
from support.programs import tile_run

VARIANTS = [variant for path in PROGRAMS for variant in variants(path)]
COSTS_ONLY_TIME = {"needless-recompile", "oversized-tile"}

DRIVER = """
import json, pathlib, runpy, sys
import torch
import cuda.tile as ct

# Fresh memory is often zero, which would hide a read of it.
torch.use_deterministic_algorithms(True)
outcomes = {}
for path in pathlib.Path(sys.argv[1]).glob("*.py"):
    torch.manual_seed(0)
    try:
        runpy.run_path(str(path))["main"]()
        outcomes[path.stem] = None
    except (AssertionError, ct.TileError) as error:
        outcomes[path.stem] = repr(error)
print(json.dumps(outcomes))
"""


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)
def test_lint(variant, tmp_path):
    (path := tmp_path / "program.py").write_text(variant.text)
    found = [each for each in check_file(path).diagnostics if each.severity != "info"]
    assert {each.rule for each in found} == {variant.rule} - {None}, found
    assert variant.rule is None or variant.line in {each.span.line for each in found}


def test_only_the_bugs_go_wrong_on_the_cpu(tmp_path):
    (folder := tmp_path / "variants").mkdir()
    shown = [variant for variant in VARIANTS if variant.rule not in COSTS_ONLY_TIME]
    for number, variant in enumerate(shown):
        (folder / f"{number}.py").write_text(variant.text)
    (tmp_path / "driver.py").write_text(DRIVER)
    run = tile_run("--device", "cpu", "--sanitize", tmp_path / "driver.py", folder)
    assert run.status == 0, run.stderr
    outcomes = {shown[int(number)].name: outcome for number, outcome in json.loads(run.stdout).items()}
    wrong = {name: outcome for name, outcome in outcomes.items() if outcome}
    assert wrong == {variant.name: outcomes[variant.name] or "a failure" for variant in shown if variant.rule}
