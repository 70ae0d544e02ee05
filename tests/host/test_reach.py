"""Each program passes the tile 48, or float32 for a float16 result, by another way. It must be found."""

from support.hosts import check_program, programs
from support.project import Project

FAULTY = """
--- a literal
def run(x, y):
    LAUNCH(x, y, 48)
--- a global
TILE = 3 * 16
def run(x, y):
    LAUNCH(x, y, TILE)
--- a default
def run(x, y, tile=48):
    LAUNCH(x, y, tile)
--- one arm of a condition
def run(x, y):
    tile = 64 if x.shape[0] > 1000 else 48
    LAUNCH(x, y, tile)
--- the last of three arms
def run(x, y):
    n = x.shape[0]
    if n < 100:
        tile = 16
    elif n < 1000:
        tile = 64
    else:
        tile = 384
    LAUNCH(x, y, tile)
--- one kind of GPU
def run(x, y):
    tile = 64 if torch.cuda.get_device_capability() >= (10, 0) else 48
    LAUNCH(x, y, tile)
--- a table by dtype
def run(x, y):
    tile = {torch.float32: 64, torch.float16: 96, torch.bfloat16: 128}[x.dtype]
    LAUNCH(x, y, tile)
--- a match statement
def run(x, y, mode):
    match mode:
        case "a":
            tile = 64
        case "b" | "c":
            tile = 48
        case _:
            raise ValueError(mode)
    LAUNCH(x, y, tile)
--- a size that an assert allows
def run(x, y):
    assert x.shape[0] in (64, 96, 128)
    ct.launch(stream, (1,), copy, (x, y, x.shape[0]))
--- a loop over sizes
def run(x, y):
    for tile in (16, 32, 64, 128, 256, 384, 512):
        LAUNCH(x, y, tile)
--- a size of the caller's array
def run(x):
    ct.launch(stream, (1,), copy, (x, torch.empty_like(x), x.numel()))
def main():
    run(gpu(100))
--- three callers up
def inner(x, y, *, tile):
    LAUNCH(x, y, tile)
def middle(x, y, **options):
    inner(x, y, **options)
def outer(*arrays, tile):
    middle(*arrays, tile=tile)
def main():
    outer(gpu(512), gpu(512), tile=48)
--- the second caller
def run(x, y):
    LAUNCH(x, y, 64)
def first():
    run(gpu(512), gpu(512))
def second():
    run(gpu(512), gpu(512, dtype=torch.float16))
--- a main block
if __name__ == "__main__":
    x = torch.randn(1024, device="cuda")
    y = torch.empty_like(x, dtype=torch.half)
    LAUNCH(x, y, 64)
--- a main block under a probe
def main():
    x, y = gpu(512), gpu(512).half()
    LAUNCH(x, y, 64)
if __name__ == "__main__":
    if elsewhere.has_gpu(0):
        main()
--- a main function that reads the command line
import argparse
def run(x, y):
    LAUNCH(x, y, 64)
def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--check", action="store_true")
    args = parser.parse_args()
    if args.check:
        run(gpu(args.size), gpu(args.size).half())
--- a main block that prints any failure
def main():
    x, y = gpu(512), gpu(512)
    LAUNCH(x, y, 48)
if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        print("stopped")
--- CuPy's default dtype
def main():
    x, y = cp.random.rand(512), cp.zeros(512, dtype=cp.float32)
    LAUNCH(x, y, 64)
--- CuPy's generator
def main():
    rng = cp.random.default_rng(0)
    x, y = rng.random(512), cp.zeros(512, dtype="float32")
    LAUNCH(x, y, 64)
--- NumPy, then CuPy
def main():
    x = cp.asarray(np.arange(512, dtype=np.float32))
    y = cp.zeros_like(x).astype(np.float16)
    LAUNCH(x, y, 64)
--- NumPy, then torch
def main():
    x = torch.from_numpy(np.random.randn(512)).cuda()
    y = gpu(512)
    LAUNCH(x, y, 64)
--- an operation that keeps the type
def main():
    x = torch.softmax(torch.abs(gpu(512) * 2 + 1).clamp(0, 1), dim=0)
    y = gpu(512, dtype=torch.float16)
    LAUNCH(x, y, 64)
--- a rank
def main():
    x, y = gpu(8, 64).t().contiguous(), gpu(512)
    LAUNCH(x, y, 64)
--- a rank that an assert gives
def run(x, y):
    assert x.ndim == 2
    LAUNCH(x, y, 64)
--- a device from a parameter
def run(n, device):
    x, y = torch.ones(n, 1).view(-1).to(device), torch.ones(n, device=device).half()
    LAUNCH(x, y, 64)
--- an autograd function
class Copy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, tile):
        ctx.tile = tile
        ctx.save_for_backward(x)
        return x.clone()
    @staticmethod
    def backward(ctx, dy):
        (x,) = ctx.saved_tensors
        LAUNCH(dy, x, ctx.tile)
def main():
    Copy.apply(gpu(512), 48)
--- a module
class Net(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.width = width
    def forward(self, x):
        y = torch.empty_like(x)
        LAUNCH(x, y, self.width)
def main():
    net = Net(48).cuda()
    net(gpu(512))
--- an attribute of a subclass
class Op:
    TILE = 64
    def run(self, x, y):
        LAUNCH(x, y, self.TILE)
class Odd(Op):
    TILE = 48
def main():
    Odd().run(gpu(512), gpu(512))
--- a dataclass
@dataclasses.dataclass
class Plan:
    rows: int = 16
    @property
    def tile(self):
        return self.rows * 3
def run(x, y):
    LAUNCH(x, y, Plan().tile)
--- a kernel with new hints, from a cache
CACHE = {}
def tuned(key):
    if key not in CACHE:
        CACHE[key] = copy.replace_hints(occupancy=2)
    return CACHE[key]
def run(x, y):
    ct.launch(stream, (8,), tuned(x.shape), (x, y, 48))
--- a kernel that is wrapped again
def run(x, y):
    ct.launch(stream, (8,), ct.kernel(copy._pyfunc, occupancy=2), (x, y, 48))
--- a factory
@functools.lru_cache
def make(tile):
    @ct.kernel
    def clear(X):
        ct.store(X, (ct.bid(0),), ct.zeros((tile,), X.dtype))
    return clear
def run(x):
    ct.launch(stream, (8,), make(48), (x,))
--- a wrapper of the launch
def launch_on_current(kernel, grid, *args):
    ct.launch(torch.cuda.current_stream(), grid, kernel, args)
def run(x, y):
    launch_on_current(copy, (8,), x, y, 48)
--- a partial launch
start = functools.partial(ct.launch, stream)
def run(x, y):
    start((8,), copy, (x, y, 48))
--- a launch under another name
from cuda.tile import launch as start
def run(x, y):
    start(stream, (8,), copy, (x, y, 48))
--- a lambda that is timed
def benchmark():
    x, y = gpu(512), gpu(512)
    elsewhere.do_bench(lambda: ct.launch(stream, (11,), copy, (x, y, 48)), warmup=5)
--- a function that is returned
def prepare(tile=48):
    def run(x, y):
        LAUNCH(x, y, tile)
    return run
--- a custom operator
@torch.library.custom_op("demo::copy", mutates_args=())
def run(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    LAUNCH(x, y, 48)
    return y
--- a function without gradients
@torch.no_grad()
def run(x, y, tile):
    with torch.cuda.device(x.device):
        LAUNCH(x, y, tile)
def main():
    run(gpu(512), gpu(512), 48)
--- an asynchronous function
async def run(x, y):
    await elsewhere.ready()
    LAUNCH(x, y, 48)
--- one candidate among many
def candidates():
    for tile in (16, 32, 64, 96, 128, 256):
        for occupancy in (1, 2, 4):
            for latency in (1, 2, 3):
                yield SimpleNamespace(tile=tile, occupancy=occupancy, latency=latency)
def run(x, y):
    if not os.environ.get("NO_TUNING"):
        ct.tune.exhaustive_search(list(candidates()), stream, lambda c: (8,), copy, lambda c: (x, y, c.tile))
--- a candidate by keyword
from cuda.tile.tune import exhaustive_search
SPACE = [dict(tile=tile) for tile in (64, 128, 192)]
def run(x, y):
    exhaustive_search(
        search_space=SPACE, stream=stream, grid_fn=lambda c: (8,), kernel=copy,
        args_fn=lambda c: (x, y, c["tile"])
    )
--- a candidate whose sizes differ
@ct.kernel
def square(X, TM: ct.Constant[int], TN: ct.Constant[int]):
    x = ct.load(X, (0, 0), (TM, TN))
    ct.store(X, (0, 0), x + ct.transpose(x))
def run(x):
    space = [(128, 128), (64, 64), (32, 32), (64, 32), (16, 16)]
    ct.tune.exhaustive_search(space, stream, lambda c: (1,), square, lambda c: (x, *c))
--- a parameter of a test
@pytest.mark.parametrize("n", [256, 512, 1000])
@pytest.mark.parametrize("tile", [32, 64, 128, 256, 48])
def test_copy(n, tile):
    x, y = gpu(n), gpu(n)
    LAUNCH(x, y, tile)
--- a dtype of a test
def run(x):
    y = gpu(512, dtype=torch.float16)
    LAUNCH(x, y, 64)
class TestCopy:
    @pytest.mark.parametrize(("n", "dtype"), [(512, torch.float16), pytest.param(8, torch.float, id="")])
    def test_copy(self, n, dtype):
        run(gpu(n, dtype=dtype))
--- a fixture's size is open, but the tile is not
def test_copy(arrays):
    x, y = arrays
    LAUNCH(x, y, 48)
--- a method of a test case
def run(x, y):
    LAUNCH(x, y, 64)
class Cases(unittest.TestCase):
    def test_same(self):
        run(gpu(512), gpu(512))
    def test_narrowing(self):
        self.assertTrue(torch.cuda.is_available())
        run(gpu(512), gpu(512).half())
--- an arm that no caller takes
def run(x, y, small):
    if small:
        LAUNCH(x, y, 48)
    else:
        LAUNCH(x, y, 64)
def main():
    run(gpu(512), gpu(512), False)
--- the last kernel of a table
@ct.kernel
def other(X, Y, TILE: ct.Constant[int]):
    pass
KERNELS = {**{name: other.replace_hints(occupancy=2) for name in "abcdefgh"}, "z": copy}
def run(x, y, name):
    ct.launch(stream, (8,), KERNELS[name], (x, y, 48))
--- a kernel in an attribute
class Op:
    def __init__(self, tile):
        self.kernel, self.tile = copy, tile
    def __call__(self, x, y):
        ct.launch(stream, (8,), self.kernel, (x, y, self.tile))
OP = Op(48)
def run(x, y):
    OP(x, y)
--- options that are passed on
def inner(x, y, tile, **options):
    LAUNCH(x, y, tile)
def run(x, y, **options):
    inner(x, y, tile=48, **options)
--- a named tuple
from typing import NamedTuple
class Plan(NamedTuple):
    tile: int
    occupancy: int = 1
PLANS = {"small": Plan(16), "large": Plan(tile=192)}
def run(x, y, size):
    tile, _ = PLANS[size]
    LAUNCH(x, y, tile)
--- a wrapper that times a call
def timed(function, *args):
    for _ in range(100):
        function(*args)
def run(x, y, tile):
    LAUNCH(x, y, tile)
def main():
    timed(run, gpu(512), gpu(512), 48)
--- a dummy that is not the array given
def run(x, y, offsets=None):
    dummy = x.new_empty(0)
    offsets = dummy if offsets is None else offsets
    LAUNCH(x, y, 64 if dummy is offsets else 48)
def main():
    run(gpu(512), gpu(512), gpu(0).int())
--- a dummy that is a global
DUMMY = torch.empty(0, device="cuda")
def run(x, y, offsets=DUMMY):
    LAUNCH(x, y, 48 if offsets is not DUMMY else 64)
def main():
    run(gpu(512), gpu(512), gpu(4).int())
--- an array that keeps its type through a long loop
def main():
    x, y = gpu(512), gpu(512).half()
    for _ in range(1000):
        LAUNCH(x, y, 64)
        x = torch.eye(512, device="cuda") @ x / x.norm()
--- candidates from keys and a product
def run(x, y):
    grid = {"tile": (16, 48), "occupancy": (1, 2)}
    keys, values = zip(*grid.items())
    space = [SimpleNamespace(**dict(zip(keys, each))) for each in itertools.product(*values)]
    ct.tune.exhaustive_search(space, stream, lambda c: (1,), copy, lambda c: (x, y, c.tile))
--- a product that repeats
def run(x, y):
    for rows, columns in itertools.product((3, 16), repeat=2):
        LAUNCH(x, y, dict([("tile", rows * columns)])["tile"])
--- an array of torch's for tests
from torch.testing import make_tensor
def main():
    x = make_tensor((512,), dtype=torch.float32, device="cuda", low=0)
    y = torch.testing.make_tensor(512, dtype=torch.float16, device="cuda")
    LAUNCH(x, y, 64)
--- the size of a dtype
def run(x, y):
    tile = 48 if x.dtype.itemsize == 2 else 64
    LAUNCH(x, y, tile)
--- the size of an element
def run(x, y):
    tile = 48 if x.element_size() == 2 else 64
    LAUNCH(x, y, tile)
--- the experimental tuner
try:
    import cuda.tile_experimental as experimental
except ImportError:
    experimental = None
def run(x, y):
    experimental.autotune_launch(stream, lambda c: (1,), copy, lambda c: (x, y, c), search_space=[16, 48])
--- the experimental tuner's last launch
from cuda.tile_experimental import autotune_launch
def run():
    x, y = gpu(64), gpu(64)
    timed, final = lambda c: (x, y, c), lambda c: (x, y.half(), c)
    autotune_launch(stream, lambda c: (1,), copy, timed, final, search_space=lambda: [64])
--- after a starred argument
def run(arrays):
    ct.launch(stream, (8,), copy, (*arrays, 48))
--- before a starred argument
def run(rest):
    arrays = (gpu(512), gpu(512).half(), *rest)
    ct.launch(stream, (8,), copy, tuple(arrays) + (64,))
--- classes of the launching function
import enum
def run(x, y):
    wide = 48
    class Size(enum.Enum):
        WIDE = wide
    @dataclasses.dataclass
    class Plan:
        size: Size = Size.WIDE
    LAUNCH(x, y, Plan().size.value)
--- a class of the kernel's factory
def run():
    @dataclasses.dataclass(frozen=True)
    class Box:
        tile: object
    @ct.kernel
    def boxed(X, Y):
        ct.store(Y, 0, Box(ct.load(X, 0, 16)).tile)
    ct.launch(stream, (1,), boxed, (gpu(16), gpu(16).half()))
--- a function that replaces None
entry = None
try:
    def inner(x, y, tile):
        LAUNCH(x, y, tile)
    entry = inner
except ImportError:
    pass
def main():
    entry(gpu(512), gpu(512), 48)
--- an array interface
class Buffer:
    def __init__(self, array):
        self.__cuda_array_interface__ = {"shape": array.shape, "typestr": array.dtype.str}
class Half:
    @property
    def __cuda_array_interface__(self):
        return {"shape": (512,), "typestr": "<f2"}
def main():
    ct.launch(stream, (8,), copy, (Buffer(np.zeros(512)), Half(), 64))
--- a fault beside an expected one
def run(x, y, tile):
    LAUNCH(x, y, tile)
def test_copy():
    with pytest.raises(ct.TileTypeError):
        run(gpu(512), gpu(512), 100)
    run(gpu(512), gpu(512), 48)
"""


@programs(FAULTY)
def test_is_an_error_that_names_its_launch(title, program, tmp_path):
    result = check_program(tmp_path, program)
    errors = [each for each in result.diagnostics if each.severity == "error"]
    assert errors
    lines = (tmp_path / "example.py").read_text().splitlines()
    for error in errors:
        assert error.kind == "TileTypeError"
        [site] = [each.span for each in error.related if "this launch" in each.message]
        assert any(word in lines[site.line - 1] for word in ("launch(", "search(", "start("))


def test_launch_and_caller_in_other_files(tmp_path):
    files = {
        "ops/__init__.py": "from .wrapper import run",
        "ops/kernels.py": """
            import cuda.tile as ct
            @ct.kernel
            def clear(X, TILE: ct.Constant[int]):
                ct.store(X, (ct.bid(0),), ct.zeros((TILE,), X.dtype))
            """,
        "ops/wrapper.py": """
            import cuda.tile as ct
            from . import kernels
            def run(x, tile):
                ct.launch(None, (ct.cdiv(x.shape[0], tile),), kernels.clear, (x, tile))
            """,
        "train.py": "import ops\ndef step(x):\n    ops.run(x, tile=48)\n",
    }
    project = Project(tmp_path, files)
    [error] = project.check("ops/kernels.py").diagnostics
    places = [(each.span.path, each.span.line) for each in error.related]
    assert places[-2:] == [(project.path("ops/wrapper.py"), 4), (project.path("train.py"), 3)]
    project.replace("train.py", "48", "64")
    assert project.check("ops/kernels.py").diagnostics == ()
