"""`tile-run --record`."""

import pytest

PROGRAM = """\
import cuda.tile as ct
import numpy as np


def factory():
\t# Doubles, à la carte.
\t@ct.kernel
\tdef double(x, n, TILE: ct.Constant[int]):
\t\tct.store(x, (0, 0), ct.load(x, (0, 0), (TILE, TILE)) * n)
\treturn double


double = factory()
for rows, tile, dtype in (3, 4, "f4"), (5, 4, "f4"), (3, 8, "f2"), (3, 8, "f2"), (3, 5, "f4"):
\ttry:
\t\tct.launch(0, (1,), double, (np.ones((rows, 7), dtype), rows, tile))
\texcept ct.TileError:
\t\tpass
ct.launch(0, (1,), double, (np.ones((2, 3), "i4").T, 1, 2))
"""
LINES = """\
\t# tile-sig: x: float32[_, 7], n: int32, TILE=4
\t# tile-sig: x: float16[3, 7], n: int32, TILE=8
\t# tile-sig: x: int32[3, 2] @ (1, 3), n: int32, TILE=2
"""


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.rstrip().replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: f"# coding: latin-1\n\f\n{text}".encode("latin-1"),
    ],
)
def test_it_adds_each_instantiation_once_and_touches_nothing_else(project, save):
    file = project.path / "main.py"
    file.write_bytes(save(PROGRAM))
    file.chmod(0o750)
    for count in (3, 0):
        assert (
            project.run("--record", "main.py").stderr
            == f"tile-run: recorded {count} new signatures in main.py\n"
        )
        assert file.read_bytes() == save(PROGRAM.replace("\t@ct.kernel", LINES + "\t@ct.kernel"))
    assert file.stat().st_mode & 0o777 == 0o750


def test_a_comment_that_says_the_same_is_enough(project):
    text = PROGRAM.replace("\t@ct", "\t# tile-sig: TILE=4, x: float32[M, N], n: int32\n\t@ct")
    project.write("main.py", text, header="")
    assert "recorded 2 new" in project.run("--record", "main.py").stderr


@pytest.mark.parametrize(
    ("name", "ending", "words"),
    [
        ("site-packages/main.py", "", "installed package"),
        ("main.py", "open(__file__, 'w').write('edited = 1')", "changed during the run"),
    ],
)
def test_what_it_leaves_alone(project, name, ending, words):
    file = project.write(name, PROGRAM + ending, header="")
    assert words in project.run("--record", name).stderr
    assert "tile-sig" not in file.read_text("utf-8")
