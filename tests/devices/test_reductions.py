import numpy as np
import pytest

from support.expressions import FLOATS, INTEGERS, check, random, small

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def backwards(scan, x, axis):
    return np.flip(scan(np.flip(x, axis), axis, x.dtype), axis)


@pytest.mark.parametrize("name", INTEGERS + FLOATS)
def test_each_dtype(device, name):
    x = random(name, (2, 4, 32)) if name in INTEGERS else small(name, (2, 4, 32), low=1)
    y = random(name, (2, 4, 32), 1)
    cases = {
        "ct.sum(x, 1)": x.sum(2, x.dtype),
        "ct.prod(x, 0)": x.prod(1, x.dtype),
        "ct.cumsum(x, 1)": x.cumsum(2, x.dtype),
        "ct.cumprod(x, 0, reverse=True)": backwards(np.cumprod, x, 1),
        "ct.max(y, 1)": y.max(2),
        "ct.min(y, 0)": y.min(1),
        "ct.argmax(y, 1)": y.argmax(2).astype("int32"),
        "ct.argmin(x, 0)": x.argmin(1).astype("int32"),
    }
    check(device, cases, x=x, y=y)


def test_booleans_count(device):
    x = random("bool", (2, 8, 16))
    check(device, {"ct.sum(x, 1)": x.sum(2, "int32"), "ct.cumsum(x, 0)": x.cumsum(1, "int32")}, x=x)


@pytest.mark.parametrize(
    "shape",
    [(1,), (2,), (32,), (256,), (8192,), (1, 1024), (1024, 1), (64, 64), (256, 4), (4, 8, 16), (256, 512)],
)
def test_each_axis(device, shape):
    x = small("float32", (2, *shape), low=1, high=60)
    everything = tuple(range(1, x.ndim))
    cases = {"ct.sum(x)": x.sum(everything), "ct.argmax(x)": x.reshape(2, -1).argmax(1).astype("int32")}
    for axis in range(len(shape)):
        cases[f"ct.sum(x, {axis})"] = x.sum(axis + 1)
        cases[f"x - ct.max(x, {axis}, keepdims=True)"] = x - x.max(axis + 1, keepdims=True)
        cases[f"ct.cumsum(x, {axis})"] = x.cumsum(axis + 1)
        cases[f"ct.cumsum(x, {axis}, reverse=True)"] = backwards(np.cumsum, x, axis + 1)
    if len(shape) == 3:
        cases["ct.min(x, (0, 2), keepdims=True)"] = x.min((1, 3), keepdims=True)
    check(device, cases, x=x)


def test_broadcast_elements_each_count(device):
    x = small("int32", (2, 8, 1))
    whole = x.repeat(64, 2)
    cases = {
        "ct.sum(ct.broadcast_to(x, (8, 64)), 1)": whole.sum(2, "int32"),
        "ct.cumsum(ct.broadcast_to(x, (8, 64)), 1)": whole.cumsum(2, "int32"),
        "ct.sum(ct.ones((16,), ct.int32))": np.full(2, 16, "int32"),
    }
    check(device, cases, x=x)


@pytest.mark.parametrize("name", FLOATS)
def test_nan_is_skipped_unless_asked_for(device, name):
    x = random(name, (2, 4, 64))
    x[:, 1, [5, 40]] = x[:, 2, 0] = np.nan
    wide = x.astype(np.float64)
    cases = {}
    for fn in ("min", "max"):
        cases[f"ct.{fn}(x, 1)"] = getattr(np, f"nan{fn}")(wide, 2).astype(x.dtype)
        cases[f"ct.{fn}(x, 1, propagate_nan=True)"] = getattr(np, fn)(wide, 2).astype(x.dtype)
        cases[f"ct.arg{fn}(x, 1)"] = getattr(np, f"nanarg{fn}")(wide, 2).astype("int32")
        cases[f"ct.arg{fn}(x, 1, propagate_nan=True)"] = getattr(np, f"arg{fn}")(wide, 2).astype("int32")
    check(device, cases, x=x)


def test_rounding_options(device):
    x = np.array([[1, 2.0**-30]], np.float32)
    tiny = np.full((1, 4), 1e-40, np.float32)
    above = np.nextafter(np.float32(1), np.float32(2))
    cases = {
        "ct.sum(x, 0, rounding_mode=RM.RP)": np.array([above]),
        "ct.sum(x, 0, rounding_mode=RM.RZ)": np.ones(1, "float32"),
        "ct.cumsum(-x, 0, rounding_mode=RM.RM)": -np.array([[1, above]], "float32"),
        "ct.sum(tiny, 0)": tiny.sum(1),
        "ct.sum(tiny, 0, flush_to_zero=True)": np.zeros(1, "float32"),
        "ct.max(tiny, 0, flush_to_zero=True)": np.zeros(1, "float32"),
    }
    check(device, cases, x=x, tiny=tiny)


MERGERS = """
def best(value, index, other, other_index):
    first = (value > other) | ((value == other) & (index < other_index))
    return ct.where(first, value, other), ct.where(first, index, other_index)

def compose(scale, shift, next_scale, next_shift):
    return scale * next_scale, shift * next_scale + next_shift
"""


@pytest.mark.parametrize("shape", [(1, 2), (4, 64), (64, 4), (2, 2048)])
def test_custom_functions(device, shape):
    x, y = small("int32", (3, *shape), 1, 1, 30), random("int32", (3, *shape), 2) | 1
    recurrence = x.copy()
    for step in range(1, shape[1]):
        recurrence[..., step] += recurrence[..., step - 1] * y[..., step]
    caps = 40 * (1 + np.arange(3, dtype="int32"))
    ramp = f"ct.arange({shape[1]}, dtype=ct.int32)"
    cases = {
        "ct.reduce(y, 0, lambda a, b: a ^ b, 0, keepdims=True)": np.bitwise_xor.reduce(y, 1, keepdims=True),
        f"ct.reduce((x.astype(ct.float16), {ramp}), 1, best, (-math.inf, 0))[1]": x.argmax(2).astype("int32"),
        "ct.reduce(x, 1, lambda a, b: min(a + b, 40 * block + 40), 0)": np.minimum(
            x.sum(2, "int32"), caps[:, None]
        ),
        "ct.scan(y, 0, lambda a, b: max(a, b), -2 ** 31)": np.maximum.accumulate(y, 1),
        "ct.scan(y, 1, lambda a, b: a + b, 0, reverse=True)": backwards(np.cumsum, y, 2),
        "ct.scan((y, x), 1, compose, (1, 0))[1]": recurrence,
    }
    check(device, cases, helpers=MERGERS, x=x, y=y)
