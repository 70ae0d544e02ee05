import numpy as np
import pytest

from support.expressions import assert_same, check, dtype, kernel_from, random, small


def product(x, y, acc):
    return (x.astype(np.float64) @ y.astype(np.float64) + acc.astype(np.float64)).astype(acc.dtype)


def check_exact(device, cases, **inputs):
    check(device, cases, atol=1e-30, **inputs)  # The sign of a zero depends on the order of the sum.


@pytest.mark.parametrize(
    ("left", "right", "total"),
    [
        *[
            (name, name, "float32")
            for name in ("float16", "bfloat16", "float32", "float8_e4m3fn", "float8_e5m2")
        ],
        *[(name, name, "float16") for name in ("float16", "float8_e4m3fn")],
        ("float64", "float64", "float64"),
        *[(left, right, "int32") for left in ("int8", "uint8") for right in ("int8", "uint8")],
    ],
)
@pytest.mark.parametrize(("m", "n", "k"), [(4, 2, 8), (64, 32, 64)])
def test_each_dtype(device, left, right, total, m, n, k):
    make = random if total == "int32" else small
    x, y, acc = make(left, (2, m, k), 1), make(right, (2, k, n), 2), small(total, (2, m, n), 3)
    cases = {"ct.mma(x, y, acc)": product(x, y, acc)}
    if "float8" in left:
        cases["ct.mma(x, y, acc, use_fast_acc=True)"] = product(x, y, acc)
    check_exact(device, cases, x=x, y=y, acc=acc)


@pytest.mark.parametrize(
    ("m", "n", "k"),
    [(1, 1, 1), (1, 64, 32), (16, 8, 16), (32, 1, 128), (16, 256, 16), (128, 128, 64), (256, 256, 32)],
)
def test_each_size(device, m, n, k):
    x, y, acc = small("float16", (2, m, k), 1), small("float16", (2, n, k), 2), small("float32", (2, m, n), 3)
    whole = product(x, y.swapaxes(1, 2), acc)
    first = "ct.mma(x, y.transpose(), acc)"
    cases = {
        first: whole,
        f"ct.max({first}, 1)": whole.max(2),
        f"ct.mma(({first} % 4).astype(ct.float16), y, ct.zeros({(m, k)}, ct.float32))": product(
            whole % 4, y, np.float32(0)
        ),
    }
    check_exact(device, cases, x=x, y=y, acc=acc)


def test_float32_is_not_cut_to_tfloat32_unless_asked(device):
    x, y = random("float32", (2, 32, 16), 1), random("float32", (2, 16, 32), 2)
    zeros = np.zeros((2, 32, 32), np.float32)

    def cut(array):
        word = array.view(np.uint32)
        return ((word + 0xFFF + (word >> 13 & 1)) >> 13 << 13).view(np.float32)

    cases = {
        "x @ y": product(x, y, zeros),
        "ct.mma(x.astype(ct.tfloat32), y.astype(ct.tfloat32), ct.zeros((32, 32), ct.float32))": product(
            cut(x), cut(y), zeros
        ),
    }
    check(device, cases, atol=1e-4, x=x, y=y)


def test_batches_and_vectors(device):
    x, y, v = (
        small("float16", (2, 4, 16, 32), 1),
        small("float16", (2, 4, 32, 16), 2),
        small("float16", (2, 32), 3),
    )
    one = y[:, 0]
    cases = {
        "x @ y": x @ y,
        "ct.matmul(x, one)": x @ one[:, None],
        "ct.mma(x, one, ct.ones((4, 16, 16), ct.float32))": (x @ one[:, None]).astype("float32") + 1,
        "v @ one": (v[:, None] @ one)[:, 0],
        "x @ v": (x @ v[:, None, :, None])[..., 0],
        "v @ v": (v * v).sum(1),
    }
    check_exact(device, cases, x=x, y=y, v=v, one=one)


@pytest.mark.parametrize(
    ("name", "scale", "group"),
    [
        ("float8_e4m3fn", "float8_e8m0fnu", 32),
        ("float4_e2m1fn", "float8_e8m0fnu", 32),
        ("float4_e2m1fn", "float8_e4m3fn", 16),
    ],
)
def test_scaled(device, name, scale, group):
    x, y, acc = (
        small("float32", (2, 16, 64), 1),
        small("float32", (2, 64, 32), 2),
        small("float32", (2, 16, 32), 3),
    )
    xs, ys = (
        np.exp2(small("float32", shape, 4, -2, 3)) for shape in [(2, 16, 64 // group), (2, 64 // group, 32)]
    )
    expected = product(x * xs.repeat(group, 2), y * ys.repeat(group, 1), acc)
    cases = {f"ct.mma_scaled(x.astype(ct.{name}), xs, y.astype(ct.{name}), ys, acc)": expected}
    check_exact(device, cases, x=x, y=y, acc=acc, xs=xs.astype(dtype(scale)), ys=ys.astype(dtype(scale)))


MATMUL = """
@ct.kernel
def kernel(A, B, C, tm: ct.Constant[int], tn: ct.Constant[int], tk: ct.Constant[int]):
    i, j = ct.bid(0), ct.bid(1)
    acc = ct.zeros((tm, tn), ct.float32)
    for k in range(ct.num_tiles(A, 1, (tm, tk))):
        a = ct.load(A, (i, k), (tm, tk), padding_mode=PM.ZERO)
        b = ct.load(B, (k, j), (tk, tn), padding_mode=PM.ZERO)
        acc = ct.mma(a, b, acc)
    ct.store(C, (i, j), acc)
"""


@pytest.mark.parametrize(("m", "n", "k"), [(256, 256, 320), (200, 136, 72), (131, 77, 45), (5, 3, 0)])
@pytest.mark.parametrize(("tiles", "transposed"), [((128, 128, 64), False), ((64, 32, 32), True)])
def test_tiled_matmul(device, m, n, k, tiles, transposed):
    a = small("bfloat16", (m, k), 1)
    b = small("bfloat16", (n, k), 2).T if transposed else small("bfloat16", (k, n), 2)
    c = np.ones((m, n), np.float32)
    device.launch((-(-m // tiles[0]), -(-n // tiles[1])), kernel_from(MATMUL), a, b, c, *tiles)
    assert_same(c, product(a, b, np.float32(0)), atol=1e-30)


def test_an_integer_accumulator_saturates(cpu):
    x, limits = np.full((2, 16, 16), 100, np.int8), np.iinfo(np.int32)
    y, acc = x * np.int8([1, -1])[:, None, None], np.int32([limits.max - 5, limits.min + 5])[:, None, None]
    acc = np.broadcast_to(acc, x.shape)
    check(cpu, {"ct.mma(x, y, acc)": acc + np.int32([5, -5])[:, None, None]}, x=x, y=y, acc=acc)
