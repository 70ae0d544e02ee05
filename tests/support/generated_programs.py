"""Seeded, valid, whole kernels, and a plain NumPy model that runs their text one block at a time.

Tiles are int32, which wraps alike everywhere, and floats hold only small whole numbers. So every result is
exact, in whatever order a device computes it.
"""

import math
import random
import types

import numpy as np

_SIZES = [1, 2, 4, 8, 16, 16, 32, 32, 64, 128]


class Generator:
    """`text` defines `kernel(A, B, Out, n)`: int32 matrices A and B, int32[blocks, 4, *] Out, a small n."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.m, self.n, self.k = (self.rng.choice(_SIZES) for _ in range(3))
        self.shapes = [(self.m, self.n), (self.m, self.k), (self.k, self.n), (self.m, 1)]
        self.out_shape = (4, max(self.m, self.k), max(self.n, self.k))
        self.helpers, self.lines, self.counters, self.fresh = [], [], [], 0
        self.tiles, self.scalars = {}, ["b", "n"]
        self.lines += ["def kernel(A, B, Out, n):", "    b = ct.bid(0)", "    s = b * 7 + n", "    u = n + 1"]
        self.scalars += ["s", "u"]
        for number, shape in enumerate(self.shapes):
            self.lines.append(f"    t{number} = {self.load(shape)}")
            self.tiles[f"t{number}"] = shape
        for _ in range(self.rng.randint(3, 6)):
            self.statement(1, in_loop=False)
        for number, shape in enumerate(self.shapes):
            self.lines.append(
                f"    ct.store(Out, (b, {number}, 0, 0), ct.reshape(t{number} + s - u, {(1, 1, *shape)}))"
            )
        self.text = "\n".join([*self.helpers, "@ct.kernel", *self.lines, ""])

    def pick(self, *choices):
        return self.rng.choice(choices)

    def scalar(self, depth=2):
        """Always a run-time value, and far from overflowing."""
        if depth == 0 or self.rng.random() < 0.3:
            return self.pick(*self.scalars, *self.counters)
        left, constant = self.scalar(depth - 1), self.rng.randint(2, 9)
        if self.tiles and self.rng.random() < 0.15:
            return f"(ct.{self.pick('sum', 'max', 'min')}({self.pick(*self.tiles)}) % {constant + 8})"
        return self.pick(
            f"({left} {self.pick('+', '-')} {self.scalar(depth - 1)})",
            f"({left} {self.pick('*', '//', '%', '-')} {constant})",
            f"{self.pick('min', 'max')}({left}, {self.scalar(depth - 1)})",
        )

    def condition(self):
        test = f"{self.scalar()} % {self.rng.randint(2, 4)} {self.pick('==', '!=', '>')} 0"
        if self.rng.random() < 0.3:
            return f"{test} {self.pick('and', 'or')} {self.scalar(1)} < {self.scalar(1)}"
        return test

    def load(self, shape):
        array, row, column = self.pick("A", "B"), self.scalar(1), self.scalar(1)
        if self.rng.random() < 0.3:
            rows = f"ct.arange({shape[0]}, dtype=ct.int32)[:, None] * {self.pick(1, 2)} + {row}"
            columns = f"ct.arange({shape[1]}, dtype=ct.int32)[None, :] - {column}"
            return f"ct.gather({array}, ({rows}, {columns}), padding_value=3)"
        order = self.pick((0, 1), (0, 1), (1, 0))
        counts = [f"ct.cdiv({array}.shape[{axis}], {size})" for axis, size in zip(order, shape, strict=True)]
        index = f"({row} % {counts[0]}, {column} % {counts[1]})"
        return f"ct.load({array}, {index}, {shape}, order={order}, padding_mode=PM.ZERO)"

    def tile(self, shape, depth=3):
        alike = [name for name, own in self.tiles.items() if own == shape]
        if depth == 0 or self.rng.random() < 0.1:
            return self.pick(*alike) if alike and self.rng.random() < 0.85 else self.load(shape)
        forms = [self.arithmetic] * 3 + [self.chosen, self.rearranged, self.merged, self.product, self.call]
        return self.pick(*forms)(shape, lambda other=shape: self.tile(other, depth - 1))

    def arithmetic(self, shape, inner):
        form = self.rng.randrange(5)
        if form == 0:
            return f"({inner()} {self.pick('//', '%', '>>', '<<', '*')} {self.rng.randint(1, 7)})"
        if form == 1:
            return f"({inner()} {self.pick('+', '-', '*')} {self.scalar()})"
        if form == 2:
            floats = f"ct.astype({inner()} % 16, ct.{self.pick('float16', 'float32', 'float64')})"
            return f"ct.astype({floats} * 2.5 - 3.0, ct.int32)"
        other = inner(self.pick(shape, shape, (shape[0], 1), (1, shape[1])))
        if form == 3:
            return f"ct.{self.pick('minimum', 'maximum')}({other}, {inner()})"
        return f"({inner()} {self.pick('+', '-', '*', '^', '|')} {other})"

    def chosen(self, shape, inner):
        if self.rng.random() < 0.3:
            return f"({inner()} if {self.condition()} else {inner()})"
        return f"ct.where({inner(self.pick(shape, (shape[0], 1)))} % 3 == 1, {inner()}, {inner()})"

    def rearranged(self, shape, inner):
        rows, columns = shape
        form = self.rng.randrange(6)
        if form == 0 and columns > 1:
            return f"ct.reshape({inner((rows * 2, columns // 2))}, {shape})"
        if form == 1 and rows > 1:
            return f"ct.cat(({inner((rows // 2, columns))}, {inner((rows // 2, columns))}), 0)"
        if form == 2 and rows * columns <= 2048:
            return f"ct.extract({inner((rows, columns * 2))}, (0, {self.scalar(1)} % 2), {shape})"
        if form == 3 and rows > 1:
            axes = tuple(self.rng.sample(range(3), 3))
            return (
                f"ct.reshape(ct.permute(ct.reshape({inner()}, {(2, rows // 2, columns)}), {axes}), {shape})"
            )
        if form == 4:
            return f"ct.broadcast_to({inner(self.pick((rows, 1), (1, columns)))}, {shape})"
        return f"ct.permute({inner((columns, rows))}, (1, 0))"

    def merged(self, shape, inner):
        axis = self.rng.randrange(2)
        if self.rng.random() < 0.3:
            return f"ct.cumsum({inner()}, {axis}, reverse={self.pick(False, True)})"
        source = list(shape)
        source[axis] = self.pick(self.m, self.n, self.k)
        reduced = (
            f"ct.{self.pick('sum', 'max', 'min', 'argmax')}({inner(tuple(source))}, {axis}, keepdims=True)"
        )
        return f"({inner()} + {reduced})"

    def product(self, shape, inner):
        factor, total = self.pick(
            ("float16", "float32"), ("float16", "float32"), ("float32",) * 2, ("int8", "int32")
        )
        left, right = (
            f"ct.astype({inner(side)} % 5 - 2, ct.{factor})"
            for side in ((shape[0], self.k), (self.k, shape[1]))
        )
        return f"ct.astype(ct.mma({left}, {right}, ct.astype({inner()} % 100, ct.{total})), ct.int32)"

    def call(self, shape, inner):
        self.fresh += 1
        name, outer = f"helper{self.fresh}", (self.tiles, self.scalars, self.counters)
        self.tiles, self.scalars, self.counters = {"x": shape}, ["c"], []
        lines = [f"def {name}(A, B, x, c):"]
        if self.rng.random() < 0.6:
            lines += [f"    if {self.condition()}:", f"        return {self.tile(shape, 1)}"]
        lines.append(f"    return {self.tile(shape, 1)}")
        self.helpers += lines
        self.tiles, self.scalars, self.counters = outer
        return f"{name}(A, B, {inner()}, {self.scalar(1)})"

    def block(self, depth, in_loop):
        for _ in range(self.rng.randint(1, 2)):
            self.statement(depth, in_loop)

    def statement(self, depth, in_loop):
        def add(text, extra=0):
            self.lines.append("    " * (depth + extra) + text)

        form = self.pick(
            "tile", "tile", "tile", "scalar", *(["if", "for", "for", "while", "jump"] * (depth < 4))
        )
        self.fresh += 1
        counter = f"i{self.fresh}"
        if form == "scalar":
            add(f"{self.pick('s', 'u')} = {self.scalar()} % 101")
        elif form == "if":
            add(f"if {self.condition()}:")
            self.block(depth + 1, in_loop)
            if self.rng.random() < 0.5:
                add("else:")
                self.block(depth + 1, in_loop)
        elif form in ("for", "while"):
            if form == "for":
                bounds = f"{self.pick(0, 'b % 2')}, {self.scalar(1)} % 5, {self.pick(1, 1, 2)}"
                add(f"for {counter} in range({bounds}):")
            else:
                add(f"{counter} = {self.scalar(1)} % 4")
                add(f"while {counter} > 0:")
                add(f"{counter} -= 1", 1)
            self.counters.append(counter)
            self.block(depth + 1, True)
            self.counters.pop()
        elif form == "jump" and in_loop:
            add(f"if {self.condition()}:")
            add(self.pick("break", "continue"), 1)
        elif form == "jump" and self.rng.random() < 0.3:
            add(f"if {self.scalar(1)} % 5 == 4:")
            add("return", 1)
        else:
            name = self.pick(*self.tiles)
            add(f"{name} = {self.tile(self.tiles[name], self.rng.randint(1, 3))}")


def _gather(array, index, padding_value):
    rows, columns = np.broadcast_arrays(*index)
    inside = (rows >= 0) & (rows < array.shape[0]) & (columns >= 0) & (columns < array.shape[1])
    return np.where(inside, array[rows * inside, columns * inside], np.int32(padding_value))


def _load(array, index, shape, order, padding_mode):
    rows, columns = (at * size + np.arange(size) for at, size in zip(index, shape, strict=True))
    return _gather(array.transpose(order), (rows[:, None], columns), 0)


def _store(array, index, tile):
    array[tuple(slice(at * size, (at + 1) * size) for at, size in zip(index, tile.shape, strict=True))] = tile


def _cumsum(x, axis, reverse):
    flipped = (axis,) if reverse else ()
    return np.flip(np.cumsum(np.flip(x, flipped), axis, np.int32), flipped)


_MODEL = {
    **{
        name: getattr(np, name)
        for name in ("int8", "int32", "float16", "float32", "float64", "arange", "where")
    },
    **{name: getattr(np, name) for name in ("minimum", "maximum", "max", "min", "reshape", "broadcast_to")},
    "kernel": lambda function: function,
    "load": _load,
    "gather": _gather,
    "store": _store,
    "cumsum": _cumsum,
    "permute": np.transpose,
    "cat": np.concatenate,
    "cdiv": lambda x, y: math.ceil(x / y),
    "astype": lambda x, dtype: x.astype(dtype),
    "extract": lambda x, index, shape: _load(x, index, shape, (0, 1), None),
    "sum": lambda x, axis=None, keepdims=False: np.sum(x, axis, np.int32, keepdims=keepdims),
    "argmax": lambda x, axis, keepdims: np.argmax(x, axis, keepdims=keepdims).astype(np.int32),
    "mma": lambda x, y, acc: acc + (x.astype(float) @ y.astype(float)).astype(acc.dtype),
}


def run_in_numpy(text, blocks, *arguments):
    ct = types.SimpleNamespace(**_MODEL)
    names = {"ct": ct, "PM": types.SimpleNamespace(ZERO=0)}
    exec(text, names)
    for block in range(blocks):
        ct.bid = lambda axis, block=block: np.int32(block)
        with np.errstate(over="ignore"):
            names["kernel"](*arguments)
