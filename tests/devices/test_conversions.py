import ml_dtypes
import numpy as np
import pytest

from support.expressions import BYTE_FLOATS, FLOATS, INTEGERS, check, dtype, random, small

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
SHAPE = (2, 256)


def finite_values(name):
    """Every finite value of a narrow float dtype, in order."""
    held = dtype(name)
    values = (
        np.arange(2 ** ml_dtypes.finfo(held).bits).astype(f"u{held.itemsize}").view(held).astype(np.float64)
    )
    return np.unique(values[np.isfinite(values)])


def hard_inputs(name):
    """Values of the dtype, the ties between them, and the float32 numbers on either side of both."""
    values = finite_values(name)
    points = np.concatenate([values, (values[1:] + values[:-1]) / 2]).astype(np.float32)
    points = np.concatenate([points, np.nextafter(points, np.inf), np.nextafter(points, -np.inf)])
    return np.resize(np.random.default_rng(0).permutation(points), (4, 1024))


@pytest.mark.parametrize("source", ["bool", *INTEGERS])
def test_from_integers(device, source):
    x = random(source, SHAPE)
    x[0] = small(source, SHAPE[1], low=-100, high=100)
    cases = {f"x.astype(ct.{name})": x.astype(name) for name in [*INTEGERS, "float16", "float32", "float64"]}
    cases["x.astype(ct.bfloat16)"] = x.astype(ml_dtypes.bfloat16)
    check(device, {**cases, "x.astype(ct.bool_)": x != 0}, x=x)


@pytest.mark.parametrize("source", FLOATS)
def test_from_floats(device, source):
    x = (random("float64", SHAPE) * 12).astype(dtype(source))
    y = x.copy()
    y[0, :7] = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-7, 7e4]
    a = x.astype(np.float64)
    cases = {f"x.astype(ct.{name})": a.astype(name) for name in INTEGERS if name[0] == "i"}
    cases |= {f"abs(x).astype(ct.{name})": abs(a).astype(name) for name in INTEGERS if name[0] == "u"}
    cases |= {f"y.astype(ct.{name})": y.astype(np.float64).astype(dtype(name)) for name in FLOATS}
    check(device, {**cases, "y.astype(ct.bool_)": y != 0}, x=x, y=y)


def test_no_conversion_rounds_twice(device):
    x = np.array([[1 + 2.0**-8 + 2.0**-40, 1 + 2.0**-11 + 2.0**-40]])
    i = np.array([[2**60 + 2**52 + 1, -(2**60 + 2**36 + 1)]])
    cases = {
        "x.astype(ct.bfloat16)": np.array([[1 + 2.0**-7, 1]], ml_dtypes.bfloat16),
        "x.astype(ct.float16)": np.array([[1 + 2.0**-8, 1 + 2.0**-10]], np.float16),
        "i.astype(ct.bfloat16)": np.array([[2.0**60 + 2**53, -(2.0**60)]], ml_dtypes.bfloat16),
        "i.astype(ct.float32)": np.array([[2.0**60 + 2**52, -(2.0**60 + 2**37)]], np.float32),
    }
    check(device, cases, x=x, i=i)


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2", "float4_e2m1fn", "float8_e5m3fnu"])
def test_narrow_floats_round_to_even_and_saturate(device, name):
    if not hasattr(ml_dtypes, name):
        pytest.skip(f"this ml_dtypes has no {name} to compare with")
    x, largest = hard_inputs(name), finite_values(name)[-1]
    x[0, :3] = [largest * 1.3, 1e30, np.inf]
    x = (
        np.abs(x)
        if name.endswith("fnu")
        else x * np.where(np.arange(4) % 2, -1, 1)[:, None].astype("float32")
    )
    if name != "float4_e2m1fn":
        x[0, 3] = np.nan
    h = x.astype(np.float16)

    def narrowed(array):
        return np.clip(array.astype(np.float32), -largest, largest).astype(dtype(name)).astype(np.float32)

    cases = {
        f"x.astype(ct.{name}).astype(ct.float32)": narrowed(x),
        f"h.astype(ct.{name}).astype(ct.float32)": narrowed(h),
        f"x.astype(ct.float64).astype(ct.{name}).astype(ct.bfloat16)": narrowed(x).astype(ml_dtypes.bfloat16),
        f"ct.full((1024,), 1.5, ct.{name}).astype(ct.float32)": np.full_like(x, 1.5),
    }
    check(device, cases, x=x, h=h)


@pytest.mark.parametrize("name", BYTE_FLOATS)
def test_every_code_of_a_byte_float(device, name):
    codes = np.arange(256, dtype=np.uint8)[None]
    x = codes.view(dtype(name))
    cases = {f"x.astype(ct.{wide})": x.astype(np.float32).astype(dtype(wide)) for wide in FLOATS}
    check(device, {**cases, "ct.bitcast(x, ct.uint8)": codes, "x": x}, x=x)


def test_scales_round_down_or_up(device):
    x = np.exp2(random("float32", SHAPE) * 10)
    x[0, :3] = [1, 0.5, 2.0**100]
    down, up = np.exp2(np.floor(np.log2(x.astype(float)))), np.exp2(np.ceil(np.log2(x.astype(float))))
    cases = {"RZ": down.astype(dtype("float8_e8m0fnu")), "RP": up.astype(dtype("float8_e8m0fnu"))}
    check(device, {f"x.astype(ct.float8_e8m0fnu, rounding_mode=RM.{m})": r for m, r in cases.items()}, x=x)


def test_tfloat32_keeps_ten_bits(device):
    x = random("float32", SHAPE)
    word = x.view(np.uint32)
    word[0] = word[0] & ~np.uint32(0x1FFF) | 0x1000
    increments = {"RN": 0xFFF + (word >> 13 & 1), "RA": 0x1000, "RZ": 0}
    cases = {
        f"x.astype(ct.tfloat32, rounding_mode=RM.{mode}).astype(ct.float32)": ((word + up) >> 13 << 13).view(
            "float32"
        )
        for mode, up in increments.items()
    }
    check(device, {**cases, "x.astype(ct.tfloat32).astype(ct.float32)": next(iter(cases.values()))}, x=x)


@pytest.mark.parametrize(
    ("source", "target", "modes"),
    [
        ("float64", "float32", "RZ RM RP"),
        ("float32", "float16", "RZ"),
        ("float32", "bfloat16", "RZ"),
        ("float64", "float16", "RZ"),
        ("bfloat16", "float16", "RZ RM RP"),
        ("float16", "bfloat16", "RZ"),
    ],
)
def test_directed_conversion(device, source, target, modes):
    x = (random("float64", SHAPE) * np.exp2(small("float64", SHAPE, 1, -20, 20))).astype(dtype(source))
    exact = x.astype(np.float64)
    nearest = exact.astype(dtype(target))
    below = np.where(
        nearest.astype(float) > exact, np.nextafter(nearest, nearest.dtype.type(-np.inf)), nearest
    )
    above = np.where(
        nearest.astype(float) < exact, np.nextafter(nearest, nearest.dtype.type(np.inf)), nearest
    )
    results = {"RM": below, "RP": above, "RZ": np.where(exact < 0, above, below)}
    check(device, {f"x.astype(ct.{target}, rounding_mode=RM.{m})": results[m] for m in modes.split()}, x=x)


@pytest.mark.parametrize(
    "names", [["int8", *BYTE_FLOATS], ["int16", *FLOATS[:2]], ["int32", "float32"], ["int64", "float64"]]
)
def test_bitcasts_and_bytes_keep_every_bit(device, names):
    x = random(f"u{names[0]}", SHAPE)
    raw = x.view(np.uint8)
    cases = {"ct.pack_to_bytes(x.reshape((16, 16)))": raw}
    for name in names:
        cases[f"ct.bitcast(x, ct.{name})"] = x.view(dtype(name))
        cases[f"ct.bitcast(ct.bitcast(x, ct.{name}).reshape((16, 16)).transpose(), x.dtype)"] = x.reshape(
            2, 16, 16
        ).swapaxes(1, 2)
        cases[f"ct.unpack_from_bytes(raw, ct.{name})"] = x.view(dtype(name))
    check(device, cases, x=x, raw=raw)


def test_nibbles_pack_low_first(device):
    raw = np.arange(256, dtype=np.uint8)[None]
    x = np.stack([raw & 15, raw >> 4], -1).reshape(1, -1).view(ml_dtypes.float4_e2m1fn).astype(np.float32)
    cases = {
        "ct.unpack_from_bytes(raw, ct.float4_e2m1fn).astype(ct.float32)": x,
        "ct.pack_to_bytes(x.astype(ct.float4_e2m1fn))": raw,
    }
    check(device, cases, raw=raw, x=x)
