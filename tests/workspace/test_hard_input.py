"""Hard input is refused by name or read as Python would, hides nothing else, and is never run."""

# ruff: noqa: E501

import json
import subprocess
import sys

import pytest

from support.project import HEADER, Project

CANARY = "\n@ct.kernel\ndef canary(X):\n    ct.nothing(X)\n"


def kernel(*lines):
    return "@ct.kernel\ndef k(X):\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        (kernel("x = " + "(" * 5000 + "1" + ")" * 5000), {"too-large"}),
        (kernel("x = " + "-" * 20_000 + "1"), {"too-large"}),
        (kernel("x = " + "9" * 5000), {"too-large"}),
        (kernel("x = 1\0"), {"python-syntax"}),
        (kernel(*["x = ("] * 30), {"python-syntax"}),
        ("N = " + " + ".join(["1"] * 900) + "\n" + kernel("x = ct.zeros((N,), ct.int32)"), {"tile-size"}),
        ("N = 9 ** 9 ** 9\n" + kernel("x = ct.zeros((N,), ct.int32)"), set()),
        ("def f():\n    return f()\nN = f()\n" + kernel("x = ct.zeros((N,), ct.int32)"), set()),
        ("T = ()\nfor _ in range(9):\n    T = (T, T)\n" + kernel("x = T"), set()),
        ("T0 = (1,)\n" + "".join(f"T{n + 1} = (T{n}, T{n})\n" for n in range(40)) + kernel("x = T40"), set()),
        ("N0 = 1\n" + "".join(f"N{n + 1} = N{n}\n" for n in range(500)) + kernel("x = N500"), set()),
        (
            kernel("x = ct.static_eval(reduce(lambda t, _: (t, t), range(60), 1))")
            + "from functools import reduce",
            set(),
        ),
        (HEADER * 100, set()),
        (
            kernel("for _ in ct.static_iter(range(1000)):", "    ct.static_eval(sum(range(10**15)))"),
            {"too-large"},
        ),
        (
            "class C0: pass\n"
            + "".join(f"class C{n + 1}(C{n}, C{n}): pass\n" for n in range(60))
            + "N = C60() is None\n"
            + kernel("x = N"),
            set(),
        ),
        (
            "T0 = int\n"
            + "".join(f"T{n + 1} = tuple[T{n}, T{n}]\n" for n in range(40))
            + "@ct.kernel\ndef k(X: T40): pass",
            set(),
        ),
        (
            kernel("if X.ndim == 0: pass", *(f"elif X.ndim == {n}: pass" for n in range(1, 3000))),
            {"too-large"},
        ),
        ("N = 1\n" + "N += 1\n" * 3000 + kernel("x = N"), set()),
    ],
    ids=lambda text: None if isinstance(text, set) else str(len(text)),
)
def test_one_hard_definition_hides_no_other(tmp_path, text, rules):
    found = Project(tmp_path, {"main.py": HEADER + text + CANARY}).check().diagnostics
    assert {each.rule for each in found} == rules | {"unknown-attribute"}


def test_modules_that_all_import_all_of_each_other(tmp_path):
    imports = "".join(f"from m{n} import *\n" for n in range(20))
    files = {f"m{n}.py": imports for n in range(20)} | {"main.py": HEADER + imports + kernel("x = nowhere")}
    assert [each.rule for each in Project(tmp_path, files).check().diagnostics] == ["undefined-name"]


def test_files_that_cannot_be_read(tmp_path):
    project = Project(
        tmp_path, {"main.py": HEADER + "from loop import a\nfrom big import b" + CANARY + "    a(b)"}
    )
    (tmp_path / "loop.py").symlink_to(tmp_path / "loop.py")
    (tmp_path / "latin.py").write_bytes(b"import cuda.tile\n\n\n# caf\xe9\n")
    (tmp_path / "bad.ipynb").write_text("{")
    with open(tmp_path / "big.py", "wb") as file:
        file.truncate(50_000_000)
    rules = {
        name: [each.rule for each in project.check(name).diagnostics]
        for name in ("loop.py", "latin.py", "bad.ipynb", "big.py", "main.py")
    }
    assert list(rules.values()) == [["python-syntax"]] * 3 + [["too-large"], ["unknown-attribute"]]


SAVED = HEADER + "\x0c\n@ct.kernel\ndef k(X):\n\tcafé = 'é'; ct.nothing(X)\n"


@pytest.mark.parametrize(
    "data",
    [
        ("\n" + SAVED).encode(),
        ("\n" + SAVED).replace("\n", "\r\n").encode("utf-8-sig"),
        ("\n" + SAVED).replace("\n", "\r").encode(),
        ("# coding: latin-1\n" + SAVED).encode("latin-1"),
    ],
)
def test_files_as_people_save_them(tmp_path, data):
    project = Project(tmp_path, {})
    (tmp_path / "my kernels é.py").write_bytes(data)
    [found] = project.check("my kernels é.py").diagnostics
    assert found.span[1:3] == (6, 14)


def test_a_notebook(tmp_path):
    cells = ["%pip install cuda-tile\n" + HEADER, "N = 3", kernel("x = ct.zeros((N,), ct.int32)")]
    document = {"cells": [{"cell_type": "code", "source": cell} for cell in cells]}
    [found] = Project(tmp_path, {"main.ipynb": json.dumps(document)}).check("main.ipynb").diagnostics
    assert (found.rule, found.span.line) == ("tile-size", 7)


# Python tells an audit hook of all code that it runs, and of each file, process and socket.
AUDITED = """
import json, sys
from pathlib import Path
from tile_analyzer.settings import Settings
from tile_analyzer.workspace import Workspace

root, events = sys.argv[1], []

def audit(event, args):
    if event == "exec":
        code = args[0]
        forbidden = code.co_filename.startswith(root) or "marker" in repr((code.co_consts, code.co_names))
    elif event == "open":
        forbidden = str(args[0]).endswith("marker")
    else:
        forbidden = event.startswith(("os.system", "os.exec", "os.posix_spawn", "subprocess", "socket", "ctypes"))
    if forbidden:
        events.append(event)

sys.addaudithook(audit)
workspace = Workspace([root], Settings(Path(root)), observe=True)
rules = [each.rule for path in Path(root).rglob("*.py") for each in workspace.check(str(path), explicit=True).diagnostics]
analysed = list(events)
exec("marker = 1")
print(json.dumps([rules, analysed, events]))
"""


def test_nothing_is_executed(tmp_path):
    touch = f"open({str(tmp_path / 'marker')!r}, 'w')"
    text = f"""{HEADER}import os, pathlib, subprocess, local, difflib, torch
from types import *
from package.inner import *
{touch}
A = {touch}
B = os.system("touch {tmp_path}/marker"), subprocess.run(["true"]), eval("{touch}"), exec("{touch}", {{}})
C = __import__("local"), ().__class__.__base__.__subclasses__(), "{{0.__class__}}".format(A)
def decorate(function):
    {touch}
    return function
class Meta(type):
    {touch}
# tile-sig: X: float32[{touch}], Y={touch}
# tile-run: grid=({touch},)
@decorate
@ct.kernel(occupancy={touch})
def k(X: {touch}, Y: "{touch}" = {touch}):
    ct.static_eval({touch})
    ct.static_eval((A, B, C, Meta, local.X, difflib.X, decorate(1), X2))
    for _ in ct.static_iter({touch}):
        ct.static_assert({touch}, {touch})
    ct.lod(X)
if __name__ == "__main__":
    ct.launch({touch}, (decorate(1),), k, (torch.ones({touch}), 1))
"""
    others = [
        "local",
        "difflib",
        "types",
        "math",
        "sitecustomize",
        "conftest",
        "package/__init__",
        "package/inner",
    ]
    Project(tmp_path, {"main.py": text} | {f"{name}.py": f"X = X2 = {touch}" for name in others})
    run = subprocess.run(
        [sys.executable, "-Pc", AUDITED, tmp_path], cwd=tmp_path, capture_output=True, check=True
    )
    rules, analysed, with_control = json.loads(run.stdout)
    assert "unknown-attribute" in rules
    assert (analysed, with_control) == ([], ["exec"])
    assert not (tmp_path / "marker").exists()
