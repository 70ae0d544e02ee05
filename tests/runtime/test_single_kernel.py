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
        (
            FILL.replace("    ct.store", "    ct.static_assert(TILE == 4096)\n    ct.store"),
            ["k.py::fill"],
            2,
            "no guess",
        ),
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
        "# tile-sig: A: float32[M, N], B: float32[N, K], C: float32[M, K], tm=64, tn=32, tk=16",
        "# tile-run: grid=(cdiv(K, 32) * cdiv(M, 64),), M=161, N=41, K=81",
    ]
    assert (found.blocks, found.missing) == ((9,), ())


def test_the_body_shows_indices_counts_and_rows_that_fit_a_tile():
    @ct.kernel
    def lookup(table, ids, out, count, gain, WIDTH: ct.Constant[int]):
        if ct.bid(0) < count:
            index = ct.load(ids, ct.bid(0), ())
            ct.store(out, (ct.bid(0), 0), ct.load(table, (index, 0), (1, WIDTH)) * gain)

    arguments = from_body(lookup).arguments
    assert [str(arguments[name]) for name in ("ids", "out")] == ["array int32[5]", "array float32[5, 64]"]
    assert (arguments["count"], arguments["gain"]) == (5, 0.5)


def test_a_padded_row_is_ragged_and_its_mask_gets_the_width():
    @ct.kernel
    def norm(x, out, n, eps, WIDTH: ct.Constant[int]):
        row = ct.load(x, (ct.bid(0), 0), (1, WIDTH), padding_mode=ct.PaddingMode.ZERO)
        row = ct.where(ct.arange(WIDTH, dtype=ct.int32) < n, row - ct.sum(row) / n, 0.0)
        ct.store(out, (ct.bid(0), 0), row * ct.rsqrt(ct.sum(row * row) + eps))

    assert from_body(norm).comments()[-1] == "# tile-run: grid=(M,), M=5, N=50, n=50, eps=1e-05"


def test_batch_and_head_share_a_grid_axis():
    @ct.kernel
    def scores(Q, K, Out, H: ct.Constant[int], TM: ct.Constant[int], D: ct.Constant[int]):
        batch, head = ct.bid(1) // H, ct.bid(1) % H
        q = ct.load(Q, (batch, head, ct.bid(0), 0), (1, 1, TM, D)).reshape((TM, D))
        k = ct.load(K, (batch, head, 0, 0), (1, 1, D, D)).reshape((D, D)).astype(ct.float16)
        product = ct.mma(q, k, ct.zeros((TM, D), ct.float32))
        ct.store(Out, (batch, head, ct.bid(0), 0), product.reshape((1, 1, TM, D)))

    found = from_body(scores)
    assert [str(found.arguments[name]) for name in ("Q", "Out", "H")] == [
        "array float16[5, 5, 161, 32]",
        "array float32[5, 5, 161, 32]",
        "5",
    ]
    assert (found.blocks, found.signature["Q"].shape[3]) == ((3, 25), 32)


def test_unchecked_accesses_get_whole_tiles_and_lists_their_rank():
    @ct.kernel
    def total(parts, out, TILE: ct.Constant[int]):
        lanes = ct.bid(0) * TILE + ct.arange(TILE, dtype=ct.int32)
        ct.scatter(out, lanes, ct.gather(parts[0], (0, lanes)), check_bounds=False)

    found = from_body(total)
    assert (str(found.arguments["out"]), len(found.arguments["parts"].item.shape)) == (
        "array float32[192]",
        2,
    )


def test_an_error_steers_the_guesses():
    @ct.kernel
    def halves(x, WHOLE: ct.Constant[int], HALF: ct.Constant[int], PARTS: ct.Constant[int]):
        ct.static_assert(PARTS == 2)
        ct.store(
            x,
            (ct.bid(0), 0),
            ct.arange(WHOLE, dtype=ct.int32).reshape((PARTS, HALF)) << ct.load(x, (0, 0), ()),
        )

    found = from_body(halves)
    assert (found.missing, found.signature["x"].dtype, found.signature["PARTS"]) == ((), ct.int32, 2)
