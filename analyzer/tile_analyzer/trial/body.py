"""What a kernel's accesses show of its arguments and of the grid that it expects."""

from __future__ import annotations

from collections.abc import Iterator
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
from tile_compiler.ir.core import WRITES, Kind, Op
from tile_compiler.symbols import Dim, apply, product, substitute

_PERSISTENT_BLOCKS = 4


class Axis(NamedTuple):
    """One access along one axis of an array argument."""

    op: Op
    parameter: str
    axis: int
    position: Dim
    size: Dim
    extent: int  # How many elements one tile covers.
    moves: bool  # With the block, a loop or data.


class Body:
    def __init__(self, compilation: Compilation) -> None:
        analysis = Analysis(compilation, Premises())
        self.structure, self.indices = analysis.structure, analysis.indices
        self.accesses = self.structure.ops(*TILE_ACCESSES, *ELEMENT_ACCESSES)
        self.types = {
            str(each.path[0]): each.value.type for each in compilation.kernel.parameters if not each.path[1:]
        }

    def rank(self, name: str) -> int | None:
        ranks = (
            len(index_operands(op))
            for op in self.accesses
            if self._array(op) == name and not op.attributes.get("raw")
        )
        return next(ranks, None)

    def integers(self) -> set[str]:
        """The arguments that indices and loop bounds come from, and the scalars that are compared."""
        roots = [value for op in self.accesses for value in index_operands(op)]
        roots += [value for op in self.structure.ops(Kind.FOR) for value in op.operands[:3]]
        sources = self.structure.upstream(roots)
        names = {self._array(op) for op in self.accesses if op.results and op.results[0] in sources}
        for op in self.structure.ops(Kind.COMPARE):
            compared = self.structure.upstream(op.operands)
            if not any(value.op in self.accesses for value in compared):
                sources |= compared
        scalars = (each for value, each in self.structure.parameters.items() if value in sources)
        names |= {str(each.path[0]) for each in scalars if not hasattr(each.value.type, "strides")}
        return {name for name in names if name}

    def axes(self) -> Iterator[Axis]:
        indices = self.indices
        for op in self.accesses:
            name, access = self._array(op), indices.access(op)
            if name is None or access is None or op.attributes.get("raw"):
                continue
            for axis, (position, size) in enumerate(zip(access.positions, access.sizes, strict=True)):
                moving = indices.varying(position, "block", "counter", "data")
                last = indices.highest(substitute(position, dict.fromkeys(moving, 0)))
                widest = max(
                    (dim for dim in shape_of(accessed_tile(op)) or () if type(dim) is int), default=1
                )
                extent = last + 1 if isinstance(last, int) and last >= 0 else widest
                yield Axis(op, name, axis, position, size, extent, bool(moving) or not isinstance(last, int))

    def grid(self) -> tuple[Dim, ...] | None:
        read = {op.attributes["axis"] for op in self.structure.ops(Kind.BLOCK_ID)} - {None}
        grid = [
            self._blocks(axis, alone=len(read) == 1) if axis in read else 1
            for axis in range(max(read, default=0) + 1)
        ]
        return None if None in grid else tuple(blocks for blocks in grid if blocks is not None)

    def _blocks(self, grid_axis: int, *, alone: bool) -> Dim | None:
        block, axes = str(BLOCK_IDS[grid_axis]), list(self.axes())
        if any(op.attributes["axis"] == grid_axis for op in self.structure.ops(Kind.GRID_SIZE)):
            return _PERSISTENT_BLOCKS
        for each in sorted(axes, key=lambda each: each.op.kind not in WRITES):
            if isinstance(step := slope(each.position, block), int) and step > 0:
                return apply("cdiv", each.size, step) if step > 1 else each.size  # type: ignore[no-any-return]
        # A swizzle: one block for each tile of the result.
        store = next((each.op for each in axes if each.op.kind is Kind.STORE), None)
        spread = [each for each in axes if each.op is store and block in self.indices.varying(each.position)]
        if alone and len(spread) > 1:
            return product(tuple(apply("cdiv", each.size, each.extent) for each in spread))
        return None

    def _array(self, op: Op) -> str | None:
        parameter = self.structure.parameter(op.operands[0])
        return None if parameter is None or parameter.path[1:] else str(parameter.path[0])
