"""Seeded launches that aim at the GPU back end's choices: vector widths, tensor cores and pipelines.

Arrays hold small whole numbers, so both devices must give equal results, in whatever order they add.
"""

import math
import random

import numpy as np

from support.expressions import small


class Launch:
    """`text` defines `kernel`. `arguments()` gives fresh arrays, and the storage behind each."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.arrays, self.lines, self.depth = {}, [], 1
        self.n = self.pick(0, 1, 3, 16, 32)
        self.grid = self.write()
        self.text = "\n".join(["@ct.kernel", f"def kernel({', '.join(self.arrays)}, n):", *self.lines, ""])

    def pick(self, *choices):
        return self.rng.choice(choices)

    def chance(self, share):
        return self.rng.random() < share

    def add(self, *lines):
        self.lines += ["    " * self.depth + line for line in lines]

    def open(self, header):
        self.add(header)
        self.depth += 1

    def array(self, dtype, shape, odd=0.3):
        """Its name. It is a view into larger storage, and with the chance `odd` not an aligned one."""
        order = list(range(len(shape)))
        if self.chance(0.3):
            self.rng.shuffle(order)
        margin, start, step = 16, 0, 1
        if self.chance(odd):
            margin, start, step = self.pick(1, 2, 4, 16), self.pick(0, 0, 1, 2, 4), self.pick(1, 1, 1, 1, 2)
        name = f"A{len(self.arrays)}"
        self.arrays[name] = dtype, shape, order, margin, start, step
        return name

    def arguments(self):
        views, storages = [], []
        for seed, (dtype, shape, order, margin, start, step) in enumerate(self.arrays.values()):
            *outer, row = (shape[axis] for axis in order)
            width = (start + row * step + margin) // margin * margin
            flat = small(dtype, math.prod(outer) * width + 256, seed, -2, 3)
            flat = flat[-flat.ctypes.data % 256 // flat.itemsize :][: math.prod(outer) * width]
            flat[:] = small(dtype, flat.size, seed, -2, 3)
            view = flat.reshape(*outer, width)[..., start : start + row * step : step]
            views.append(view.transpose(np.argsort(order)))
            storages.append(flat)
        return (*views, self.n), storages


class Products(Launch):
    """Loops of `mma`, as in matrix multiplication and in attention's two directions."""

    def write(self):
        halves = [("float16", "float32")] * 4 + [("bfloat16", "float32")] * 3 + [("float16", "float16")]
        others = [(name, "float32") for name in ("tfloat32", "float32", "float8_e4m3fn", "float8_e5m2")]
        self.factor, self.total = self.pick(*halves, *others, ("int8", "int32"), ("float64", "float64"))
        sizes = [8, 16, 32, 64, 64, 64, 128, 128, 128, 256]
        self.m, self.k = self.pick(1, *sizes), self.pick(*sizes[:-2])
        self.columns = self.pick(*(size for size in sizes if size * self.m <= 32768))
        self.odd = self.pick(0, 0, 0.5)
        self.counts = 2, self.pick(1, 2), self.pick(1, 2, 5, 9)
        blocks = self.counts[0] * self.counts[1]
        persistent = self.chance(0.3)
        if persistent:
            self.open(f"for b in range(ct.bid(0), {blocks}, ct.num_blocks(0)):")
        else:
            self.add("b = ct.bid(0)")
        self.add(f"i, j = b // {self.counts[1]}, b % {self.counts[1]}")
        self.pick(self.multiply, self.multiply, self.attend)()
        return 1 if persistent else blocks

    def extent(self, tile, index):
        whole = tile * self.counts["ijs".index(index)] if index != "0" else tile
        return whole - self.pick(0, 0, 0, *(cut for cut in (1, 8, 16) if cut < tile))

    def operand(self, rows, columns, row, column):
        """An expression for the tile at the index (row, column) of a new array."""
        converted = self.factor == "tfloat32" or self.chance(0.1)
        dtype = "float32" if converted else self.factor
        sizes, zero = (self.extent(rows, row), self.extent(columns, column)), "padding_mode=PM.ZERO"
        form = self.rng.randrange(10)
        if form == 0:
            array = self.array(dtype, sizes[::-1], self.odd)
            text = f"ct.load({array}, ({row}, {column}), {rows, columns}, order=(1, 0), {zero})"
        elif form == 1:
            array = self.array(dtype, sizes[::-1], self.odd)
            text = f"ct.load({array}, ({column}, {row}), {columns, rows}, {zero}).transpose()"
        elif form == 2:
            array = self.array(dtype, (2, sizes[0], 3, sizes[1]), self.odd)
            text = f"ct.load({array}, (1, {row}, b % 3, {column}), {1, rows, 1, columns}, {zero})"
            text += f".reshape({rows, columns})"
        elif form == 3 and "float8" not in dtype:
            down = f"({row} * {rows} + ct.arange({rows}, dtype=ct.int32)){self.pick('', ' * 7 % 301')}"
            across = f"{column} * {columns} + ct.arange({columns}, dtype=ct.int32)"
            text = (
                f"ct.gather({self.array(dtype, sizes, self.odd)}, (({down})[:, None], ({across})[None, :]))"
            )
        elif form == 4:
            array = self.array(dtype, (sizes[0] + self.n, sizes[1]), self.odd)
            text = (
                f"ct.load({array}.slice(0, n, {array}.shape[0]), ({row}, {column}), {rows, columns}, {zero})"
            )
        else:
            text = (
                f"ct.load({self.array(dtype, sizes, self.odd)}, ({row}, {column}), {rows, columns}, {zero})"
            )
        return f"{text}.astype(ct.{self.factor})" if converted else text

    def product(self, x, y, total):
        fast = ", use_fast_acc=True" if "float8" in self.factor and self.chance(0.5) else ""
        return f"ct.mma({x}, {y}, {total}{fast})"

    def zeros(self, *shape):
        return f"ct.zeros({shape}, ct.{self.total})"

    def open_loop(self):
        count = self.counts[2]
        if self.chance(0.1):
            self.add("s = -1")
            self.open(f"while s + 1 < {count}:")
            self.add("s += 1")
        else:
            bounds = self.pick(f"{count}", f"{count}", f"b % 2, {count}, 2", f"min(b * 3, {count})")
            self.open(f"for s in range({bounds}):")
        self.disturb()

    def disturb(self):
        if self.chance(0.15):
            jump = f"if (s + b) % 4 == 3: {self.pick('break', 'continue')}"
            self.add(self.pick(jump, jump, "ct.assert_(s < 100)"))

    def put(self, tile, rows, columns):
        """Each block has its own part of the output."""
        form = self.rng.randrange(6)
        if form == 0:
            tile, rows, columns = f"{tile}.transpose()", columns, rows
        elif form == 1:
            tile = f"{tile} - ct.max({tile}, {self.pick(0, 1)}, keepdims=True)"
        elif form == 2:
            tile = f"{tile} + ct.load({self.array(self.total, (columns,))}, 0, {columns})"
        dtype = self.pick(self.total, "float16")
        out = self.array(dtype, (rows * self.counts[0] * self.counts[1], self.extent(columns, "0")), self.odd)
        self.add(f"ct.store({out}, (b, 0), ({tile}).astype(ct.{dtype}))")

    def multiply(self):
        m, n, k = self.m, self.columns, self.k
        totals = ["t", "u"][: 1 + (m * n <= 16384 and self.chance(0.25))]
        self.add(*(f"{name} = {self.zeros(m, n)} + {self.pick(0, 0, 1)}" for name in totals))
        self.open_loop()
        self.add(f"x = {self.operand(m, k, 'i', 's')}")
        for name in totals:
            y = self.operand(k, n, "s", "j")
            if self.chance(0.15):
                self.add(f"{name} = {name} + {self.product('x', y, self.zeros(m, n))}")
            else:
                self.add(f"{'if s != 1: ' * self.chance(0.1)}{name} = {self.product('x', y, name)}")
        self.disturb()
        self.depth -= 1
        for name in totals:
            self.put(name, m, n)

    def attend(self):
        m, n, k = min(self.m, 128), min(self.columns, 128), self.k
        form = self.pick("left", "left", "transposed", "right")
        shape = {"left": (m, k), "transposed": (n, k), "right": (k, n)}[form]
        self.add(
            f"q = {self.operand(m, k, 'i', '0')}", f"t = {self.zeros(*shape)}", f"h = {self.zeros(m, 1)}"
        )
        self.open_loop()
        self.add(f"y = {self.operand(k, n, '0', 's')}", f"w = {self.product('q', 'y', self.zeros(m, n))}")
        if self.chance(0.5):
            mask = f"ct.arange({m}, dtype=ct.int32)[:, None] >= ct.arange({n}, dtype=ct.int32)[None, :]"
            self.add(f"if s >= i: w = ct.where({mask}, w, -3)")
        self.add("h = max(h, ct.max(w, 1, keepdims=True))")
        self.add(f"p = ((w - h).astype(ct.int32) % 3 - 1).astype(ct.float32).astype(ct.{self.factor})")
        if form == "left":
            second = "p", self.pick("y.transpose()", self.operand(n, k, "s", "0"))
        elif form == "transposed":
            second = "p.transpose()", self.pick("q", self.operand(m, k, "s", "0"))
        else:
            second = self.pick("q.transpose()", self.operand(k, m, "0", "s")), "p"
        self.add(f"t = {self.product(*second, self.pick('t', 't % 64'))}")
        self.depth -= 1
        self.put("t", *shape)
        self.put("h", m, 1)


class Accesses(Launch):
    """Tiles that go from array to array, with indices and edges that allow wide accesses, or nearly."""

    def write(self):
        self.dtype = self.pick("int8", "float16", "bfloat16", "float32", "int32", "float64")
        self.shape = [self.pick(1, 2, 4, 8, 16, 32, 64, 128, 256, 1024) for _ in range(self.pick(1, 2, 2, 3))]
        while math.prod(self.shape) > 16384:
            self.shape[self.rng.randrange(len(self.shape))] = self.pick(1, 2, 16)
        self.shape = tuple(self.shape)
        self.add("b = ct.bid(0)", "s = b")
        outputs = self.store, self.scatter, self.through_memory
        for _ in range(3):
            tile, put = self.pick(self.load, self.gather, self.gather)(), self.pick(*outputs)
            if self.chance(0.5):
                self.add(f"t = {tile}")
                put()
                continue
            self.add(f"s = {self.pick('0', 'n', 'b * 4')}", f"t = ct.zeros({self.shape}, ct.{self.dtype})")
            self.open(f"for k in range({self.pick('1', '5', '11', 'b * 3', 'b, n + 3, 7')}):")
            self.add(f"t = t + {tile.replace('(b,', '((b + k) % 3,')}")
            if inside := self.chance(0.3):
                put()
            self.add(f"s += {self.pick(1, 4, 16, 'n', 'k')}")
            self.depth -= 1
            if not inside:
                put()
        return 3

    def sizes(self, first):
        """Some tiles along each axis, `first` along the first, with a ragged end or not."""
        wholes = [extent * (1 if axis else first) for axis, extent in enumerate(self.shape)]
        cuts = [self.pick(0, 0, *(cut for cut in (1, 2, 4, 16) if cut < extent)) for extent in self.shape]
        return [whole - cut for whole, cut in zip(wholes, cuts, strict=True)]

    def view(self):
        """An array with a tile for each block, and the `order` and index that reach that tile."""
        order, sizes = list(range(len(self.shape))), self.sizes(3)
        if self.chance(0.4):
            self.rng.shuffle(order)
        sizes = [sizes[order.index(axis)] for axis in range(len(order))]
        cut = self.rng.randrange(len(order)) if self.chance(0.3) else None
        array = self.array(self.dtype, [size + self.n * (axis == cut) for axis, size in enumerate(sizes)])
        if cut is not None:
            array = f"{array}.slice({cut}, n, {array}.shape[{cut}])"
        return array, f"order={tuple(order)}", f"(b,{' 0,' * (len(order) - 1)})"

    def load(self):
        array, order, index = self.view()
        padding = self.pick("ZERO", "NEG_INF") if "float" in self.dtype else "ZERO"
        return f"ct.load({array}, {index}, {self.shape}, {order}, padding_mode=PM.{padding})"

    def store(self):
        array, order, index = self.view()
        self.add(f"ct.store({array}, {index}, t, {order})")

    def line(self, axis):
        upright = tuple(extent if number == axis else 1 for number, extent in enumerate(self.shape))
        return f"ct.arange({self.shape[axis]}, dtype=ct.int32).reshape({upright})"

    def index(self, axis, depth=2):
        if depth == 0 or self.chance(0.2):
            return self.line(axis)
        inner, number = self.index(axis, depth - 1), self.pick(1, 2, 3, 4, 8, 16, 16, 24, 64)
        scalar = self.pick(number, number, f"b * {number}", "n", "s")
        other = self.line(self.rng.randrange(len(self.shape)))
        return self.pick(
            *[f"({inner} {self.pick('+', '+', '-')} {scalar})"] * 4,
            f"({inner} + {other} * {scalar})",
            f"({inner} {self.pick('*', '//', '%', '%', '^', '&')} {number})",
            f"({inner} % (n + {number}))",
            f"(-({inner} // {self.pick(-number, f'(-n - {number})')}))",
            f"({scalar} - {inner})",
            f"ct.minimum({inner}, {scalar})",
            f"ct.where({self.condition(depth - 1)}, {inner}, {self.index(axis, depth - 1)})",
            f"{inner}.astype(ct.int64)",
        )

    def condition(self, depth=1):
        bound = self.pick(4, 7, 16, "n", "n + 16", "s")
        index = self.index(self.rng.randrange(len(self.shape)), depth)
        return f"{index} {self.pick('<', '<', '>=', '<=')} {bound}"

    def mask(self):
        return f", mask={self.condition()}" * self.chance(0.4)

    def gather(self):
        indices = ", ".join(self.index(axis) for axis in range(len(self.shape)))
        array = self.array(self.dtype, self.sizes(2))
        text = f"ct.gather({array}, ({indices},), padding_value={self.pick(0, 7)}{self.mask()})"
        return f"ct.broadcast_to({text}, {self.shape})"

    def own_elements(self, turn=False):
        """Indices that no other block has."""
        lines = [self.line(axis) for axis in range(len(self.shape))]
        if turn:
            lines = [f"({line} * 5 + 3) % {extent}" for line, extent in zip(lines, self.shape, strict=True)]
        return f"(b * {self.shape[0]} + {', '.join(lines)},)"

    def scatter(self):
        atomic = self.dtype in ("float16", "float32", "int32", "float64") and self.chance(0.2)
        operands = f"{self.array(self.dtype, self.sizes(3))}, {self.own_elements()}, t"
        self.add(f"ct.atomic_add({operands})" if atomic else f"ct.scatter({operands}{self.mask()})")

    def through_memory(self):
        """Other threads read what one has written, and then write over it."""
        array = self.array(self.dtype, self.sizes(3))
        store = f"ct.store({array}, (b,{' 0,' * (len(self.shape) - 1)}), t)"
        self.add(store, f"t = ct.gather({array}, {self.own_elements(turn=True)})", store)
