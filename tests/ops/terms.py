"""A call of one operation as a tree, and the kernel that evaluates it."""

from __future__ import annotations

from typing import NamedTuple

from tile_compiler import dtypes
from tile_compiler.dtypes import DType
from tile_compiler.signatures import Annotation
from tile_compiler.types import ArrayType


class Tile(NamedTuple):
    """A run-time tile, loaded from an array of its own."""

    dtype: DType
    shape: tuple[int, ...] = ()

    def __str__(self):
        return f"<{self.dtype}{list(self.shape) or ''}>"


class Array(NamedTuple):
    dtype: DType
    rank: int
    wide: bool = False  # Indexed with int64.
    multicast: bool = False

    def __str__(self):
        return f"<{'wide ' * self.wide}{'multicast ' * self.multicast}{self.rank}-d array of {self.dtype}>"


class Literal(NamedTuple):
    """A constant that a launch could pass as well."""

    text: str

    def __str__(self):
        return self.text


class Code(NamedTuple):
    """Source text, with a `{}` for each part."""

    template: str
    parts: tuple = ()

    def __str__(self):
        return self.template.format(*map(str, self.parts))


def term(value):
    """Python's numbers, None, dtypes and tuples stand for themselves, and a string is source text."""
    if isinstance(value, Tile | Array | Literal | Code):
        return value
    if isinstance(value, tuple):
        return code(f"({', '.join(['{}'] * len(value))}{',' * (len(value) == 1)})", *value)
    if isinstance(value, DType):
        return Literal(f"ct.{value}")
    if isinstance(value, str):
        return Literal(value)
    text = repr(value).replace("inf", "math.inf").replace("nan", "math.nan")
    return Literal(f"({text})" if text.startswith("-") else text)


def code(template, *parts):
    return Code(template, tuple(map(term, parts)))


def walk(node, path=()):
    yield path, node
    for position, part in enumerate(node.parts if isinstance(node, Code) else ()):
        yield from walk(part, (*path, position))


def replace(node, path, new):
    if not path:
        return new
    parts = list(node.parts)
    parts[path[0]] = replace(parts[path[0]], path[1:], new)
    return node._replace(parts=tuple(parts))


class Kernel:
    """Collects parameters and statements. Call n leaves its result in the variable `r{n}`."""

    def __init__(self):
        self.signature = {}
        self.annotations = {}
        self.values = {}  # Of the constant parameters, which the signature leaves open.
        self.shared = {}  # Those that several tiles use, by value.
        self.lines = []
        self.count = 0
        self.sink = self.spell(Array(dtypes.float32, 1))

    def parameter(self, given=None, **annotation):
        name = f"p{len(self.annotations)}"
        self.annotations[name] = Annotation(**annotation)
        if given is not None:
            self.signature[name] = given
        return name

    def constant(self, value, hint):
        name = self.parameter(constant=True, hint=hint)
        self.values[name] = value
        return name

    def load(self, array, rank, shape):
        name = f"t{len(self.lines)}"
        self.lines.append(f"{name} = ct.load({array}, {(0,) * max(rank, 1)}, {shape})")
        return name

    def spell(self, node):
        if isinstance(node, Array):
            index_dtype = dtypes.int64 if node.wide else dtypes.int32
            given = ArrayType(node.dtype, (None,) * node.rank, None, index_dtype, node.multicast)
            return self.parameter(given, index_dtype=index_dtype)
        if isinstance(node, Tile) and node.dtype.bitwidth < 8:  # Not every shape of these can be loaded.
            return f"{self.spell(node._replace(dtype=dtypes.float32))}.astype(ct.{node.dtype})"
        if isinstance(node, Tile):
            rank = len(node.shape)
            return self.load(self.spell(Array(node.dtype, max(rank, 1))), rank, node.shape)
        if isinstance(node, Code):
            return node.template.format(*map(self.spell, node.parts))
        return node.text if isinstance(node, Literal) else node.spell(self)

    def evaluate(self, call, live=()):
        """`live` names the tiles to store, with `{}` for the result: only live code reaches a back end."""
        name, expression = f"r{self.count}", self.spell(call)
        self.count += 1
        self.lines.append(f"{name} = {expression}")
        for tile in (template.format(name) for template in live):
            places = f"ct.zeros({tile}.shape, ct.int32)"
            self.lines.append(f"ct.scatter({self.sink}, {places}, ct.astype({tile}, ct.float32))")
        return self

    def text(self, *more):
        body = "".join(f"    {line}\n" for line in (*self.lines, *more))
        return f"def kernel({', '.join(self.annotations)}):\n{body}"
