"""Hard input is refused by name or read as Python would, hides nothing else, and is never run."""

# ruff: noqa: E501

import json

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
        ("N0 = 1\n" + "".join(f"N{n + 1} = N{n}\n" for n in range(3000)) + kernel("x = N3000"), set()),
        ("N = 1\n" + "N += 1\n" * 3000 + kernel("x = N"), set()),
    ],
    ids=range(12),
)
def test_one_hard_definition_hides_no_other(tmp_path, text, rules):
    found = Project(tmp_path, {"main.py": HEADER + text + CANARY}).check().diagnostics
    assert {each.rule for each in found} == rules | {"unknown-attribute"}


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


def test_nothing_is_executed(tmp_path):
    touch = f"open({str(tmp_path / 'ran')!r}, 'w')"
    text = f"""{HEADER}import os, pathlib, local, difflib
{touch}
A = {touch}
B = os.system("touch {tmp_path}/ran"), pathlib.Path("{tmp_path}/ran").touch(), eval("{touch}"), exec("{touch}")
def decorate(function):
    {touch}
    return function
class Meta(type):
    {touch}
@decorate
@ct.kernel(occupancy={touch})
def k(X: {touch}, Y: "{touch}" = {touch}):
    ct.static_eval({touch})
    ct.static_eval((A, B, Meta, local.X, difflib.X, decorate(1)))
    ct.lod(X)
"""
    project = Project(tmp_path, {"main.py": text, "local.py": f"X = {touch}", "difflib.py": f"X = {touch}"})
    assert "unknown-attribute" in [each.rule for each in project.check().diagnostics]
    assert not (tmp_path / "ran").exists()
