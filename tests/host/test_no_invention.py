"""Correct programs, each with a way to make an analysis believe in a launch that never happens."""

from support.hosts import check_program, programs

CORRECT = """
--- a placeholder that every real case replaces
def run(x, y, mode):
    tile = 0
    if mode == "small":
        tile = 64
    elif mode == "large":
        tile = 256
    LAUNCH(x, y, tile)
--- None before the cases
def run(mode):
    x, y, tile = gpu(64), gpu(64), None
    if mode == "small":
        tile = 64
    elif mode == "large":
        tile = 256
    ct.launch(stream, (1,), copy, (x, y, tile))
--- a table with no default
def run(kind):
    x, y = gpu(512), gpu(512)
    ct.launch(stream, (1,), copy, (x, y, {"a": 512, "b": 1024}.get(kind)))
--- a placeholder that a loop replaces
def run(x, y):
    tile = -1
    for size in (256, 128, 64):
        if x.shape[0] % size == 0:
            tile = size
            break
    LAUNCH(x, y, tile)
--- a sentinel default that a decorator replaces
@elsewhere.autotune(tile=[64, 128])
def run(x, y, tile=0):
    LAUNCH(x, y, tile)
--- a default that is rounded
def run(x, y, tile=100):
    tile = 1 << (tile - 1).bit_length()
    LAUNCH(x, y, tile)
--- a default that the function refuses
def run(x, y, tile=100):
    if tile & (tile - 1):
        raise ValueError("choose a tile")
    LAUNCH(x, y, tile)
--- two tests that are one
def run(large):
    x, y = gpu(512), gpu(512)
    tile = 48 if large else 64
    if large:
        tile += 16
    LAUNCH(x, y, tile)
--- two flags that callers keep equal
def run(wide_input, wide_output):
    x = gpu(512, dtype=torch.float32 if wide_input else torch.float16)
    y = gpu(512, dtype=torch.float32 if wide_output else torch.float16)
    LAUNCH(x, y, 64)
--- a guard that we cannot see into
def run(x, y, tile):
    if elsewhere.supports(tile):
        LAUNCH(x, y, tile)
def main():
    run(gpu(512), gpu(512), 48)
--- a list that is filtered out of sight
def run(x, y):
    for tile in (48, 64, 96, 128):
        if not elsewhere.fits(tile):
            continue
        LAUNCH(x, y, tile)
--- a list that is filtered by the built-in
def run(x, y):
    for tile in filter(lambda size: size & (size - 1) == 0, (48, 64)):
        LAUNCH(x, y, tile)
--- a list that loses an item
def run(x, y):
    tiles = [48, 64]
    tiles.remove(48)
    for tile in tiles:
        LAUNCH(x, y, tile)
--- a list that is sorted in place
def run(x, y):
    tiles = [96, 64]
    tiles.sort()
    LAUNCH(x, y, tiles[0])
--- a list that a callback changes
def run(x, y):
    tiles = [48]
    def choose(size):
        tiles[0] = size
    elsewhere.ask(choose)
    LAUNCH(x, y, tiles[0])
--- a variable that a callback sets
def run(x, y):
    tile = 48
    def choose(size):
        nonlocal tile
        tile = size
    elsewhere.ask(choose)
    LAUNCH(x, y, tile)
--- a list inside one that is handed away
def run(x, y):
    settings = {"tiles": [48]}
    tiles = settings["tiles"]
    elsewhere.load(settings)
    LAUNCH(x, y, tiles[0])
--- a bound method that is handed away
def run(x, y):
    tiles = []
    elsewhere.each(tiles.append)
    LAUNCH(x, y, tiles[0] if tiles else 48)
--- settings that are updated through their dictionary
def run(x, y, overrides):
    settings = SimpleNamespace(tile=48)
    settings.__dict__.update(overrides)
    LAUNCH(x, y, settings.tile)
--- settings that are updated through vars
def run(x, y, overrides):
    settings = SimpleNamespace(tile=48)
    vars(settings).update(overrides)
    LAUNCH(x, y, settings.tile)
--- an inherited method that we cannot see
class Op(elsewhere.Base):
    def __init__(self):
        self.tile = 48
        self.configure()
    def run(self, x, y):
        LAUNCH(x, y, self.tile)
--- a base class whose initialiser we cannot see
class Op(elsewhere.Base):
    def __init__(self):
        self.tile = 48
        super().__init__()
    def run(self, x, y):
        LAUNCH(x, y, self.tile)
--- an attribute that subclasses set
class Op:
    def __init__(self):
        self.tile = None
    def run(self, x, y):
        ct.launch(stream, (8,), copy, (x, y, self.tile))
--- a method that subclasses replace
class Op:
    def tile(self):
        '''The size of a tile.'''
    def run(self, x, y):
        ct.launch(stream, (8,), copy, (x, y, self.tile()))
--- a property with a setter that rounds
class Op:
    def __init__(self):
        self.tile = 48
    @property
    def tile(self):
        return self._tile
    @tile.setter
    def tile(self, size):
        self._tile = 1 << (size - 1).bit_length()
    def run(self, x, y):
        LAUNCH(x, y, self.tile)
def main():
    Op().run(gpu(512), gpu(512))
--- a frozen dataclass that corrects itself
@dataclasses.dataclass(frozen=True)
class Plan:
    tile: int
    def __post_init__(self):
        object.__setattr__(self, "tile", 64)
def run(x, y):
    LAUNCH(x, y, Plan(48).tile)
--- a module that is moved
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(512))
        self.register_buffer("scale", torch.zeros(512))
    def forward(self, y):
        w, s = self.weight, self.scale
        LAUNCH(w, y, 64)
        LAUNCH(s, y, 64)
def main():
    Net().cuda().half()(gpu(512, dtype=torch.float16))
--- a buffer that is assigned after it was registered
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("scale", None)
        self.scale = torch.zeros(512)
    def forward(self, y):
        s = self.scale
        LAUNCH(s, y, 64)
def main():
    Net().cuda()(gpu(512))
--- an array made by arithmetic that cancels
def run(x):
    y = x * 0
    LAUNCH(x, y, 64)
def other(x):
    y = x - x
    LAUNCH(x, y, 64)
--- a shape that is assigned
def run():
    x, y = cp.zeros((8, 64), cp.float32), cp.zeros(512, cp.float32)
    x.shape = (512,)
    LAUNCH(x, y, 64)
--- a tensor that is reshaped in place
def run():
    x, y = gpu(1, 512), gpu(512)
    x.squeeze_(0)
    LAUNCH(x, y, 64)
--- a result under out=
def run(a):
    x, y = gpu(2, 2), gpu(512)
    torch.add(a, a, out=x)
    LAUNCH(x, y, 64)
--- a product under autocast
def run():
    y = gpu(512, dtype=torch.float16)
    with torch.autocast("cuda"):
        x = (gpu(512, 4) @ gpu(4, 1)).view(512)
    LAUNCH(x, y, 64)
--- a default device
def run():
    with torch.device("cuda"):
        x, y = torch.zeros(512), torch.zeros(512)
    LAUNCH(x, y, 64)
--- a default device that is set
torch.set_default_device("cuda")
def run():
    x, y = torch.zeros(512), torch.zeros(512)
    LAUNCH(x, y, 64)
--- a device that depends on the machine
def run():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x, y = torch.zeros(512, device=device), torch.zeros(512).to(device)
    LAUNCH(x, y, 64)
--- a fallback for the CPU
def run(x, y):
    if x.device.type != "cuda":
        return y.copy_(x)
    LAUNCH(x, y, 64)
def other(x, y):
    if x.device == torch.device("cpu"):
        return y.copy_(x)
    LAUNCH(x, y, 64)
def third(x, y):
    if x.is_cpu or str(x.device) == "cpu":
        return y.copy_(x)
    LAUNCH(x, y, 64)
def main():
    for function in (run, other, third):
        function(torch.zeros(512), torch.zeros(512))
--- a fallback for NumPy
def run(x, y):
    if isinstance(x, np.ndarray):
        y[:] = x
    else:
        LAUNCH(x, y, 64)
def other(x, y):
    if type(x).__module__ == "cupy":
        LAUNCH(x, y, 64)
def main():
    run(np.zeros(512), np.zeros(512))
    other(np.zeros(512), np.zeros(512))
--- a fallback for other layouts and types
def run(x, y):
    if x.is_floating_point():
        LAUNCH(x, y, 64)
def other(x, y):
    if x.dtype.is_floating_point == y.dtype.is_floating_point:
        LAUNCH(x, y, 64)
def third(x, y):
    if str(x.dtype) == str(y.dtype):
        LAUNCH(x, y, 64)
def main():
    x, y = gpu(512, dtype=torch.int64), gpu(512, dtype=torch.int32)
    run(x, y)
    other(gpu(512), y)
    third(x, y)
--- a failure that a test expects
def run(x, y, tile):
    LAUNCH(x, y, tile)
def test_refused():
    with pytest.raises(ct.TileTypeError):
        run(gpu(512), gpu(512), 48)
    pytest.raises(ct.TileTypeError, run, gpu(512), gpu(512), 48)
    pytest.raises(ct.TileTypeError, lambda: run(gpu(512), gpu(512), 48))
class Refusals(unittest.TestCase):
    def test_refused(self):
        with self.assertRaisesRegex(ct.TileTypeError, "power"):
            run(gpu(512), gpu(512), 48)
        self.assertRaises(ct.TileTypeError, lambda: run(gpu(512), gpu(512), 48))
--- a launch in a function that is expected to fail
def test_refused():
    def attempt():
        x, y = gpu(512), gpu(512)
        LAUNCH(x, y, 48)
    with pytest.raises(ct.TileTypeError):
        attempt()
def bad():
    x, y = gpu(512), gpu(512)
    LAUNCH(x, y, 48)
def test_bad():
    with pytest.raises(ct.TileTypeError):
        bad()
--- a test that is marked to fail
@pytest.mark.xfail
def test_one():
    x, y = gpu(512), gpu(512)
    LAUNCH(x, y, 48)
@pytest.mark.skip(reason="not yet")
class TestLater:
    def test_one(self):
        x, y = gpu(512), gpu(512)
        LAUNCH(x, y, 48)
class Cases(unittest.TestCase):
    @unittest.expectedFailure
    def test_one(self):
        x, y = gpu(512), gpu(512)
        LAUNCH(x, y, 48)
--- a parameter that is marked to fail
@pytest.mark.parametrize("tile", [64, pytest.param(48, marks=pytest.mark.xfail)])
def test_copy(tile):
    x, y = gpu(512), gpu(512)
    LAUNCH(x, y, tile)
--- a parameter that says what to expect
@pytest.mark.parametrize("tile, outcome", [(64, contextlib.nullcontext()), (48, pytest.raises(Exception))])
def test_copy(tile, outcome):
    x, y = gpu(512), gpu(512)
    with outcome:
        LAUNCH(x, y, tile)
--- parameters that go together
@pytest.mark.parametrize("a, b", [(torch.float32, torch.float32), (torch.float16, torch.float16)])
def test_copy(a, b):
    x, y = gpu(512, dtype=a), gpu(512, dtype=b)
    LAUNCH(x, y, 64)
--- parameters that are skipped
@pytest.mark.parametrize("a", [torch.float32, torch.float16])
@pytest.mark.parametrize("b", [torch.float16, torch.float32])
def test_copy(a, b):
    if a != b:
        pytest.skip("no casts")
    x, y = gpu(512, dtype=a), gpu(512, dtype=b)
    LAUNCH(x, y, 64)
--- a parameter that goes to a fixture
@pytest.mark.parametrize("tile", [48], indirect=True)
def test_copy(tile):
    x, y = gpu(512), gpu(512)
    LAUNCH(x, y, tile)
--- a manager of one's own that swallows the failure
@contextlib.contextmanager
def shown():
    try:
        yield
    except ct.TileError as error:
        print(error)
def main():
    x, y = gpu(512), gpu(512)
    with shown():
        LAUNCH(x, y, 48)
--- a sweep that skips what fails
def sweep(x, y):
    for tile in (48, 64):
        try:
            LAUNCH(x, y, tile)
        except Exception:
            continue
--- a decorator that changes the arguments
def on_gpu(function):
    @functools.wraps(function)
    def wrapper(*arrays):
        return function(*[each.cuda() for each in arrays])
    return wrapper
@on_gpu
def run(x, y):
    LAUNCH(x, y, 64)
@elsewhere.on_gpu
def other(x, y):
    LAUNCH(x, y, 64)
def main():
    run(torch.zeros(512), torch.zeros(512))
    other(torch.zeros(512), torch.zeros(512))
--- a global that the command line sets
TILE = 48
def run(x, y):
    LAUNCH(x, y, TILE)
def main():
    global TILE
    TILE = int(sys.argv[1])
    run(gpu(512), gpu(512))
--- a global that the main block sets
TILE = 48
def run(x, y):
    LAUNCH(x, y, TILE)
if __name__ == "__main__":
    TILE = 64
    run(gpu(512), gpu(512))
--- a size that is halved until it fits
def run(x, y):
    tile = 96
    while not elsewhere.fits(tile):
        tile //= 2
    LAUNCH(x, y, tile)
--- the first turn launches nothing
def run(x, y, steps):
    state = SimpleNamespace(tile=48, ready=False)
    for step in range(steps):
        if step > 0:
            LAUNCH(x, y, state.tile)
        state.tile = 64
--- an assignment in a test within a loop
def run(x, y, reader):
    tile = 48
    for line in reader:
        if (tile := 64) > 0:
            pass
    LAUNCH(x, y, tile)
--- a block that is cleaned up
def run(x, y):
    state = SimpleNamespace(tile=48)
    def prepare():
        try:
            return 1
        finally:
            state.tile = 64
    prepare()
    LAUNCH(x, y, state.tile)
--- a dummy of another rank
@ct.kernel
def add(X, B, BIASED: ct.Constant[bool]):
    x = ct.load(X, (ct.bid(0), 0), (1, 64))
    if BIASED:
        x += ct.load(B, (0, 0), (1, 64))
    ct.store(X, (ct.bid(0), 0), x)
def run(x, bias=None):
    b = bias if bias is not None else gpu(1)
    ct.launch(stream, (x.shape[0],), add, (x, b, bias is not None))
def main(flag):
    run(gpu(8, 64), gpu(1, 64) if flag else None)
    run(gpu(8, 64))
--- kernels with arguments of their own
@ct.kernel
def clear(X):
    ct.store(X, (ct.bid(0),), ct.zeros((64,), X.dtype))
def run(x, y, clearing, alone):
    kernel = clear if clearing else copy
    args = (x,) if alone else (x, y, 64)
    ct.launch(stream, (8,), kernel, args)
--- an argument that only one kernel takes
@ct.kernel
def clear(X):
    ct.store(X, (ct.bid(0),), ct.zeros((64,), X.dtype))
def run(x, y, clearing):
    args = [x]
    if not clearing:
        args += [y, 64]
    ct.launch(stream, (8,), clear if clearing else copy, tuple(args))
--- a registry that is filled elsewhere
KERNELS = {"copy": copy}
def register(name, kernel):
    KERNELS[name] = kernel
def run(name, x):
    ct.launch(stream, (8,), KERNELS[name], (x,))
--- candidates that a static assert refuses
@ct.kernel
def wide(X, TILE: ct.Constant[int]):
    ct.static_assert(TILE >= 64)
    ct.store(X, (ct.bid(0),), ct.zeros((TILE,), X.dtype))
def run():
    x = gpu(512)
    result = ct.tune.exhaustive_search([32, 64], stream, lambda t: (512 // t,), wide, lambda t: (x, t))
    best = result.best.config
    ct.launch(stream, (512 // best,), wide, (x, best))
--- candidates that are filtered
def candidates():
    for tile in (48, 64, 96, 128):
        for occupancy in (1, 2):
            if tile % 3 or occupancy > 2:
                yield SimpleNamespace(tile=tile, occupancy=occupancy)
def run(x, y):
    ct.tune.exhaustive_search(list(candidates()), stream, lambda c: (8,), copy, lambda c: (x, y, c.tile))
--- the best of several
def run(x, y):
    tile = min((48, 64, 96), key=lambda size: elsewhere.cost(size))
    LAUNCH(x, y, tile)
--- a grid of a number that is whole
def run(x, y, blocks):
    ct.launch(stream, (int(blocks / 2),), copy, (x, y, 64))
    ct.launch(stream, (math.ceil(blocks / 2),), copy, (x, y, 64))
    ct.launch(stream, (round(blocks / 2),), copy, (x, y, 64))
    ct.launch(stream, (2 ** blocks,), copy, (x, y, 64))
--- a size that is a power of two by a helper that asserts
def is_power_of_two(n):
    return n > 0 and bin(n).count("1") == 1
def run(x, y, tile):
    if not is_power_of_two(tile):
        tile = 2 ** int(np.ceil(np.log2(tile)))
    LAUNCH(x, y, tile)
def main():
    run(gpu(512), gpu(512), 48)
--- an input that is padded first
def run(x):
    n = x.shape[0]
    tile = 1
    while tile < n:
        tile <<= 1
    if tile != n:
        x = torch.cat([x, x.new_zeros(tile - n)])
    ct.launch(stream, (1,), copy, (x, torch.empty_like(x), x.shape[0]))
def main():
    run(gpu(100))
--- a cast for one dtype only
def run(x):
    y = torch.empty_like(x)
    if x.dtype is torch.float32:
        y = y.half()
        x = x.half()
    LAUNCH(x, y, 64)
def main():
    for dtype in (torch.float16, torch.float32, torch.bfloat16):
        run(gpu(512, dtype=dtype))
--- a dtype by its name
def run(x, y):
    tile = 64 if x.dtype == "float32" else 48
    LAUNCH(x, y, tile)
def main():
    run(cp.zeros(512, cp.float32), cp.zeros(512, cp.float32))
--- NumPy's scalar makes no new dtype
def main():
    x = cp.ones(512, dtype=cp.float16) * 2.0
    y = cp.full(512, np.float16(1))
    LAUNCH(x, y, 64)
    x = cp.arange(512, dtype="f2")
    LAUNCH(x, y, 64)
--- NumPy's order of axes
def main():
    x = cp.zeros((512, 1, 1), cp.float32).transpose(1, 0, 2).squeeze((0, 2))
    y = cp.zeros((1, 512), cp.float32).transpose(1, 0)[:, 0]
    LAUNCH(x, y, 64)
    y = cp.zeros((512,), cp.float32).flatten("F").reshape(512, order="C").view()
    LAUNCH(x, y, 64)
    x = cp.zeros((1, 512), cp.float32).transpose(0, 1)[0]
    LAUNCH(x, y, 64)
--- pinned and managed memory
def main():
    x, y = torch.zeros(512).pin_memory(), torch.zeros(512, pin_memory=True)
    LAUNCH(x, y, 64)
--- arrays that are moved in a comprehension
def main():
    batch = {"x": torch.zeros(512), "y": torch.zeros(512)}
    for key in batch:
        batch[key] = batch[key].cuda()
    x, y = batch.values()
    LAUNCH(x, y, 64)
    x, y = map(torch.Tensor.cuda, (torch.zeros(512), torch.zeros(512)))
    LAUNCH(x, y, 64)
    x, y = (each.to("cuda:0", non_blocking=True) for each in (torch.zeros(512), torch.zeros(512)))
    LAUNCH(x, y, 64)
--- a device from the command line
def main(args):
    device = torch.device("cuda" if args.gpu else "cpu")
    x, y = torch.zeros(512, device=device), torch.zeros(512, device=device)
    LAUNCH(x, y, 64)
--- a function that serves both devices
def run(n, device="cpu"):
    x, y = torch.zeros(n, device=device), torch.zeros(n, device=device)
    LAUNCH(x, y, 64)
--- a workspace that grows
class Op:
    workspace = None
    def run(self, x):
        if self.workspace is None or len(self.workspace) < len(x):
            type(self).workspace = torch.empty_like(x)
        y = self.workspace
        LAUNCH(x, y, 64)
def main():
    Op().run(gpu(512))
--- a plan that is made on first use
class Op:
    def __init__(self):
        self.tile = 48
    @functools.cached_property
    def plan(self):
        self.tile = 64
    def run(self, x, y):
        self.plan
        LAUNCH(x, y, self.tile)
def main():
    Op().run(gpu(512), gpu(512))
--- a manager that changes a setting
class Settings:
    def __init__(self):
        self.tile = 48
    def __enter__(self):
        self.tile = 64
    def __exit__(self, *details):
        self.tile = 48
def run(x, y):
    device_settings = Settings()
    with device_settings:
        LAUNCH(x, y, device_settings.tile)
--- a dictionary that is merged in place
def run(x, y, extra):
    options = alias = {"tile": 48}
    alias |= {"tile": 64}
    LAUNCH(x, y, options["tile"])
--- a list that is cut and reversed
def run(x, y):
    tiles = [48, 64]
    del tiles[0]
    LAUNCH(x, y, tiles[0])
    tiles = [48, 64]
    tiles.reverse()
    LAUNCH(x, y, tiles[0])
    tiles = [48, 64]
    tiles[:] = [64]
    LAUNCH(x, y, tiles[0])
--- an iterator that has moved on
def run(x, y):
    tiles = iter((48, 64))
    next(tiles)
    for tile in tiles:
        LAUNCH(x, y, tile)
--- iterators that an earlier reader has used up
def tiles():
    yield 48
    yield 64
def run(x, y):
    rest = tiles()
    for skipped in rest:
        break
    for tile in rest:
        LAUNCH(x, y, tile)
def other(x, y):
    pairs = zip((48, 96), (1, 2))
    listed = list(pairs)
    for tile, _ in pairs:
        LAUNCH(x, y, tile)
--- a warm-up that is skipped by a flag of the module
DEBUG = False
def run(x, y):
    if DEBUG:
        LAUNCH(x, y, 48)
    LAUNCH(x, y, 64)
--- a test that leaves early
class Cases(unittest.TestCase):
    def check(self, tile):
        if tile % 3 == 0:
            self.skipTest("not supported")
        x, y = gpu(512), gpu(512)
        LAUNCH(x, y, tile)
    def test_all(self):
        self.check(48)
def stop(parser, tile=48):
    if tile % 3 == 0:
        parser.error("choose a tile")
    x, y = gpu(512), gpu(512)
    LAUNCH(x, y, tile)
--- two lists of one length
def run(x, y, wide):
    sources = [torch.float16, torch.float32]
    targets = [torch.float16, torch.float32]
    for at in range(len(sources)):
        x, y = gpu(512, dtype=sources[at]), gpu(512, dtype=targets[at])
        LAUNCH(x, y, 64)
    x, y = gpu(512, dtype=sources[wide]), gpu(512, dtype=targets[wide])
    LAUNCH(x, y, 64)
--- two settings that follow one test
def run(mode):
    x = gpu(512, dtype={"half": torch.float16, "full": torch.float32}[mode])
    y = gpu(512, dtype=torch.float16 if mode.startswith("h") else torch.float32)
    LAUNCH(x, y, 64)
--- an index that is computed from a size
def run(x, y):
    tile = (48, 64, 128)[1 + (x.shape[0] > 1000)]
    LAUNCH(x, y, tile)
--- a bound that an earlier test rules out
def run(x, y, n: int):
    if n < 1000:
        return
    tile = 48 if 2 * n < 100 else 64
    LAUNCH(x, y, tile)
def sizes_are_not_negative(x, y):
    tile = 64 if x.shape[0] >= 0 else 48
    LAUNCH(x, y, tile)
def asserted(x, y, n: int):
    assert n % 128 == 0
    tile = 64 if n % 64 == 0 else 48
    LAUNCH(x, y, tile)
--- options that may replace a default
def inner(x, y, tile=48):
    LAUNCH(x, y, tile)
def run(n, options, **placement):
    inner(torch.zeros(n, **placement), torch.zeros(n, **placement), **options)
--- a dummy that is cached
@functools.cache
def dummy():
    return torch.empty(0, device="cuda")
def run(x, y):
    LAUNCH(x, y, 64 if dummy() is dummy() else 48)
--- a dummy that a global is given
DUMMY = None
def dummy():
    global DUMMY
    DUMMY = torch.empty(0, device="cuda")
    return DUMMY
def run(x, y):
    LAUNCH(x, y, 64 if dummy() is DUMMY else 48)
--- arrays that may be one
def run(x, y):
    a = gpu(4)
    LAUNCH(x, y, 64 if torch.as_tensor(a) is a else 48)
    LAUNCH(x, y, 64 if elsewhere.choose(a) is a else 48)
    LAUNCH(x, y, 64 if a.t().contiguous() is not a.detach() else 48)
    LAUNCH(x, y, 48 if a.detach() is a else 64)
--- an array whose type changes in a long loop
def cast(n):
    x, y = gpu(512), gpu(512).half()
    for step in range(n):
        if step:
            LAUNCH(x, y, 64)
        x = x.half()
def leaving(n):
    x, y = gpu(512), gpu(512).half()
    for step in range(1000):
        if step == n:
            x = x.half()
            break
    LAUNCH(x, y, 64)
def afterwards(n):
    x, y = gpu(512), gpu(512).half()
    while n > 0:
        n -= 1
    else:
        x = x.half()
    LAUNCH(x, y, 64)
--- a size that the dtype rules out
def asserted(x, y):
    assert x.dtype in (torch.float16, torch.bfloat16)
    tile = 64 if x.element_size() == 2 else 48
    LAUNCH(x, y, tile)
def reverse(x, y):
    assert x.dtype.itemsize == 4
    tile = 48 if x.dtype == torch.float16 else 64
    LAUNCH(x, y, tile)
--- a method that reads a later value
TILE = 48
def run(x, y):
    tile = 48
    class Plan:
        def size(self):
            return tile
        def other(self):
            return TILE
    tile = TILE = 64
    LAUNCH(x, y, Plan().size())
    LAUNCH(x, y, Plan().other())
--- starred arguments around a known one
def run(before, after):
    ct.launch(stream, (8,), copy, (*before, 48, *after))
--- another function that is called launch
def run(x):
    elsewhere.launch(stream, 8, copy, [x])
"""


@programs(CORRECT)
def test_is_silent(title, program, tmp_path):
    found = check_program(tmp_path, program).diagnostics
    assert [each.message for each in found if each.severity != "info"] == []
