"""Host code that could cost without bound, or that is broken. The kernel is still checked."""

from support.hosts import check_program, programs

FLAGS = "".join(f"    n = n * 2 + 1 if flags[{at}] else n // 3 + {at}\n" for at in range(300))
CALLS = "".join(
    f"def f{at}(n):\n    return f{at + 1}(n) + f{at + 1}(n + 1) + f{at + 1}(2 * n)\n" for at in range(30)
)
HARD = f"""
--- many conditions
def run(x, y, n, flags):
{FLAGS}    LAUNCH(x, y, n)
--- calls that multiply
{CALLS}def run(x, y, n):
    tile = f0(n)
    LAUNCH(x, y, tile)
--- recursion
def run(x, y, n):
    if n > 1:
        run(x, y, n // 2)
    LAUNCH(x, y, n)
--- nested loops
def run(x, y):
    for a, b, c in itertools.product(range(8), range(8), range(1)):
        for d in range(8):
            for e in range(8):
                for f in range(8):
                    LAUNCH(x, y, 64)
--- values that double
def run(x, y):
    text, items, pair, n = "ab", [1, 2], (1, 2), 3
    for _ in [0] * 60:
        text, items, pair, n = text + text, items + items, (pair, pair), n * n
    elsewhere.use(pair)
    ct.launch(stream, (1,), copy, (x, y, elsewhere.tile(text, items, pair, n)))
--- a tuple that doubles, as an argument
def run(x, y):
    pair = (x, y)
    for _ in [0] * 60:
        pair = (pair, pair)
    ct.launch(stream, (1,), elsewhere.kernel, (pair, pair == pair))
--- a list that doubles, as an argument
def run(x, y):
    pair = [x, y]
    for _ in [0] * 60:
        pair = [pair, pair]
    ct.launch(stream, (1,), elsewhere.kernel, (pair, pair == list(pair)))
--- enormous constants
def run(x, y):
    sizes = list(range(10**12)) + [0] * 10**12 + [10**10**10, "a" * 10**12, 1 << 10**12]
    tile = elsewhere.tile(sizes)
    LAUNCH(x, y, tile)
--- containers that hold themselves
def run(x, y):
    items, table = [], {{}}
    items.append(items)
    table["self"] = table
    elsewhere.use(items == items, table, torch.tensor(items))
    other = []
    other.append(other)
    ct.launch(stream, (1,), elsewhere.kernel, (other, table))
--- operations that raise
def run(x, y, n):
    values = 1 // 0, gpu(4).shape[7], gpu(4).view(-1, 0), [][0], {{}}["a"], None + 1, range(1, 2, 0), max([])
    more = gpu(2, 2).permute(5), gpu(4)[::0], torch.zeros(), int("x"), len(5), gpu(4).size("a"), gpu(4)[1, 2]
    a, b = 5
    LAUNCH(x, y, 64)
--- a launch that is half typed
def run(x, y):
    ct.launch(stream, (8,), copy, (x, y, ...))
    ct.launch(*stream, **x)
"""


@programs(HARD)
def test_is_survived(title, program, tmp_path):
    result = check_program(tmp_path, program)
    assert [each.message for each in result.diagnostics if each.severity == "error"] == []
    assert [each.coverage != "none" for each in result.kernels] == [True]
