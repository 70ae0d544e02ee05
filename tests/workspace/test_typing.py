"""Real files, as they are while someone types in them."""

import ast
import os
import random
import shutil

import pytest

from fuzz.mutations import scrambled
from support.excerpts import published_kernels
from support.project import HEADER, Project
from support.published import package_root

ROUNDS = int(os.environ.get("TILESCOPE_EDIT_ROUNDS", 8))
ABOVE = f'''{HEADER}
@ct.kernel
def above(X):
    """Its own words."""
    ct.store(X, (0,), ct.zeros((3,), X.dtype))

'''
BELOW = '''

WIDTH = 5
# tile-sig: X: int32[N]
@ct.kernel(occupancy=2)
def below(X):
    """It's "quoted"."""
    ct.store(X, (ct.bid(0),), ct.ones((4,), ct.float32))
    ct.zeros((WIDTH,), X.dtype)
'''
FILES = ["softmax", "rope", "dropout", "silu_and_mul", "swiglu", "splitk_reduce", "rms_norm"]
SHORT = [each for each in published_kernels() if len(each.excerpt) < 1100]


def errors(project):
    found = project.check().diagnostics
    return [(each.stack[-1].function, each.rule) for each in found if each.severity == "error"]


@pytest.mark.parametrize(
    "kernel", random.Random(0).sample(SHORT, min(ROUNDS // 8, len(SHORT))), ids=lambda each: each.name
)
@pytest.mark.parametrize(
    "below", [BELOW, BELOW.replace("WIDTH = 5\n", "").replace("WIDTH", "5")], ids=["global", "kernel"]
)
def test_typing_a_kernel_leaves_its_neighbours(tmp_path, kernel, below):
    project = Project(tmp_path, {})
    for count in range(len(kernel.excerpt) + 1):
        typed = kernel.excerpt[:count]
        project.type("main.py", ABOVE + typed + below)
        found = errors(project)
        assert {("above", "tile-size"), ("below", "implicit-cast"), ("below", "tile-size")} <= set(found), (
            typed
        )
        assert "internal-error" not in dict(found).values(), typed
    assert len(found) == 3


@pytest.mark.parametrize(
    "kernel", random.Random(1).sample(SHORT, min(ROUNDS // 8, len(SHORT))), ids=lambda each: each.name
)
def test_a_half_typed_statement_costs_only_itself(tmp_path, kernel):
    """While a statement is not Python, that is its only error, and the kernel's end is still checked."""
    project = Project(tmp_path, {})
    text = kernel.excerpt + "    ct.nothing()\n"
    lines = text.split("\n")
    for node in ast.walk(ast.parse(text).body[-1]):
        if not isinstance(node, ast.Assign | ast.AugAssign | ast.Expr):
            continue
        before = "\n".join(lines[: node.lineno - 1]) + "\n"
        whole = "\n".join(lines[node.lineno - 1 : node.end_lineno])
        for count in range(node.col_offset + 1, len(whole), 2) if "ct.nothing" not in whole else ():
            typed = before + whole[:count] + text[len(before + whole) :]
            project.type("main.py", typed)
            rules = [rule for _, rule in errors(project)]
            if "python-syntax" in rules and ("=" in whole[:count] or isinstance(node, ast.Expr)):
                assert rules == ["python-syntax", "unknown-attribute"], typed


@pytest.mark.parametrize("seed", range(ROUNDS // 4))
def test_edits_of_a_published_package_give_what_a_fresh_workspace_gives(tmp_path, seed):
    generator = random.Random(seed)
    source = package_root("tilegym")
    names = ["ops/cutile/utils.py", *(f"ops/cutile/{name}.py" for name in generator.sample(FILES, 2))]
    for name in ("__init__.py", "ops/__init__.py", "experimental.py", *names):
        (tmp_path / "tilegym" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source / name, tmp_path / "tilegym" / name)
    project = Project(tmp_path, {})
    original = {f"tilegym/{name}": (source / name).read_text() for name in names}
    for name, text in original.items():
        project.type(name, text)
    for step in range(24):
        name = generator.choice(list(original))
        project.type(name, original[name] if step % 5 == 0 else scrambled(generator, project.texts[name]))
        project.recompiles()
        if step % 6 == 5:
            project.assert_as_fresh()
