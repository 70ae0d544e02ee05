"""The examples in docs/lint.md work, and no flag or setting is missing from it."""

import json
import re

from support.lint_command import REPOSITORY, WARNED
from tile_analyzer.settings import Settings

MANUAL = (REPOSITORY / "docs" / "lint.md").read_text("utf-8")


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def test_the_examples_make_a_clean_project(folder):
    [kernel], [settings], [baseline, output] = map(examples, ("python", "toml", "json"))
    folder.write({"k.py": kernel, "pyproject.toml": settings, "tile-baseline.json": baseline, "lib/a.py": ""})
    clean = folder.check().json
    assert (clean["diagnostics"], clean["kernels"][0]["coverage"]) == ([], "full")
    real, shown = folder.write({"w.py": WARNED}).check().json, json.loads(output)
    assert real.keys() == shown.keys()
    assert all(real[key][0].keys() == shown[key][0].keys() for key in ("diagnostics", "kernels"))


def test_every_flag_and_setting_is_described(folder):
    flags = set(re.findall(r"--[a-z-]+", folder.lint("--help").out))
    assert flags == set(re.findall(r"--[a-z][a-z-]+", MANUAL))
    assert all(f"{field.replace('_', '-')} = " in MANUAL for field in Settings._fields if field != "root")
