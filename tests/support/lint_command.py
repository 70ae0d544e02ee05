"""Runs the installed `tile-lint` in a scratch folder, and holds the kernels that its tests share."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).resolve().parents[2]
COMMAND = str(Path(sysconfig.get_path("scripts"), "tile-lint"))
# With no bytecode on disk, every start would compile the whole package again.
_DROPPED = ("NO_COLOR", "FORCE_COLOR", "GITHUB_WORKSPACE", "PYTHONDONTWRITEBYTECODE")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in _DROPPED}

CLEAN = """\
import cuda.tile as ct

# tile-sig: X: float32[N], Y: float32[N], TILE=128
@ct.kernel
def copy(X, Y, TILE: ct.Constant[int]):
    x = ct.load(X, (ct.bid(0),), (TILE,))
    ct.store(Y, (ct.bid(0),), x)
"""
BROKEN = CLEAN.replace("TILE=128", "TILE=96")  # `tile-size` on line 6.
WARNED = CLEAN + "    ct.exp(x)\n"  # `discarded-result` on line 8.
FIXABLE = CLEAN.replace("Y: float32", "Y: float16")  # `implicit-cast` on line 7.
FIXED = FIXABLE.replace(", x)", ", x.astype(Y.dtype))")
HELPERS = """\
import cuda.tile as ct

def add(a, b):
    return a + b
"""
CALLER = """\
import cuda.tile as ct
from helpers import add

# tile-sig: X: float32[N]
@ct.kernel
def caller(X):
    total = add(ct.load(X, (0,), (16,)), ct.load(X, (0,), (32,)))
    ct.store(X, (ct.bid(0),), total)
"""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def findings(self):
        return [(found["path"], found["line"], found["rule"]) for found in self.json["diagnostics"]]


class Folder:
    def __init__(self, path):
        self.path = path

    def write(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def read(self, name):
        return (self.path / name).read_bytes()

    def lint(self, *args, stdin=b"", env=None, cwd="", **options):
        done = subprocess.run(
            [COMMAND, *args],
            cwd=self.path / cwd,
            input=stdin,
            env=ENVIRONMENT | (env or {}),
            capture_output=True,
            timeout=300,
            **options,
        )
        outcome = Outcome(
            done.returncode, *(text.decode(errors="replace") for text in (done.stdout, done.stderr))
        )
        assert "Traceback" not in outcome.err, outcome.err
        return outcome

    def check(self, *args, **options):
        return self.lint("--output-format", "json", *args, **options)


def notebook(*cells):
    """A cell that starts with `#!md` is Markdown."""
    records = [
        {
            "cell_type": "markdown" if cell.startswith("#!md") else "code",
            "metadata": {},
            "source": cell.splitlines(keepends=True),
        }
        for cell in cells
    ]
    document = {"cells": records, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def git(folder, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.run(
        ["git", *identity, *args], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


def python(*args, **options):
    return subprocess.run(
        [sys.executable, *args], check=True, capture_output=True, text=True, **options
    ).stdout
