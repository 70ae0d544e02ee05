"""What people read after the mistakes that they really make with operations."""

import pytest

from support.marks import check_file, write_example

KERNEL = """
# tile-sig: X: float32[M, N], H: float16[N], I: int32[N]
@ct.kernel
def kernel(X, H, I, U, T: ct.Constant[int]):
    x, h, i = ct.load(X, (0, 0), (4, 8)), ct.load(H, 0, 8), ct.load(I, 0, 8)
    ct.print({})
"""


@pytest.mark.parametrize(
    ("call", "message", "help"),
    [
        ("h + h.astype(ct.bfloat16)", "float16 and bfloat16 have no common dtype", ".astype(ct.float32)"),
        ("i < i.astype(ct.uint8)", "one is signed", "the uint8 operand with `.astype(ct.int32)`"),
        ("x.astype(ct.float8_e5m2) * 2", "gets float8_e5m2 and int32", ".astype(ct.float32)"),
        ("x < 1 & x", "`&` takes integers and booleans, but gets int32 and float32", "bracket"),
        ("(i > 0) * (i < 4)", "two booleans", "`&`"),
        ("i ** 2", "`**` needs a float, but gets int32 and int32", "multiply"),
        ("i.astype(ct.uint8) + 300", "300 does not fit in uint8, which holds 0 to 255", None),
        ("ct.load(X, (ct.bid(0), 0), (T,))", "the index has 2 items, but the shape has 1", "`(1, T)`"),
        ("ct.load(H, ct.bid(0) / 2, 8)", "must be a signed integer, not float32", "`//`"),
        ("ct.load(H, ct.load(I, 0, 1), 8)", "must be a scalar, not int32[1]", "`.item()`"),
        ("ct.load(H, i, 8)", "must be a scalar, not int32[8]", "`ct.gather`"),
        ("ct.load(H, 0, 8, memory_order=ct.MemoryOrder.ACQUIRE)", "needs a scope", "MemoryScope.DEVICE"),
        ("ct.store(H, 0, h[None])", "shape (1, 8) is stored into an array of 1 axis", ".reshape((8,))"),
        ("ct.store(X, (0, 0), h)", "shape (8,) is stored into an array of 2 axes", ".reshape((1, 8))"),
        ("ct.gather(I, i, padding_value=0.0)", "the float 0.0, which does not convert to int32", "write `0`"),
        ("ct.gather(H, i, mask=i)", "`mask` must be boolean, not int32[8]", "x != 0"),
        ("ct.atomic_add(H, i, 1.0)", "float32, which does not convert to float16", "ct.float16(1.0)"),
        ("ct.atomic_max(H, i, h)", "not defined on float16", "int32, int64, uint32 or uint64"),
        ("ct.atomic_max(U, i, h)", "not defined on any dtype that takes float16", None),
        ("x.reshape((4, 4))", "(4, 8) has 32 elements, but (4, 4) has 16", None),
        ("ct.sum(x, 2)", "there is no axis 2: they run from 0 to 1", None),
        ("x @ x", "inner extents differ: 8 in (4, 8) and 4 in (4, 8)", "second tile would fit"),
        ("ct.bitcast(h, ct.int32)", "float16 has 16 bits and int32 has 32", ".astype"),
        ("ct.extract(h, 4, 4)", "has no part 4: they run from 0 to 1", "counts parts"),
        ("ct.zeros(4, 'float16')", "must be a numeric dtype", "`ct.float16`"),
        ("ct.zeros(4, float)", "must be a numeric dtype", "`ct.float32`"),
        ("x.astype(ct.float8_e8m0fnu)", "by RZ or RP", "rounding_mode=ct.RoundingMode.RZ"),
        ("ct.exp(X)", "not an array float32[M, N]", "ct.load"),
    ],
)
def test_one_error_with_the_numbers_and_a_way_out(call, message, help, tmp_path):
    diagnostics = check_file(write_example(tmp_path, KERNEL.format(call))).diagnostics
    [error] = [found for found in diagnostics if found.severity == "error"]
    assert message in error.message
    assert error.help is None if help is None else help in error.help
