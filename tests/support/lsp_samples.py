"""Small projects for the server's tests."""

COPY = """\
import cuda.tile as ct


# tile-sig: X: float16[M, N], Y: float16[M, N], TILE=64
@ct.kernel
def copy(X, Y, TILE: ct.Constant[int]):
    row = ct.bid(0)
    x = ct.load(X, (row, 0), (4, TILE))
    ct.store(Y, (row, 0), x)
"""

CHECKS = """\
import cuda.tile as ct

LIMIT = 100


def require_small(index):
    ct.assert_(index < LIMIT, "index too large")


def checked(index):
    require_small(index)
    return index
"""

COUNT = """\
import cuda.tile as ct

from checks import checked


# tile-sig: Y: int32[N], TILE=64
# tile-run: grid=(cdiv(N, TILE),), N=128
@ct.kernel
def count(Y, TILE: ct.Constant[int]):
    index = ct.bid(0) * TILE + ct.arange(TILE, dtype=ct.int32)
    ct.store(Y, (ct.bid(0),), checked(index))
"""

OTHER = """

# tile-sig: Z: float32[N]
@ct.kernel
def clear(Z):
    ct.store(Z, (ct.bid(0),), ct.zeros((32,), ct.float32))
"""


def create_count(editor):
    """A kernel whose assert fails two helpers deep, in a file that is not open."""
    editor.save("checks.py", CHECKS)
    editor.create("count.py", COUNT)
