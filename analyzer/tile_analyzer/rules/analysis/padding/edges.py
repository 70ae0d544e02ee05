"""Where a read can run past the end of its data, and a point at which it does."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from tile_analyzer.rules.analysis.algebra import names, sign, slope, subtract, term, terms, upper_limits
from tile_analyzer.rules.analysis.arithmetic import RAGGED_SIZES, Arithmetic, Point
from tile_analyzer.rules.analysis.indices import GRID_SIZES, Indices
from tile_analyzer.rules.analysis.lanes import Lanes, aligned
from tile_compiler.ir.core import Kind, Op
from tile_compiler.symbols import Atom, Dim, Sym, known_factor


class Edge(NamedTuple):
    """`read` gives padding wherever `position` is at least `size`. The position grows with `lane`."""

    read: Op
    lane: str
    position: Dim
    size: Dim
    axis: int | None  # Of the array; None where the read's own mask sets the limit.


class Witness(NamedTuple):
    point: Point  # The first lane that is padding, in a tile whose earlier lanes are not.
    lanes: int  # How many lanes are padding there.
    reached: bool  # False if it rests on a guess about a condition or a loop's bounds.


def edges(indices: Indices, read: Op, lanes: Lanes, lane: str) -> Iterator[Edge]:
    limits: list[tuple[Dim, Dim, int | None]] = []
    if read.kind is Kind.GATHER:
        mask = read.operands[1]
        limits += [(*limit, None) for limit in upper_limits(indices.at(mask, aligned(mask, lanes)))]
    masked = any(lane in names(position) for position, _, _ in limits)
    if (
        not masked
        and read.attributes.get("check_bounds") is not False
        and (at := indices.access(read, lanes))
    ):
        limits += zip(at.positions, at.sizes, range(len(at.sizes)), strict=True)
    for position, size, axis in limits:
        rate = slope(position, lane)
        if rate is not None and sign(rate) == 1 and not indices.varying(size, "lane"):
            yield Edge(read, lane, position, size, axis)


def find_witness(arithmetic: Arithmetic, edge: Edge, reduction: Op) -> Witness | None:
    indices = arithmetic.indices
    if _divides(indices, edge):
        return None
    about = indices.closure(edge.position, edge.size)
    outer = [name for name in indices.variables if name in about and name not in names(edge.position)]
    sizes = (edge.size,) if isinstance(edge.size, int) else RAGGED_SIZES
    bounds = sorted(about - names(edge.position) - arithmetic.extents - set(map(str, GRID_SIZES)))
    for sample in arithmetic.points(about, sizes):
        # A parameter that bounds the loop is likely the array's size: what is asserted holds for both.
        sample.size = next((sample.values[name] for name in bounds if name in sample.values), sample.size)
        # A loop's bounds may depend on the block, as in causal attention: try the first block and the last.
        for last in (False, True)[: 1 + bool(outer)]:
            point = sample.copy()
            _settle(point, edge, about, outer, last)
            if (count := _reach(point, edge)) is None:
                continue
            verdicts = [_passes(arithmetic, op, edge, point) for op in (edge.read, reduction)]
            if False not in verdicts:
                return Witness(point, count, all(verdicts) and _loops_reach(point, edge))
    return None


def _divides(indices: Indices, edge: Edge) -> bool:
    """The quick answer for a size that is a whole number of tiles."""
    extent = indices.variables[edge.lane].stop
    if (
        not isinstance(extent, int)
        or known_factor(edge.size) % extent
        or slope(edge.position, edge.lane) != 1
    ):
        return False
    return all(known_factor(part) % extent == 0 or str(part) == edge.lane for part in terms(edge.position))


def _settle(point: Point, edge: Edge, about: set[str], outer: list[str], last: bool) -> None:
    """Gives values to the data, and to the variables that only bound those of the position."""
    variables = point.indices.variables
    excess = subtract(edge.position, edge.size)
    for name in about:
        if name in variables and variables[name].kind == "data":
            rate = slope(excess, name)
            point.values[name] = 0 if rate is not None and sign(rate) == 1 else point.size
    for name in outer:
        if name not in point.values and (values := point.range(name)):
            unbounded = variables[name].stop is None
            point.values[name] = (
                values[0] if not last else _last_block(point, name) if unbounded else values[-1]
            )


def _last_block(point: Point, name: str) -> int:
    """With no grid in sight: the last value that keeps a stored tile inside its array."""
    indices = point.indices
    for op in indices.structure.ops(Kind.STORE, Kind.SCATTER):
        if access := indices.access(op):
            for position, size in zip(access.positions, access.sizes, strict=True):
                if (rate := point(slope(position, name))) and (end := point(size)):
                    return int(max((end - 1) // rate, 0))
    return 0


def _reach(point: Point, edge: Edge) -> int | None:
    """Moves the point to the first lane that is padding, spending the size on the coarsest terms first."""
    assert isinstance(edge.position, Sym)
    varying = set(point.indices.varying(edge.position, "block", "lane", "counter"))
    remaining = point(edge.size)
    free: dict[Atom, int] = {}
    for monomial, factor in edge.position.terms.items():
        moving = [atom for atom in monomial if not varying.isdisjoint(names(term((atom,), 1)))]
        scale = point(term(tuple(atom for atom in monomial if atom not in moving), factor))
        if len(moving) > 1 or scale is None or remaining is None:
            return None
        if moving:
            free[moving[0]] = free.get(moving[0], 0) + scale
        else:
            remaining -= scale
    for atom, scale in sorted(free.items(), key=lambda item: (-item[1], item[0].text == edge.lane)):
        if scale <= 0 or not (values := _values(point, atom)):
            return None
        wanted = (
            -(-remaining // scale)
            if atom.text == edge.lane and scale == min(free.values())
            else remaining // scale
        )
        chosen = values[max(0, min((wanted - values.start) // values.step, len(values) - 1))]
        point.values[atom.text] = chosen
        remaining -= chosen * scale
    lane, lanes = point.values[edge.lane], point.range(edge.lane)
    return len(lanes) - lane if lanes and remaining <= 0 < lane else None


def _values(point: Point, atom: Atom) -> range | None:
    """What a variable, or an operation on variables, can be in any block."""
    variable = point.indices.variables.get(atom.text)
    if variable is None:
        return range(point(atom.args[1]) or 0 if atom.op == "%" else 1 << 62)
    if variable.kind == "block" and not isinstance(variable.stop, int):
        return range(1 << 62)
    point.begin(variable.start, variable.stop, variable.step)
    values = point.range(atom.text)
    if values is None or values.step < 0:
        return None
    shifts = [
        point(slope(variable.start, name)) or 1 for name in point.indices.varying(variable.start, "block")
    ]
    step = math.gcd(values.step, *shifts)
    return range(values.start % step, values.stop, step) if shifts else values


def _passes(arithmetic: Arithmetic, op: Op, edge: Edge, point: Point) -> bool | None:
    """Whether the conditions on the way let the lane through. None where one of them may be about padding."""
    indices = arithmetic.indices
    own = names(edge.position) | names(edge.size)
    verdict: bool | None = True
    for condition, holds in indices.structure.guards(op):
        test = indices.of(condition)
        if indices.varying(test) and own.isdisjoint(indices.varying(test)):
            continue  # It chooses among rows, say.
        value = point(test)
        if (
            value is not None
            and holds is not None
            and bool(value) != holds
            and not own.isdisjoint(names(test))
        ):
            return False
        if value is None or holds is None or not names(test) <= own:
            verdict = None
    return verdict


def _loops_reach(point: Point, edge: Edge) -> bool:
    """A bound in other symbols is believed if, with all sizes equal, it ends the loop at this very tile."""
    indices = point.indices
    own = names(edge.position) | names(edge.size)
    for name in indices.varying(edge.position, "counter"):
        stop, values = indices.variables[name].stop, point.range(name)
        foreign = names(stop) - own - indices.variables.keys()
        if foreign and not (values and point.values.get(name) == values[-1]):
            return False
    return (
        all(name in names(edge.size) for name in indices.varying(edge.position, "data")) or edge.axis is None
    )
