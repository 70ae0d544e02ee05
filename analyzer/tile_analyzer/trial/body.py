"""What a kernel's accesses show of its arguments and of the grid that it expects."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from tile_analyzer.rules.analysis import Analysis
from tile_analyzer.rules.analysis.algebra import slope
from tile_analyzer.rules.analysis.indices import (
    BLOCK_IDS,
    ELEMENT_ACCESSES,
    TILE_ACCESSES,
    accessed_tile,
    index_operands,
)
from tile_analyzer.rules.analysis.structure import shape_of
from tile_analyzer.rules.premises import Premises
from tile_compiler.compilation import Compilation
from tile_compiler.enums import PADDING_VALUES
from tile_compiler.ir.core import WRITES, Kind, Op, Value
from tile_compiler.symbols import Dim, Sym, apply, atoms, product, substitute, symbol
from tile_compiler.types import TileType

_PERSISTENT_BLOCKS = 4
_NO_VALUE = symbol("unknown extent")


class Axis(NamedTuple):
    """One access along one axis of an array argument."""

    op: Op
    parameter: str
    axis: int
    position: Dim
    size: Dim
    extent: int  # How many elements one tile covers.
    moves: bool  # With the block, a loop or data.

    @property
    def walk(self) -> tuple[int, Dim]:
        """Equal for accesses that keep in step."""
        return self.extent, _without_lanes(self.position)

    @property
    def unchecked(self) -> bool:
        return not self.op.attributes["check_bounds"]

    @property
    def needs_whole(self) -> bool:
        """Whether nothing shows that the kernel expects a tile to reach past the end."""
        return self.unchecked or (
            self.op.kind is Kind.LOAD and self.op.attributes["padding"] not in PADDING_VALUES
        )


class Body:
    def __init__(self, compilation: Compilation) -> None:
        analysis = Analysis(compilation, Premises())
        self.kernel, self.structure, self.indices = compilation.kernel, analysis.structure, analysis.indices
        self.accesses = self.structure.ops(*TILE_ACCESSES, *ELEMENT_ACCESSES)
        self._parameters = {
            str(each.path[0]): each.value for each in self.kernel.parameters if not each.path[1:]
        }
        self.types = {name: value.type for name, value in self._parameters.items()}
        self.written = {self._array(op) for op in self.accesses if op.kind in WRITES}

    @cached_property
    def _symbolic_extents(self) -> set[Sym]:
        types = {value.type for op in self.kernel.body.walk() for value in op.results}
        shapes = (each.shape or () for each in types if isinstance(each, TileType))
        return {extent for shape in shapes for extent in shape if isinstance(extent, Sym)}

    @cached_property
    def extents(self) -> set[str]:
        """The symbols that are factors of a tile's extent."""
        return {atom.text for extent in self._symbolic_extents for term in extent.terms for atom in term}

    @cached_property
    def in_extents(self) -> set[str]:
        return {name for extent in self._symbolic_extents for name in extent.mentions}

    @cached_property
    def switches(self) -> set[str]:
        """The symbols that decide a branch all alone."""
        guards = (op.attributes.get("guard") for op in self.structure.ops(Kind.IF))
        tested = ({atom.text for atom in atoms(guard)} for guard in guards)
        return {name for names in tested if len(names) == 1 for name in names}

    def rank(self, name: str) -> int | None:
        accesses = (op for op in self.accesses if self._array(op) == name and not op.attributes.get("raw"))
        return next((len(index_operands(op)) for op in accesses), None)

    def priority(self, name: str) -> tuple[bool, int]:
        """Arrays may share a dtype, so those that need integers choose first."""
        return name not in self.integers, [*self.types, name].index(name)

    @cached_property
    def integers(self) -> set[str]:
        """The arguments that indices and loop bounds come from, and the scalars that are compared."""
        roots = [value for op in self.accesses for value in index_operands(op)]
        roots += [value for op in self.structure.ops(Kind.FOR) for value in op.operands[:3]]
        roots += [value for op in self.structure.ops(Kind.ARRAY_SLICE) for value in op.operands[1:]]
        sources = self._sources(roots)
        for op in self.structure.ops(Kind.COMPARE):
            compared = self._sources(op.operands)
            if not any(value.op in self.accesses for value in compared):
                sources |= compared
        factors = self._sources(
            [value for op in self.structure.ops(Kind.MMA) for value in op.operands], Kind.COMPARE
        )
        loads = (op for op in self.accesses if op.results and op.results[0] in sources - factors)
        scalars = (each for value, each in self.structure.parameters.items() if value in sources)
        names = {str(each.path[0]) for each in scalars if isinstance(each.value.type, TileType)}
        return names | {name for name in map(self._array, loads) if name}

    def _sources(self, values: Sequence[Value], *barriers: Kind) -> set[Value]:
        """What these values are computed from, as far back as the accesses."""
        seen, pending = set(values), list(values)
        while pending:
            value = pending.pop()
            if value.op is None or value.op.kind not in (*TILE_ACCESSES, *ELEMENT_ACCESSES, *barriers):
                pending += (new := set(self.structure.inputs(value)) - seen)
                seen |= new
        return seen

    @cached_property
    def axes(self) -> list[Axis]:
        indices, found = self.indices, []
        for op in self.accesses:
            name, access = self._array(op), indices.access(op)
            if name is None or access is None or op.attributes.get("raw"):
                continue
            for axis, (position, size) in enumerate(zip(access.positions, access.sizes, strict=True)):
                if indices.varying(size):  # A slice's length may be data, and the whole array bounds it.
                    size = indices.size(self._parameters[name], axis)
                moving = indices.varying(position, "block", "counter", "data")
                lanes = substitute(position, dict.fromkeys(moving, 0))
                last = indices.highest(lanes)
                widest = max(
                    (dim for dim in shape_of(accessed_tile(op)) or () if type(dim) is int), default=1
                )
                extent = (
                    last + 1
                    if isinstance(last, int) and last >= 0
                    else widest
                    if indices.varying(lanes)
                    else 1
                )
                found.append(
                    Axis(op, name, axis, position, size, extent, bool(moving) or not isinstance(last, int))
                )
        return found

    def limits(self) -> dict[str, Dim]:
        """For a number that bounds the positions on some axis, the value with which it covers that axis."""
        found: dict[str, Dim] = {}
        indices, by_walk = self.indices, {_outline(each.position): each for each in reversed(self.axes)}
        for op in self.structure.ops(Kind.COMPARE):
            left, right = map(indices.of, op.operands)
            for position, limit in (left, right), (right, left):
                if (
                    _is_name(limit)
                    and indices.varying(position)
                    and (axis := by_walk.get(_outline(position)))
                ):
                    found.setdefault(str(limit), axis.size)
        for each in self.axes:
            for name in indices.varying(each.position, "counter"):
                counter, step = indices.variables[name], slope(each.position, name)
                bounds = indices.symbols(counter.stop)
                if len(bounds) == 1 and isinstance(step, int) and step > 0:
                    counts_tiles = _is_name(counter.stop) and step > 1
                    found.setdefault(
                        bounds.pop(), apply("cdiv", each.size, step) if counts_tiles else each.size
                    )
            atom = each.position.atom if isinstance(each.position, Sym) else None
            if atom and atom.op == "%" and _is_name(atom.args[1]):
                found.setdefault(str(atom.args[1]), each.size)
        return found

    def grid(self) -> list[Dim]:
        """An extent that nothing tells is a symbol with no value."""
        read = {op.attributes["axis"] for op in self.structure.ops(Kind.BLOCK_ID)} - {None}
        return [self._blocks(axis) if axis in read else 1 for axis in range(max(read, default=0) + 1)]

    def _blocks(self, grid_axis: int) -> Dim:
        block, indices = str(BLOCK_IDS[grid_axis]), self.indices
        if any(op.attributes["axis"] == grid_axis for op in self.structure.ops(Kind.GRID_SIZE)):
            return _PERSISTENT_BLOCKS
        axes = sorted(self.axes, key=lambda each: each.op.kind not in WRITES)
        counters = {name: each.start for name, each in indices.variables.items() if each.kind == "counter"}
        for each in axes:
            step = slope(substitute(each.position, counters), block)
            if (isinstance(step, Sym) and not indices.varying(step)) or (isinstance(step, int) and step > 0):
                return each.size if step == 1 else apply("cdiv", each.size, step)
        # The block is taken apart, into batch and head or by a swizzle: one block for each tile.
        for op in dict.fromkeys(each.op for each in axes):
            spread = [each for each in axes if each.op is op and block in indices.closure(each.position)]
            if len(spread) > 1 or (spread and spread[0].extent > 1):
                return product(tuple(apply("cdiv", each.size, each.extent) for each in spread))
        return _NO_VALUE

    def _array(self, op: Op) -> str | None:
        parameter = self.structure.parameter(op.operands[0])
        return None if parameter is None or parameter.path[1:] else str(parameter.path[0])


def _is_name(dim: Dim | None) -> bool:
    return isinstance(dim, Sym) and dim.atom is not None and dim.text.isidentifier()


def _without_lanes(position: Dim) -> Dim:
    lanes = {atom.text: 0 for atom in atoms(position) if atom.text.startswith("lane#")}
    return substitute(position, lanes)  # type: ignore[no-any-return]


def _outline(position: Dim) -> tuple[Dim, bool]:
    """Two tiles with the same elements may name their lanes differently."""
    rest = _without_lanes(position)
    return rest, rest != position
