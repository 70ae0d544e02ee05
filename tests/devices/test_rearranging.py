import itertools

import numpy as np
import pytest

from support.expressions import check, dtype, random, small

DTYPES = ["bool", "int8", "bfloat16", "float32", "int64", "float8_e4m3fn"]


def test_creation(device):
    n = small("int32", (3,))
    ramp = np.arange(64, dtype=np.int32)

    def each(tile):
        return np.stack([tile] * 3)

    cases = {
        "ct.arange(64, dtype=ct.int32)": each(ramp),
        "ct.arange(64, dtype=ct.float16)": each(ramp.astype("float16")),
        "ct.arange(256, dtype=ct.uint8)": each(np.arange(256).astype("uint8")),
        "ct.arange(64, dtype=ct.int64, start=5, step=-3)": each(5 - 3 * ramp.astype("int64")),
        "ct.arange(64, dtype=ct.int32, start=n, step=n)": n[:, None] * (1 + ramp),
        "ct.zeros((2, 4), ct.bfloat16)": np.zeros((3, 2, 4), dtype("bfloat16")),
        "ct.ones((8,), ct.bool_)": np.ones((3, 8), bool),
        "ct.full((4,), -math.inf, ct.float16)": np.full((3, 4), -np.inf, "float16"),
        "ct.full((4,), 0.1, ct.float64)": np.full((3, 4), float(np.float32(0.1))),
        "ct.full((4,), 0xFFFFFFFFFFFFFFFF, ct.uint64)": np.full((3, 4), 2**64 - 1, "uint64"),
        "ct.full((4,), -2 ** 63, ct.int64)": np.full((3, 4), -(2**63)),
        "ct.full((4, 2), n, ct.float32)": np.broadcast_to(n[:, None, None], (3, 4, 2)).astype("float32"),
        "ct.astile(((1, 2), (3, 4)), dtype=ct.int16)": each(np.array([[1, 2], [3, 4]], "int16")),
        "ct.astile((n, 2, n + 1, 4), dtype=ct.int32)": np.stack([n, n * 0 + 2, n + 1, n * 0 + 4], 1),
        "ct.assume_divisible_by(n * 4, 4) // 2": n * 2,
        "ct.full((1, 1), n, ct.int32).item()": n,
    }
    check(device, cases, n=n)


@pytest.mark.parametrize("name", DTYPES)
def test_moves_of_each_dtype(device, name):
    x, y, row = random(name, (3, 16, 32), 1), random(name, (3, 16, 32), 2), random(name, (3, 1, 32), 3)
    inserted = x.copy()
    inserted[:, 5:6] = row
    cases = {
        "x.transpose()": x.swapaxes(1, 2),
        "x.reshape((4, -1))": x.reshape(3, 4, 128),
        "x[:, None, :]": x[:, :, None],
        "ct.expand_dims(x, 0)": x[:, None],
        "ct.broadcast_to(row, (2, 8, 32))": np.broadcast_to(row[:, None], (3, 2, 8, 32)),
        "ct.cat((x, y), 0)": np.concatenate([x, y], 1),
        "ct.cat((x, y), -1)": np.concatenate([x, y], 2),
        "ct.extract(x, (1, 2), (8, 4))": x[:, 8:, 8:12],
        "x.extract((block, 3 - block), (4, 8))": np.stack(
            [x[b, 4 * b :, 24 - 8 * b :][:4, :8] for b in range(3)]
        ),
        "ct.extract(x, (3, block), (1, 1)).item()": x[np.arange(3), 3, np.arange(3)],
        "ct.insert(x, (5, 0), row)": inserted,
    }
    check(device, cases, x=x, y=y, row=row)


@pytest.mark.parametrize("shape", [(2, 2, 2), (1, 64, 4), (8, 4, 32), (32, 32, 8), (64, 32, 64)])
def test_every_permutation(device, shape):
    x = random("float16", (2, *shape))
    orders = itertools.permutations(range(3))
    check(device, {f"ct.permute(x, {axes})": x.transpose(0, *(a + 1 for a in axes)) for axes in orders}, x=x)


@pytest.mark.parametrize(("rows", "columns"), [(2, 2), (4, 256), (128, 2), (64, 64), (512, 256)])
def test_chains_that_change_layout(device, rows, columns):
    x, column, row = (
        small("int32", (2, *shape), 1, 0, 999) for shape in [(rows, columns), (rows, 1), (columns,)]
    )
    inserted = x.copy()
    for block in range(2):
        inserted[block, :, block * columns // 2 :][:, : columns // 2] = column[block]
    half = (rows, columns // 2)
    cases = {
        "x + column * row": x + column * row[:, None],
        "x.transpose() - row[:, None]": x.swapaxes(1, 2) - row[:, :, None],
        f"x + x.transpose().reshape({(rows, columns)})": x + x.swapaxes(1, 2).reshape(x.shape),
        f"ct.broadcast_to(column, {(rows, columns)}).reshape((-1,))": column.repeat(columns, 2).reshape(
            2, -1
        ),
        f"ct.cat((ct.extract(x, (0, 1), {half}), ct.extract(x, (0, 0), {half})), 1)": np.roll(
            x, columns // 2, 2
        ),
        f"ct.insert(x, (0, block), ct.broadcast_to(column, {half}))": inserted,
    }
    check(device, cases, x=x, column=column, row=row)
