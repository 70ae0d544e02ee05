"""Tells a tile index from an element offset."""

from __future__ import annotations

from tile_analyzer.rules.analysis.algebra import multiply, names, subtract, term
from tile_analyzer.rules.analysis.indices import GRID_SIZES, TILE_ACCESSES, Indices
from tile_compiler.ir.core import Op
from tile_compiler.symbols import Dim, Sym, divide_exactly

_PLAIN_FACTOR = 16  # A smaller number may equal the tile's size by chance.


def counts_elements(indices: Indices, op: Op, axis: int, index: Dim, step: Dim) -> bool | None:
    """None for a tile index. For an element offset, whether it is always a whole number of tiles."""
    if step == 1 or not isinstance(index, Sym) or (index.text.startswith("bid(") and index.atom):
        return None
    moves, rest = _moves(indices, index)
    strides = (
        [
            step,
            *(
                multiply(step, grid if grid is not None else blocks)
                for grid, blocks in zip(indices.grid, GRID_SIZES, strict=True)
            ),
        ]
        if moves
        else []
    )
    if not any(amount == step or (counter and amount in strides) for amount, _, counter in moves):
        return None
    uneven = [(amount, data) for amount, data, _ in moves if divide_exactly(amount, step) is None]
    if any(amount in (1, -1) and not data for amount, data in uneven):
        return None  # Something else walks through the tiles in between.
    exact = not uneven and divide_exactly(rest, step) is not None
    if isinstance(step, int):
        if step < _PLAIN_FACTOR and (not exact or any(data for _, data, _ in moves)):
            return None
        if _stays_inside(indices, op, axis, index, step):
            return None
    return None if _has_neighbour(indices, op, axis, index) else exact


def _moves(indices: Indices, index: Dim) -> tuple[list[tuple[Dim, bool, bool]], Dim]:
    """How far each variable moves the index, whether it is data, and whether a counter. Then the rest."""
    moves = []
    rest = index
    variables = indices.variables
    for monomial, factor in index.terms.items() if isinstance(index, Sym) else ():
        moving = [atom for atom in monomial if not names(term((atom,), 1)).isdisjoint(variables)]
        if not moving:
            continue
        rest = subtract(rest, term(monomial, factor))
        scale = term(tuple(atom for atom in monomial if atom not in moving), abs(factor))
        variable = variables.get(moving[0].text)
        if len(moving) == 1 and variable is not None and variable.kind == "counter":
            inner, start = _moves(indices, multiply(variable.start, scale))
            moves += [(multiply(variable.step, scale), False, True), *inner]
            rest = subtract(rest, subtract(0, start))
        else:
            moves.append((scale, bool(indices.varying(term(tuple(moving), 1), "data")), False))
    return moves, rest


def _stays_inside(indices: Indices, op: Op, axis: int, index: Dim, step: int) -> bool:
    last, size = indices.highest(index), indices.size(op.operands[0], axis)
    return isinstance(last, int) and isinstance(size, int) and 0 < last * step < size


def _has_neighbour(indices: Indices, op: Op, axis: int, index: Dim) -> bool:
    """Whether the tile next to this one is accessed too, as in an unrolled loop over a block's tiles."""
    return any(
        other_axis == axis and subtract(other_index, index) in (1, -1)
        for other in indices.structure.ops(*TILE_ACCESSES)
        if other.operands[0] is op.operands[0]
        for other_axis, other_index, _ in indices.tile_axes(other)
    )
