"""What only a GPU has: streams, graphs, contexts, hardware faults and NVIDIA's tools."""

import re
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from support.programs import tile_run
from tile_runtime import session
from tile_runtime import tile as ct
from tile_runtime.gpu import mailbox

pytestmark = pytest.mark.usefixtures("gpu")


@ct.kernel
def increment(x, out):
    ct.store(out, ct.bid(0), ct.load(x, ct.bid(0), 1024) + 1)


@ct.kernel
def checked_increment(x):
    values = ct.load(x, ct.bid(0), 1024)
    ct.assert_(values < 3, "too large")
    ct.store(x, ct.bid(0), values + 1)


@ct.kernel
def increment_each(arrays):
    array = arrays[ct.bid(0)]
    ct.store(array, 0, ct.load(array, 0, 1024) + 1)


def zeros(*shape, dtype=torch.int32):
    return torch.zeros(shape, dtype=dtype, device="cuda")


def launch(blocks, kernel, *arguments):
    ct.launch(torch.cuda.current_stream(), (blocks,), kernel, arguments)


def test_a_launch_takes_its_turn_on_the_stream_and_does_not_wait():
    x, out = zeros(2, 1024)
    launch(1, increment, x, out)
    x.fill_(0)  # Loading a kernel waits for the device, so each has run once before.
    torch.cuda._sleep(1)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(1 << 30)
        x.fill_(5)
        launch(1, increment, x, out)
        assert not stream.query()
        assert out.eq(6).all()


def test_threads_that_have_no_context_launch_at_once():
    arrays = zeros(8, 1024)
    torch.cuda.synchronize()

    def work(x):
        for _ in range(3):
            ct.launch(0, (1,), checked_increment, (x,))
        with pytest.raises(ct.TileError, match="too large"):
            ct.launch(0, (1,), checked_increment, (x,))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, list(arrays)))
    assert arrays.eq(3).all()


def test_a_graph_replays_kernels_that_were_first_built_under_capture():
    x, y, z = zeros(3, 1024, dtype=torch.int16)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        launch(1, increment, x, y)
        launch(2, increment_each, [x, z])
    assert not x.any()
    for _ in range(3):
        graph.replay()
    assert [array.unique().tolist() for array in (x, y, z)] == [[3], [3], [3]]


@pytest.mark.parametrize("at_exit", [False, True])
def test_an_assert_in_a_graph_is_reported_later(capsys, at_exit):
    x, other = zeros(2, 1024)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        launch(1, checked_increment, x)
    for _ in range(3):
        graph.replay()
    launch(1, increment, other, other)
    graph.replay()
    if at_exit:
        assert not session.active.finish()
        assert "too large" in capsys.readouterr().err
    else:
        with pytest.raises(ct.TileError, match="too large") as caught:
            launch(1, increment, other, other)
        assert caught.value.diagnostics[0].stack[0].function == "checked_increment"
    launch(1, increment, other, other)
    assert other.eq(2).all()


@ct.kernel
def put(x, value):
    ct.store(x, 0, ct.full(1, value, x.dtype))


def test_launches_that_differ_only_in_a_scalar():
    x = zeros(1, dtype=torch.float32)
    for value in (1.5, 0.0, -0.0, 0.0, 2.5, 1.5):
        launch(1, put, x, value)
        assert repr(x.item()) == repr(value)


@ct.kernel
def shift(x, same):
    ct.store(same, 0, ct.arange(4096, dtype=ct.int32))
    ct.store(same, 0, ct.gather(x, 4095 - ct.arange(4096, dtype=ct.int32)))


def test_two_parameters_may_be_one_array():
    x = zeros(4096)
    launch(1, shift, x, x)
    assert x.tolist() == list(reversed(range(4096)))


@ct.kernel
def mark_the_end(x: ct.IndexedWithInt64, rows):
    ct.store(x, ct.num_tiles(x, 0, 1024) - 1, ct.ones(1024, ct.int8))
    ct.scatter(rows, (rows.shape[0] - 1, ct.arange(16, dtype=ct.int32)), ct.int8(2))


def test_arrays_of_more_than_2_to_the_31_elements():
    x, rows = zeros(2**31 + 1030, dtype=torch.int8), zeros(2**16 + 1, 2**15, dtype=torch.int8)
    launch(1, mark_the_end, x, rows)
    assert x[-8:].tolist() == [0, 0, *[1] * 6]
    assert rows[-1, :17].tolist() == [*[2] * 16, 0]


@ct.kernel
def chatter(x):
    ct.printf("%d\n", ct.load(x, 0, 2**8))


def test_printing_too_much_loses_only_the_rest(capsys, monkeypatch):
    monkeypatch.setattr(mailbox, "PRINT_CAPACITY", 2**20)
    monkeypatch.setattr(session, "active", session.Session(session.active.settings))
    fitting = 2**20 // (4 * 2**8 + 16)
    launch(fitting + 9, chatter, zeros(2**8))
    out, err = capsys.readouterr()
    assert (out.count("\n"), "the rest is lost" in err) == (fitting, True)


WILD_STORE = """
    import cuda.tile as ct
    import cupy

    def put(x, where):
        ct.scatter(x, where, 1.0, check_bounds=False)

    @ct.kernel
    def wild(x):
        put(x, ct.arange(32, dtype=ct.int32) + 2**30)

    ct.launch(0, (1,), wild, (cupy.zeros(32, "float32"),))
"""


@pytest.fixture
def wild_store(tmp_path):
    pytest.importorskip("cupy")
    (path := tmp_path / "mes données.py").write_text(textwrap.dedent(WILD_STORE).lstrip(), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("options", "rule", "line"), [([], "hardware-fault", 8), (["--sanitize"], "out-of-bounds", 5)]
)
def test_a_wild_store(wild_store, options, rule, line):
    run = tile_run("--device", "cuda", *options, wild_store)
    [diagnostic] = run.report["diagnostics"]
    assert (run.status, diagnostic["rule"], diagnostic["line"]) == (1, rule, line), run.stderr


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs the CUDA toolkit")
def test_compute_sanitizer_names_the_python_line(wild_store):
    command = [sys.executable, "-m", "tile_runtime", "--device", "cuda", "--debug-info", "full", wild_store]
    done = subprocess.run(
        ["compute-sanitizer", "--report-api-errors=no", *command],
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    first = "\n".join(done.stdout.splitlines()[:8])
    assert re.search(r"Invalid __global__ write.*\n.* at tile_wild.* in .*\.py:5\n", first), first
