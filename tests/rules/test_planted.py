"""Bugs planted in correct programs are reported on their line, and go wrong on the CPU device until fixed."""

import json

import pytest

from support.marks import check_file
from support.planted import PROGRAMS, Variant, variants, with_fixes
from support.programs import tile_run

VARIANTS = [variant for path in PROGRAMS for variant in variants(path)]
COSTS_ONLY_TIME = {"needless-recompile", "oversized-tile"}
FIXABLE = {"undefined-padding", "wrong-padding-identity", "element-offset-as-tile-index"}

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


def repaired(variant, folder):
    """The program after the fixes that are called safe; None if some finding has none."""
    (path := folder / "program.py").write_text(variant.text)
    fixes = [each.fix for each in check_file(path).diagnostics if each.severity != "info"]
    if not all(fix and fix.safe for fix in fixes):
        return None
    path.write_text(with_fixes(variant.text, fixes))
    assert [each for each in check_file(path).diagnostics if each.severity != "info"] == []
    return Variant(f"{variant.name} fixed", path.read_text(), None, 0)


def test_only_the_bugs_go_wrong_on_the_cpu(tmp_path):
    (folder := tmp_path / "variants").mkdir()
    shown = [variant for variant in VARIANTS if variant.rule not in COSTS_ONLY_TIME]
    fixed = [repaired(variant, tmp_path) for variant in VARIANTS if variant.rule in FIXABLE]
    assert sum(map(bool, fixed)) >= 25
    # Many fixes restore the very program.
    shown = list({each.text: each for each in [*filter(None, fixed), *shown]}.values())
    for number, variant in enumerate(shown):
        (folder / f"{number}.py").write_text(variant.text)
    (tmp_path / "driver.py").write_text(DRIVER)
    run = tile_run("--device", "cpu", "--sanitize", tmp_path / "driver.py", folder)
    assert run.status == 0, run.stderr
    outcomes = {shown[int(number)].name: outcome for number, outcome in json.loads(run.stdout).items()}
    wrong = {name: outcome for name, outcome in outcomes.items() if outcome}
    assert wrong == {variant.name: outcomes[variant.name] or "a failure" for variant in shown if variant.rule}
