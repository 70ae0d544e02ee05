"""`tile-run file.py::kernel`."""

import re

import pytest

from tile_analyzer import trial
from tile_runtime import tile as ct
from tile_runtime.instantiation import read_function
from tile_runtime.live.values import Converter

FILL = """
@ct.kernel
def fill(x, out, value, TILE: ct.Constant[int]):
    ct.store(out, ct.bid(0), ct.load(x, ct.bid(0), TILE) * 0 + value)
"""
COMMENTS = """
# tile-sig: x: float32[N], out: float32[N], value: float32, TILE=16
# tile-sig: x: bfloat16[N], out: float64[N], value: int32, TILE=64
# tile-run: grid=(cdiv(N, TILE),), N=100, value=3"""


def test_from_comments(project, device):
    project.write("pkg/__init__.py", "", header="")
    project.write("pkg/other.py", "")
    project.write(
        "pkg/k.py", COMMENTS + FILL + "from . import other\nif __name__ == '__main__': raise SystemExit(9)"
    )
    status, stdout, _, report = project.run("pkg/k.py::fill", device=device.name)
    assert status == 0
    chosen, result, time = stdout.splitlines()
    assert (
        chosen == "fill, from its signature: grid=(7,), x: float32[100], out: float32[100], value=3, TILE=16"
    )
    assert result == "out: float32[100]: min 3, max 3, mean 3, std 0"
    assert re.match(r"time: \d+\.\d+ ms on ", time)
    assert report["launches"][0]["grid"] == [7, 1, 1]
    stdout = project.run(
        "pkg/k.py::fill", "--signature-index", "1", "--run", "grid=(1,), N=70, value=1", device=device.name
    ).stdout
    assert "out: float64[70]: min 0, max 1" in stdout
    assert "6 zero" in stdout


def test_from_a_launch_site(project):
    host = """
def host(x):
    import torch
    assert x.dtype == torch.float16
    x = x.view(-1)
    out = torch.empty(x.shape[0], dtype=torch.float64, device="cuda")
    ct.launch(torch.cuda.current_stream(), (ct.cdiv(x.shape[0], 256),), fill, (x, out, 2.0, 256))
"""
    project.write("k.py", FILL + host)
    chosen, result, _ = project.run("k.py::fill").stdout.splitlines()
    assert chosen.startswith("fill, from the launch at k.py:12: grid=(3,)")
    assert re.fullmatch(r"out: float64\[(\d+)\]: min 2, max 2, mean 2, std 0", result)


def test_inputs_are_seeded(project):
    project.write("k.py", FILL.replace(" * 0 ", " "))
    first, second = (project.run("k.py::fill").stdout.splitlines()[:2] for _ in range(2))
    assert first == second
    assert "from its body" in first[0]
    assert "zero" not in first[1]


def test_what_cannot_be_chosen_is_asked_for(project):
    project.write("k.py", "@ct.kernel\ndef odd(x):\n    ct.store(x, ct.bid(0) * ct.bid(0), 1.0)")
    status, _, stderr, _ = project.run("k.py::odd")
    assert status == 2
    assert stderr.splitlines()[1] == "# tile-sig: x: float32[M]"
    assert stderr.splitlines()[2].startswith("# tile-run: grid=(...,), M=")


@pytest.mark.parametrize(
    ("source", "arguments", "status", "words"),
    [
        (FILL, ["k.py::fil"], 2, "did you mean `fill`?"),
        (COMMENTS + FILL, ["--signature-index", "2", "k.py::fill"], 2, "has 2 signatures"),
        (FILL, ["--signature", "x: flaot32[4]", "k.py::fill"], 2, "`flaot32` is not a dtype"),
        ("# tile-sig: x: float32[" + FILL, ["k.py::fill"], 1, "error[bad-signature]"),
        (FILL.replace("ct.load", "ct.laod"), ["k.py::fill"], 1, "laod"),
        (COMMENTS.replace("N=100", "N=2000000000") + FILL, ["k.py::fill"], 2, "over the limit of 4 GiB"),
    ],
)
def test_refusals(project, source, arguments, status, words):
    project.write("k.py", source)
    run = project.run(*arguments)
    assert (run.status, words in run.stderr, "Traceback" in run.stderr) == (status, True, False)


def from_body(kernel):
    return trial.complete(read_function(kernel, Converter()), kernel._annotations, {})


def test_the_body_gives_a_matmul_its_sizes_and_grid():
    @ct.kernel
    def matmul(A, B, C, tm: ct.Constant[int], tn: ct.Constant[int], tk: ct.Constant[int]):
        columns = ct.cdiv(C.shape[1], tn)
        row, column = ct.bid(0) // columns, ct.bid(0) % columns
        total = ct.zeros((tm, tn), ct.float32)
        for step in range(ct.cdiv(A.shape[1], tk)):
            total = ct.mma(ct.load(A, (row, step), (tm, tk)), ct.load(B, (step, column), (tk, tn)), total)
        ct.store(C, (row, column), total)

    found = from_body(matmul)
    assert found.comments() == [
        "# tile-sig: A: float32[M, N], B: float32[N, K], C: float32[M, K], tm=32, tn=32, tk=32",
        "# tile-run: grid=(cdiv(K, 32) * cdiv(M, 32),), M=81, N=81, K=81",
    ]
    assert (found.blocks, found.missing) == ((9,), ())


def test_the_body_shows_indices_counts_and_rows_that_fit_a_tile():
    @ct.kernel
    def lookup(table, ids, out, count, gain, WIDTH: ct.Constant[int]):
        if ct.bid(0) < count:
            index = ct.load(ids, ct.bid(0), ())
            ct.store(out, (ct.bid(0), 0), ct.load(table, (index, 0), (1, WIDTH)) * gain)

    arguments = from_body(lookup).arguments
    assert [str(arguments[name]) for name in ("ids", "out")] == ["array int32[5]", "array float32[5, 32]"]
    assert (type(arguments["count"]), type(arguments["gain"])) == (int, float)
