"""The ways in which an analysis may know less of an argument than NVIDIA's compiler does."""

from __future__ import annotations

import ast
import itertools
import math
import random
from typing import NamedTuple

from ops.terms import Array, Code, Literal, Tile, replace, walk
from tile_compiler import dtypes
from tile_compiler.types import ArrayType


class SomeDType(NamedTuple):
    """The tile or array with a symbolic dtype."""

    of: Tile | Array

    def __str__(self):
        return f"{self.of}(any dtype)"

    def spell(self, kernel):
        rank = self.of.rank if isinstance(self.of, Array) else max(len(self.of.shape), 1)
        wide, multicast = self.of[2:] or (False, False)
        index_dtype = dtypes.int64 if wide else dtypes.int32
        dtype = dtypes.symbolic_dtype(f"p{len(kernel.annotations)}.dtype")
        name = kernel.parameter(
            ArrayType(dtype, (None,) * rank, None, index_dtype, multicast), index_dtype=index_dtype
        )
        return name if isinstance(self.of, Array) else kernel.load(name, rank, self.of.shape)


class SomeExtents(NamedTuple):
    """The tile with some of its extents given by constant parameters."""

    of: Tile
    axes: tuple[int, ...]
    related: bool = False  # All extents are spelt with the same two parameters.

    def __str__(self):
        return f"{self.of}({'related' if self.related else 'any'} extents at {self.axes})"

    def _extent(self, kernel, dim):
        if not self.related:
            return kernel.constant(dim, int)
        for value in (4, 16):
            if value not in kernel.shared:
                kernel.shared[value] = kernel.constant(value, int)
        small, large = kernel.shared[4], kernel.shared[16]
        spellings = [
            f"{dim} * {small} // 4",
            f"ct.cdiv({large} * {dim}, 16)",
            f"{large} * {dim} // {small} // 4",
        ]
        spellings += {1: [f"{small} // 4"], 2: [f"{small} // 2", f"{small} - 2"], 4: [small] * 3}.get(dim, [])
        spellings += {4: [f"{large} // {small}", f"min({small}, {large})"], 8: [f"2 * {small}"] * 3}.get(
            dim, []
        )
        return spellings[(len(kernel.lines) + len(kernel.annotations)) % len(spellings)]

    def spell(self, kernel):
        rank = len(self.of.shape)
        dims = [
            self._extent(kernel, dim) if axis in self.axes else dim for axis, dim in enumerate(self.of.shape)
        ]
        return kernel.load(kernel.spell(Array(self.of.dtype, rank)), rank, f"({', '.join(map(str, dims))},)")


class Vague(NamedTuple):
    of: object
    way: str

    def __str__(self):
        return f"{self.of}({self.way})"

    def spell(self, kernel):
        of, way = self
        if way == "unknown global":
            return f"unknown{next(_SERIALS)}"
        if way == "result of an unknown call":
            return "unknown(0)"
        if way == "unknown annotation":
            return kernel.parameter(constant=None)
        if way == "no signature" and isinstance(of, Array):
            return kernel.parameter(index_dtype=dtypes.int64 if of.wide else dtypes.int32)
        if way == "no signature":
            return kernel.load(kernel.parameter(), len(of.shape), of.shape)
        if way in ("scalar parameter", "scalar parameter with a hint"):
            return kernel.parameter(hint=_SCALARS[of.dtype] if way.endswith("hint") else None)
        if way == "unknown shape":
            return f"ct.reshape({kernel.spell(of)}, {kernel.constant(of.shape, None)})"
        if way == "unknown dtype":
            return f"ct.astype({kernel.spell(of)}, unknown)"
        if way == "times unknown":
            return f"({kernel.spell(of)} * unknown(0))"
        if way.startswith("Constant"):
            value = _constant(of)
            hint = {"Constant": None, "Constant[int]": int}.get(way, type(value))
            return kernel.constant(value, hint)
        other = kernel.spell(of) if way == "either arm" else way.removeprefix("or ")
        return f"({kernel.spell(of)} if {kernel.constant(True, bool)} else {other})"


_SCALARS = {dtypes.bool_: bool, dtypes.int32: int, dtypes.float32: float}
_SERIALS = itertools.count()
_NOT_CONSTANT = object()


def _constant(node):
    """What a launch could pass for this; dtypes and enums stay as text."""
    if isinstance(node, Literal) and node.text.startswith("ct.") and "(" not in node.text:
        return node.text
    try:
        return ast.literal_eval(str(node).replace("math.inf", "1e999"))
    except (SyntaxError, ValueError):
        return math.nan if str(node) == "math.nan" else _NOT_CONSTANT


def _ways(node, chosen):
    ways = ["result of an unknown call", "unknown annotation", "either arm", "or None"]
    found = []
    if isinstance(node, Tile | Array):
        ways += ["no signature"] * 3 * (not getattr(node, "multicast", False))
        found += [SomeDType(node)] * 3
    if isinstance(node, Tile):
        ways += ["unknown shape", "unknown dtype", "or 0", "or 1.5"]
        ways += ["times unknown"] * (node.dtype in dtypes.ARITHMETIC and not node.dtype.is_bool)
        if not node.shape and node.dtype in _SCALARS:
            ways += ["scalar parameter", "scalar parameter with a hint"] * 2
        if axes := tuple(axis for axis in range(len(node.shape)) if chosen.random() < 0.7):
            found += [SomeExtents(node, axes), SomeExtents(node, axes, related=True)] * 3
    elif type(value := _constant(node)) is int and dtypes.dtype_of(value) is not dtypes.int32:
        ways = ["result of an unknown call", "unknown annotation"]  # A symbol is taken to fit in int32.
    elif value == ():
        ways = [*ways, "or 1"]  # A symbol that is used as a shape is taken to have the array's rank.
    elif value is not _NOT_CONSTANT:
        ways += ["unknown global", "Constant", "Constant", "or 1"]
        # Nobody checks what stands inside `Constant[...]`, and people do write `int` for a flag.
        ways += ["Constant[int]" if type(value) is bool else "or 2.5"]
        ways += ["Constant[its type]"] * 4 * (type(value) in (bool, int, float))
    return found + [Vague(node, way) for way in ways]


def _is_key(node):
    return isinstance(node, Code) and node.template.endswith(",")


def blurred(call, seed):
    """The call with one or more of its arguments, at any depth, less known."""
    chosen = random.Random(f"{call} {seed}")
    places = [
        (path, node) for path, node in walk(call) if path and "f'" not in str(call) and not _is_key(node)
    ]
    places = chosen.sample(places, min(len(places), chosen.choice([1, 1, 2, 3, 8])))
    for path, node in sorted(places, key=lambda place: -len(place[0])):
        call = replace(call, path, chosen.choice(_ways(node, chosen)))
    return call


def with_symbols(call, seed):
    """The call with symbols for dtypes and extents alone: no rank is in doubt, and no option."""
    chosen = random.Random(f"{call} {seed}")
    for path, node in walk(call):
        if isinstance(node, Tile) and node.shape and chosen.random() < 0.6:
            call = replace(
                call, path, SomeExtents(node, tuple(range(len(node.shape))), chosen.random() < 0.5)
            )
        elif isinstance(node, Tile | Array) and chosen.random() < 0.6:
            call = replace(call, path, SomeDType(node))
    return call


def generalised(call, seed):
    """The call with one symbol in it, and the calls that this stands for. None if it has no place for one."""
    chosen = random.Random(f"{call} {seed}")
    places = [(path, node) for path, node in walk(call) if isinstance(node, Tile | Array)]
    if not places:
        return None
    path, node = chosen.choice(places)
    if isinstance(node, Tile) and node.shape and chosen.random() < 0.5:
        axis = chosen.randrange(len(node.shape))
        general = SomeExtents(node, (axis,))
        shapes = [(*node.shape[:axis], 1 << bits, *node.shape[axis + 1 :]) for bits in range(13)]
        instances = [node._replace(shape=shape) for shape in shapes]
    else:
        general, instances = SomeDType(node), [node._replace(dtype=each) for each in dtypes.BY_NAME.values()]
    return replace(call, path, general), [replace(call, path, instance) for instance in instances]
