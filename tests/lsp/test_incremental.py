"""Work follows the edit, and the result never depends on the edits that led to it."""

import ast
import os
import random
import re
import shutil
import sys

import pytest

from support.lint_command import Folder
from support.lsp_samples import COPY, OTHER
from support.published import package_root

LONG = bool(os.environ.get("TILESCOPE_LONG"))
SEVERITIES = {1: "error", 2: "warning", 3: "info"}

PROJECT = {
    "sizes.py": "ROWS = 4\nUNUSED = 1\nSCALE = 2.0\n",
    "helpers.py": """\
import cuda.tile as ct

from sizes import SCALE


def scale(x):
    return x * SCALE


def center(x):
    return x - ct.sum(x, 1, keepdims=True)
""",
    "kernels.py": """\
import cuda.tile as ct

import sizes
from helpers import center, scale


# tile-sig: X: float16[M, N], Y: float16[M, N], TILE=64
@ct.kernel
def scaled(X, Y, TILE: ct.Constant[int]):
    x = ct.load(X, (ct.bid(0), 0), (sizes.ROWS, TILE))
    ct.store(Y, (ct.bid(0), 0), scale(x))


@ct.kernel
def centered(X, TILE: ct.Constant[int]):
    x = ct.load(X, (ct.bid(0), 0), (1, TILE), padding_mode=ct.PaddingMode.ZERO)
    ct.store(X, (ct.bid(0), 0), center(x))
"""
    + OTHER,
    "host.py": """\
import cuda.tile as ct
import torch

from kernels import centered


def main():
    x = torch.randn(8, 32, device="cuda")
    ct.launch(torch.cuda.current_stream(), (8,), centered, (x, 32))
""",
}
SWAPS = [
    ("ROWS = 4", "ROWS = 6"),
    ("SCALE = 2.0", "SCALE = 1e-9"),
    ("(x, 32))", "(x, 48))"),
    ("(x, 32))", "(x,))"),
    ("randn(8, 32", "randn(8, 2, 32"),
    ("TILE=64", "TILE=63"),
    ("X: float16", "X: float32"),
    ("x * SCALE", "x.T"),
    ("ct.sum(x, 1", "ct.sum(x, 2"),
    ("def scale(x)", "def scale(x, y)"),
    ("def center", "def centre"),
    ("center(x))", "scale(center(x)))"),
    ("ZERO)", "NAN)"),
    ("TILE))", "TILE))  # tile-lint: ignore[tile-size]"),
    ("import cuda.tile as ct", "import numpy as ct"),
    ("@ct.kernel\ndef centered", "def centered"),
]


def mutate(generator, name, text):
    lines = text.split("\n")
    at, roll = generator.randrange(len(lines)), generator.random()
    swaps = [pair for swap in SWAPS for pair in (swap, swap[::-1]) if pair[0] in text]
    if roll < 0.5 and swaps:
        return text.replace(*generator.choice(swaps), 1)
    if roll < 0.65:
        return PROJECT[name]
    lines[at : at + 1] = generator.choice(
        [
            [],
            ["", lines[at]],
            ["# é", lines[at]],
            [lines[at], lines[at]],
            [lines[at][: generator.randrange(len(lines[at]) + 1)]],
            [lines[at].replace(", ", ",   ")],
        ]
    )
    return "\n".join(lines)


def served(editor):
    editor.compiled()
    return sorted(
        (
            editor.name(uri),
            *place(each["range"]),
            each["code"],
            SEVERITIES[each["severity"]],
            each["message"].split("\n")[0],
        )
        for uri, published in editor.diagnostics.items()
        for each in published["diagnostics"]
        if "code" in each
    )


def place(span):
    return [span[end][unit] + 1 for end in ("start", "end") for unit in ("line", "character")]


def linted(editor, scratch):
    """What a fresh `tile-lint` says of the texts as the editor has them."""
    shutil.rmtree(scratch, ignore_errors=True)
    shutil.copytree(editor.folder, scratch)
    records = Folder(scratch).write(editor.texts).check(".").json["diagnostics"]
    fields = ("path", "line", "column", "end_line", "end_column", "rule", "severity")
    return sorted(
        (
            *(each[field] for field in fields),
            ": ".join(filter(None, [each["kind"], each["message"].split("\n")[0]])),
        )
        for each in records
    )


@pytest.mark.parametrize("seed", range(200 if LONG else 6))
def test_any_sequence_of_edits_agrees_with_a_fresh_lint(editor, tmp_path, seed):
    generator = random.Random(seed)
    editor.configure(checkClosedFiles=True)
    texts, rules = dict(PROJECT), set()
    for name, text in texts.items():
        editor.create(name, text)
    for step in range(1, 49):
        name, roll = generator.choice(list(PROJECT)), generator.random()
        is_open, exists = name in editor.texts, (editor.folder / name).exists()
        if roll < 0.1 and is_open:
            editor.close(name)
        elif roll < 0.3 and not is_open:
            editor.create(name, texts[name])
        elif roll < 0.35 and not is_open and exists:
            editor.save(name, None)
        else:
            texts[name] = mutate(generator, name, texts[name])
            (editor.rewrite if is_open else editor.save)(name, texts[name])
        if generator.random() < 0.7:  # Otherwise the next edit may interrupt the analysis.
            editor.compiled()
        if step % 8 == 0:
            found = served(editor)
            assert found == linted(editor, tmp_path / "fresh")
            rules.update(each[5] for each in found)
    assert rules


@pytest.mark.parametrize(
    ("name", "old", "new", "compilations"),
    [
        ("kernels.py", "import sizes\n", "# A comment.\n\n\nimport sizes\n", 0),
        ("kernels.py", "    ct.store(Y", "    # Why.\n\n    ct.store(\n        Y", 0),
        ("kernels.py", "scale(x))", "scale(x))  # tile-lint: ignore[tile-size]", 0),
        ("helpers.py", "def scale", "def unrelated(): ...\n\n\ndef scale", 0),
        ("sizes.py", "UNUSED = 1", "UNUSED = 2", 0),
        ("sizes.py", "ROWS = 4", "ROWS = 2 * 2", 0),
        ("host.py", "def main", "# Moved.\ndef main", 0),
        ("kernels.py", "TILE=64", "TILE=32", 1),
        ("host.py", "(x, 32))", "(x, 64))", 1),
        # Each kernel is compiled for its body alone, and for its one signature.
        ("kernels.py", "(32,), ct.float32", "(64,), ct.float32", 2),
        ("helpers.py", "x - ct", "x + ct", 2),
        ("sizes.py", "ROWS = 4", "ROWS = 8", 2),
        ("sizes.py", "SCALE = 2.0", "SCALE = 2", 2),
    ],
)
@pytest.mark.parametrize("where", ["editor", "disk"])
def test_only_dependants_are_recompiled(editor, where, name, old, new, compilations):
    for each, text in PROJECT.items():
        editor.save(each, text)
    for each in {"kernels.py", name} if where == "editor" else ():
        editor.open(each)
    editor.configure(checkClosedFiles=where == "disk")
    before = editor.compiled()
    (editor.rewrite if where == "editor" else editor.save)(name, PROJECT[name].replace(old, new))
    assert editor.compiled() - before == compilations


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_edits_leave_nothing_behind(start):
    editor, sizes = start(), []
    editor.create("k.py", COPY + "    x = x + 1\n" * 100 + "    y = x + 0\n")
    for number in range(300):
        editor.replace("k.py", f"y = x + {number}", f"y = x + {number + 1}")
        sizes.append(editor.megabytes())
    assert sizes[-1] - sizes[100] < 8  # Keeping each compilation would add over 80.


def real_kernels(count):
    """The text of published kernels: short ones, unless the run is a long one."""
    found = []
    for path in sorted(package_root("tilegym").glob("ops/cutile/*.py")):
        text = path.read_text()
        for node in ast.parse(text).body:
            if isinstance(node, ast.FunctionDef) and any(
                "ct.kernel" in ast.unparse(each) for each in node.decorator_list
            ):
                lines = text.splitlines(keepends=True)[node.decorator_list[0].lineno - 1 : node.end_lineno]
                if LONG or len(lines) <= 35:
                    found.append("".join(lines))
    return random.Random(0).sample(found, min(count, len(found)))


@pytest.mark.parametrize("index", range(12 if LONG else 2))
def test_typing_a_real_kernel_never_disturbs_its_neighbours(editor, index):
    above = (
        "import math\nimport cuda.tile as ct\nConstInt = ct.Constant[int]\n"
        + OTHER.replace("32,", "33,")
        + "\n\n"
    )
    below = OTHER.replace("clear", "below").replace("ct.zeros", "ct.zeroes")
    editor.create("k.py", above + below)
    kernel = real_kernels(12)[index]
    for count, character in enumerate(kernel):
        editor.edit("k.py", len(above) + count, len(above) + count, character)
        found = [(each.get("code"), editor.text_in("k.py", each["range"])) for each in editor.pushed("k.py")]
        typed = kernel[: count + 1]
        assert any(rule == "tile-size" and "33" in text for rule, text in found), typed
        assert ("unknown-attribute", "ct.zeroes") in found, typed
        assert "internal-error" not in dict(found), typed
        if re.match(r"[.(,=]", character):
            at = editor.position("k.py", typed + "‸")
            for method in ("completion", "signatureHelp", "hover", "definition"):
                editor.ask(method, "k.py", position=at)
            editor.ask("inlayHint", "k.py", range=editor.whole("k.py"))
    assert len(editor.ask("documentSymbol", "k.py")) == 3
