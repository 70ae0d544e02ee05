"""Work follows the edit, and the result is that of a fresh workspace."""

import gc
import os
import random
import re

import pytest

from support.idioms import IDIOMS, files_of
from support.project import Project
from tile_analyzer.workspace import Workspace

ROUNDS = int(os.environ.get("TILESCOPE_EDIT_ROUNDS", 8))
TOP_LEVEL = re.compile(r"(?<!kernel)\n(?=[^\s)])")
FILES = {
    "p/__init__.py": "from .sizes import *\n",
    "p/sizes.py": "WIDTH = 8\nSCALE = 2.0\nUNUSED = 1\n",
    "p/helpers.py": """
        import cuda.tile as ct
        from .sizes import SCALE

        def scaled(x):
            return x * SCALE

        def spare(x):
            return ct.exp(x)
    """,
    "main.py": """
        import cuda.tile as ct
        import p
        from p.helpers import scaled

        ConstInt = ct.Constant[int]

        @ct.kernel
        def uses_helper(X, N: ConstInt):
            x = ct.load(X, (ct.bid(0),), (N,))
            ct.store(X, (ct.bid(0),), scaled(x))

        # tile-sig: X: int32[M]
        @ct.kernel(occupancy=2)
        def uses_width(X):
            ct.store(X, (ct.bid(0),), ct.zeros((p.WIDTH,), ct.int32))

        if p.WIDTH:
            @ct.kernel
            def broken(X):
                ct.store(X, (ct.bid(0),), ct.zeros((LATER,), X.dtype))

            @ct.kernel
            def alone(X):
                ct.store(X, (ct.bid(0),), ct.ones((4,), X.dtype))
    """,
    "run.py": """
        import cuda.tile as ct
        import torch
        from main import uses_helper

        def host():
            x = torch.ones(64, device="cuda")
            ct.launch(torch.cuda.current_stream(), (4,), uses_helper, (x, 16))
    """,
}


@pytest.mark.parametrize(
    ("name", "old", "new", "count"),
    [
        ("main.py", "import p\n", "import p\n\n# A comment.\n\n", 0),
        ("main.py", "    x = ct.load", "    # Why.\n\n    x  =  ct.load", 0),
        ("main.py", "    def broken(X):", "    def broken(X):  # Soon.\n", 0),
        ("main.py", "ConstInt =", "OTHER = 1\nConstInt =", 1),  # It might be what `LATER` meant.
        ("main.py", "occupancy=2", "occupancy=4", 2),
        ("main.py", "int32[M]", "int64[M]", 1),
        ("main.py", "ct.ones", "ct.zeros", 1),
        ("main.py", "scaled(x))", "scaled(x + 1))", 2),
        ("main.py", "ct.Constant[int]", "ct.Constant", 2),
        ("main.py", "ConstInt =", "LATER = 4\nConstInt =", 1),
        ("p/helpers.py", "def scaled(x):", "# Moved down.\ndef scaled(x):", 0),
        ("p/helpers.py", "x * SCALE", "x + SCALE", 2),
        ("p/helpers.py", "ct.exp", "ct.log", 1),
        ("p/sizes.py", "UNUSED = 1", "UNUSED = 2", 0),
        ("p/sizes.py", "WIDTH = 8", "WIDTH = 2 * 4", 0),
        ("p/sizes.py", "WIDTH = 8", "WIDTH = 3", 2),
        ("p/sizes.py", "SCALE = 2.0", "SCALE = 2", 2),
        ("run.py", "def host():", "def host():  # Runs it.\n", 0),
        ("run.py", "(x, 16)", "(x, 32)", 1),
    ],
)
@pytest.mark.parametrize("saved", [False, True])
def test_only_dependants_are_recompiled(tmp_path, name, old, new, count, saved):
    project = Project(tmp_path, FILES)
    project.recompiles()
    assert old in project.texts[name]
    (project.write if saved else project.type)(name, project.texts[name].replace(old, new))
    assert project.recompiles() == count
    project.assert_as_fresh()


def test_moving_a_kernel_recompiles_nothing(tmp_path):
    project = Project(tmp_path, FILES)
    project.recompiles()
    top, first, second, rest = project.texts["main.py"].split("\n\n", 4)[1:]
    imports = project.texts["main.py"].split("\n\n")[0]
    project.type("main.py", "\n\n".join([imports, top, second, rest, first]))
    assert project.recompiles() == 0
    project.assert_as_fresh()


def test_an_edit_leaves_the_results_of_unrelated_files(tmp_path):
    project = Project(tmp_path, FILES | {"other.py": FILES["p/helpers.py"].replace(".sizes", "p.sizes")})
    before = project.check("other.py")
    project.replace("main.py", "ct.ones", "ct.zeros")
    project.write("run.py", project.texts["run.py"] + "\n")
    assert project.check("other.py") is before


def test_files_come_and_go(tmp_path):
    project = Project(tmp_path, FILES)
    project.write("p/sizes.py", "WIDTH = 3\nSCALE = 2.0")
    for name in ("p/sizes.py", "run.py", "p/__init__.py"):
        text = project.texts[name]
        project.recompiles()
        project.delete(name)
        project.assert_as_fresh()
        project.write(name, text)
        project.assert_as_fresh()
    project.type("p/sizes.py", "WIDTH = 4")
    project.recompiles()
    project.workspace.close(project.path("p/sizes.py"))
    assert "tile-size" in [each.rule for each in project.check().diagnostics]


SWAPS = [("8", "3"), ("16", "5"), ("2.0", "2"), ("int32", "float16"), ("SCALE", "WIDTH"), ("scaled", "spare")]
LINES = ["LATER = 4", "LATER = 3", "WIDTH = 6", "# note", "", "p.WIDTH = 4", "def scaled(x): return [x]"]


def edited(generator, text):
    lines = text.split("\n")
    at, other = generator.randrange(len(lines)), generator.randrange(len(lines))
    match generator.randrange(6):
        case 0:
            return text.replace(*generator.sample(generator.choice(SWAPS), 2), 1)
        case 1:
            lines.insert(at, generator.choice(LINES))
        case 2:
            del lines[at]
        case 3:
            lines.insert(other, lines.pop(at))
        case 4:
            lines[at] = lines[at][: generator.randrange(len(lines[at]) + 1)]
        case 5:
            blocks = text.split("\n\n")
            generator.shuffle(blocks)
            return "\n\n".join(blocks)
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_any_edits_give_what_a_fresh_workspace_gives(tmp_path, seed):
    generator = random.Random(seed)
    project = Project(tmp_path, FILES)
    original = dict(project.texts)
    for _ in range(25):
        name = generator.choice([*FILES, "main.py"])
        text = original[name] if generator.random() < 0.3 else edited(generator, project.texts[name])
        if generator.random() < 0.3:
            project.write(name, text)
            project.workspace.close(project.path(name))
        else:
            project.type(name, text)
        if generator.random() < 0.8:
            project.assert_as_fresh()


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_idioms_that_are_mixed_give_what_a_fresh_workspace_gives(tmp_path, seed):
    generator = random.Random(seed)
    project = Project(tmp_path, {})
    for step in range(40):
        files = files_of(generator.choice(list(IDIOMS)), generator.choice([3, 8]))
        if step % 8 == 0:
            for name, text in files.items():
                project.type(name, text)
        else:
            name = generator.choice([*project.texts, "main.py"][-3:])
            statements = TOP_LEVEL.split(project.texts[name])
            others = TOP_LEVEL.split(generator.choice(list(files.values())))
            at = generator.randrange(len(statements))
            statements[at : at + generator.randrange(2)] = generator.choice(
                [[], [generator.choice(others)], [generator.choice(statements)], others]
            )
            project.type(name, "\n".join(statements))
        project.assert_as_fresh()


def test_dropped_work_is_resumed(tmp_path):
    class Dropped(BaseException):
        pass

    project = Project(tmp_path, FILES)
    whole = project.recompiles()
    allowance = 0

    def checkpoint():
        nonlocal allowance
        allowance -= 1
        if allowance < 0:
            raise Dropped

    project.workspace = Workspace([str(tmp_path)], project.settings, checkpoint=checkpoint)
    for _ in range(whole - 1):
        allowance = 1
        with pytest.raises(Dropped):
            project.recompiles()
    allowance = 1
    assert project.recompiles() == 1
    project.assert_as_fresh()


def test_memory_is_flat_over_edits(tmp_path):
    project = Project(tmp_path, FILES)
    original = project.texts["main.py"]

    def objects_after(numbers):
        for number in numbers:
            project.type("main.py", original.replace("scaled(x)", f"scaled(x + name{number})"))
            project.recompiles()
        gc.collect()
        return len(gc.get_objects())

    warm = objects_after(range(50))
    assert objects_after(range(50, 150)) - warm < 200
