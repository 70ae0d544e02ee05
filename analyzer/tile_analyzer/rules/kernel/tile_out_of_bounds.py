from __future__ import annotations

from collections.abc import Iterator

from tile_analyzer.rules.analysis import Analysis
from tile_analyzer.rules.analysis.algebra import names
from tile_analyzer.rules.analysis.arithmetic import ROUND_SIZES, Point
from tile_analyzer.rules.analysis.indices import GRID_SIZES, TILE_ACCESSES
from tile_analyzer.rules.analysis.offsets import counts_elements
from tile_analyzer.rules.rule import Hazard, Manual, rule
from tile_compiler.ir.core import Kind, Op
from tile_compiler.symbols import Dim

MANUAL = Manual(
    "tile-out-of-bounds",
    "A tile lies wholly outside its array.",
    why="""
        Padding and dropped stores cover a tile that is partly inside. For one that is wholly outside, the
        behaviour is undefined, whatever the padding mode. The usual causes are a loop or a grid that is one
        too long, a neighbour at `i - 1` or `i + 1`, and swapped indices.
    """,
    bad="""
        @ct.kernel
        def clear(X, TILE: ct.Constant[int]):
            for j in range(ct.num_tiles(X, 1, (1, TILE)) + 1):
                ct.store(X, (ct.bid(0), j), ct.zeros((1, TILE), X.dtype))
    """,
    good="""
        @ct.kernel
        def clear(X, TILE: ct.Constant[int]):
            for j in range(ct.num_tiles(X, 1, (1, TILE))):
                ct.store(X, (ct.bid(0), j), ct.zeros((1, TILE), X.dtype))
    """,
    silent="""
        The tile is partly inside; a condition keeps the access from running; or the index and the size
        depend on things that nothing in sight relates.
    """,
)

_MAX_VARIABLES = 4  # Every combination of their first and last values is tried.


@rule(MANUAL)
def tile_out_of_bounds(analysis: Analysis) -> Iterator[Hazard]:
    indices = analysis.indices
    verdicts: dict[tuple[object, ...], Point | None] = {}
    for op in analysis.structure.ops(*TILE_ACCESSES):
        axes = list(indices.tile_axes(op))
        for axis, index, step in axes:
            if index == 0:
                continue
            size = indices.size(op.operands[0], axis)
            key = index, step, size
            if verdicts.get(key, True) is None:
                continue
            verdicts[key] = _escape(analysis, None, index, step, size)
            if verdicts[key] is None or (point := _escape(analysis, op, index, step, size)) is None:
                continue
            if all(counts_elements(indices, op, *along) is None for along in axes):
                yield _hazard(analysis, op, axis, index, step, size, point)
            break


def _escape(analysis: Analysis, op: Op | None, index: Dim, step: Dim, size: Dim) -> Point | None:
    """A point at which the tile is outside, if every round size has one. With `op`, it runs there."""
    indices, arithmetic = analysis.indices, analysis.arithmetic
    about = indices.closure(index)
    if any(indices.variables[name].kind == "data" for name in about & indices.variables.keys()):
        return None
    symbols = about - indices.variables.keys() - {blocks.text for blocks in GRID_SIZES}
    # Only a size and an index that are made of the same symbols can be compared.
    comparable = names(size) <= symbols <= names(size) | names(step) and not indices.varying(size)
    found = None
    for sample in arithmetic.points(about | names(size), ROUND_SIZES[: 3 if symbols else 1]):
        for point in _corners(sample, [name for name in indices.variables if name in about]):
            if (tile := point(index)) is None:
                continue
            below = tile < 0 and (comparable or isinstance(indices.lowest(index), int))
            beyond = comparable and tile * (point(step) or 0) >= (point(size) or 1 << 62)
            if (below or beyond) and (
                op is None or _runs(analysis, op, point, about | names(size) | names(step))
            ):
                found = found or point
                break
        else:
            return None
    return found


def _corners(point: Point, variables: list[str]) -> Iterator[Point]:
    """Each variable at its first value and, where that is known, at its last."""
    if not variables:
        yield point
    elif len(variables) <= _MAX_VARIABLES and (values := point.range(variables[0])):
        bounded = point.indices.variables[variables[0]].stop is not None
        for value in dict.fromkeys([values[0], values[-bounded]]):
            corner = point.copy()
            corner.values[variables[0]] = value
            yield from _corners(corner, variables[1:])


def _runs(analysis: Analysis, op: Op, point: Point, known: set[str]) -> bool:
    indices = analysis.indices
    for test in analysis.arithmetic.conditions(op):
        if not names(test) <= known | indices.variables.keys():
            return False
    for loop in analysis.structure.loops(op):
        if loop.kind is Kind.FOR and not point.begin(indices.of(loop.regions[0].parameters[0])):
            return False
    return analysis.arithmetic.runs(op, point) is True


def _hazard(analysis: Analysis, op: Op, axis: int, index: Dim, step: Dim, size: Dim, point: Point) -> Hazard:
    name, tile = analysis.structure.name(op.operands[0]), point(index)
    blocks = analysis.indices.closure(index)
    where = " and ".join(
        f"{block} is {point.values[block]}" for block in sorted(blocks) if block.startswith("bid(")
    )
    if tile < 0:
        witness = f"the index on axis {axis} is {tile}"
    else:
        witness = (
            f"{point.describe(size, step)}tile {tile} of axis {axis} starts at element {tile * point(step)}, "
            f"and the axis has {point(size)}"
        )
    return Hazard(
        op.location,
        f"this tile is wholly outside `{name}`: {witness}" + (f" (where {where})" if where else ""),
        help="padding does not cover such a tile: shorten the loop or the grid, or guard the access",
    )
