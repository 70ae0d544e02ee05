from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tile_analyzer.rules.analysis import Analysis
from tile_analyzer.rules.analysis.algebra import all_atoms, names, slope
from tile_analyzer.rules.analysis.arithmetic import ROUND_SIZES, Point
from tile_analyzer.rules.analysis.flow import trace
from tile_analyzer.rules.analysis.indices import BLOCK_IDS, Access, accessed_tile, may_be_integer
from tile_analyzer.rules.analysis.structure import maker, uncast
from tile_analyzer.rules.rule import Hazard, Manual, rule
from tile_compiler.enums import MemoryOrder
from tile_compiler.ir.core import Kind, Op, Value
from tile_compiler.symbols import Dim

MANUAL = Manual(
    "store-race",
    "Several blocks store different data at the same place.",
    why="""
        Blocks run in any order, so the last one to arrive wins, and that changes from run to run. With a
        grid of one block the kernel is right, which is how it passes a small test. Loading, changing and
        storing a shared element loses updates in the same way.
    """,
    bad="""
        @ct.kernel
        def total(X, Out, TILE: ct.Constant[int]):
            x = ct.load(X, (ct.bid(0),), (TILE,), padding_mode=ct.PaddingMode.ZERO)
            ct.store(Out, (0,), ct.sum(x))
    """,
    good="""
        @ct.kernel
        def total(X, Out, TILE: ct.Constant[int]):
            x = ct.load(X, (ct.bid(0),), (TILE,), padding_mode=ct.PaddingMode.ZERO)
            ct.atomic_add(Out, (0,), ct.sum(x))
    """,
    silent="""
        The update is atomic or under a lock; a condition or a mask leaves one block to store; every block
        stores the same data; the grid has one block on that axis; or the place is itself loaded from
        memory.
    """,
)

_ATOMICS = (Kind.ATOMIC, Kind.ATOMIC_CAS)
_UNKNOWABLE = frozenset([*_ATOMICS, Kind.OPAQUE, Kind.POISON])


class Clash(NamedTuple):
    """Two blocks at one element. The first is block 0."""

    axis: int
    first: Point
    second: Point


@rule(MANUAL)
def store_race(analysis: Analysis) -> Iterator[Hazard]:
    structure, indices = analysis.structure, analysis.indices
    read = {op.attributes["axis"] for op in structure.ops(Kind.BLOCK_ID)}
    axes = [
        axis
        for axis, extent in enumerate(indices.grid)
        if extent != 1 and (axis in read or extent is not None)
    ]
    for store in structure.ops(Kind.STORE, Kind.SCATTER) if axes else ():
        if store.attributes.get("memory_order") not in (None, MemoryOrder.WEAK):
            continue
        if (access := indices.access(store)) is None:
            continue
        for clash in _clashes(analysis, store, access, axes):
            if (what := _conflict(analysis, store, access, clash)) and _both_store(
                analysis, store, access, clash
            ):
                yield _hazard(analysis, store, access, clash, what)
                break


def _hazard(analysis: Analysis, store: Op, access: Access, clash: Clash, what: str) -> Hazard:
    block = BLOCK_IDS[clash.axis].text
    # The clash may hang on a symbol, as in `bid // splits`, which could be 1.
    divisors = [
        part
        for position in access.positions
        for atom in all_atoms(position)
        if any(block in names(argument) for argument in atom.args)
        for part in atom.args
        if not names(part) <= analysis.indices.variables.keys()
    ]
    name = analysis.structure.name(access.array)
    return Hazard(
        store.location,
        f"blocks race to store into `{name}`: {clash.first.describe(*divisors)}"
        f"those where {block} is 0 and {clash.second.values[block]} {what}",
        not divisors or analysis.premises.source != "body",
        help="give each block a place of its own, use an atomic, or let only one block store",
    )


def _clashes(analysis: Analysis, store: Op, access: Access, axes: list[int]) -> Iterator[Clash]:
    indices = analysis.indices
    about = indices.closure(*access.positions)
    for axis in axes:
        block = BLOCK_IDS[axis].text
        if store.kind is Kind.STORE and any(slope(at, block) not in (0, None) for at in access.positions):
            continue
        divisors = [
            atom.args[1]
            for position in access.positions
            for atom in all_atoms(position)
            if atom.op == "%" and atom.args[0] == BLOCK_IDS[axis]
        ]
        for first in analysis.arithmetic.points(about, ROUND_SIZES[:1]):
            first.values |= {name: 0 for name in about if _is_data(analysis, name)} | {
                str(b): 0 for b in BLOCK_IDS
            }
            first.values |= {f"num_blocks({other})": 1 << 20 for other in range(3)}
            limit = first(indices.grid[axis])
            for other in (1, *filter(None, map(first, divisors))):
                second = first.copy()
                second.values[block] = other
                if (limit is None or other < limit) and _meet(access, start := first.copy(), second):
                    yield Clash(axis, start, second)


def _is_data(analysis: Analysis, name: str) -> bool:
    return name in analysis.indices.variables and analysis.indices.variables[name].kind == "data"


def _meet(access: Access, first: Point, second: Point) -> bool:
    """Moves the first block along its lanes to the element at which the second one starts."""
    if not (first.begin(*access.positions) and second.begin(*access.positions)):
        return False
    for position in access.positions:
        here, there = first(position), second(position)
        if here is None or there is None:
            return False
        lanes = first.indices.varying(position, "lane")
        if here != there and len(lanes) == 1 and (rate := first(slope(position, lanes[0]))):
            if (lane := (there - here) // rate) not in (first.range(lanes[0]) or ()):
                return False
            first.values[lanes[0]] = lane
    return all(first(position) == second(position) for position in access.positions)


def _depends(analysis: Analysis, values: list[Value], axis: int) -> bool:
    """Whether something may differ between blocks along that axis."""
    return any(
        op.kind in _UNKNOWABLE or (op.kind is Kind.BLOCK_ID and op.attributes["axis"] in (axis, None))
        for value in analysis.structure.upstream(values)
        if (op := value.op) is not None
    )


def _conflict(analysis: Analysis, store: Op, access: Access, clash: Clash) -> str | None:
    """What the two blocks do, if the outcome depends on their order."""
    indices, tile = analysis.indices, accessed_tile(store)

    def differs(*dims: Dim) -> bool:
        if not (clash.first.begin(*dims) and clash.second.begin(*dims)):
            return False
        pairs = [(clash.first(dim), clash.second(dim)) for dim in dims]
        return any(None not in pair and pair[0] != pair[1] for pair in pairs)

    def is_data(value: Value, lanes: tuple[Dim, ...]) -> bool:
        """Arithmetic on indices is computed, not followed: `bid // 2` is the same in blocks 0 and 1."""
        if may_be_integer(value) and not indices.varying(number := indices.at(value, lanes), "data"):
            numbers.append(number)
            return False
        return True

    numbers: list[Dim] = []
    for value, lanes in trace(indices, [(tile, indices.lanes(tile))], is_data):
        op = maker(value)
        if op is not None and op.kind in (Kind.LOAD, Kind.GATHER) and (source := indices.access(op, lanes)):
            if source.array is access.array and source.positions == access.positions:
                if uncast(tile) is not value:
                    return "both load, change and store the same element"
                continue
            numbers += source.positions
            loaded = [
                indices.variables[name].value
                for at in source.positions
                for name in indices.varying(at, "data")
            ]
            for at in filter(None, [*loaded, source.array]):
                numbers += _indices_behind(analysis, at)
    return "write different data to the same element" if any(map(differs, numbers)) else None


def _indices_behind(analysis: Analysis, value: Value) -> Iterator[Dim]:
    """The places from which a loaded index came, and the bounds of a slice."""
    indices = analysis.indices
    for source in analysis.structure.upstream([value]):
        if (op := source.op) is not None and op.kind is Kind.ARRAY_SLICE:
            yield indices.of(op.operands[1])
        elif op is not None and op.kind in (Kind.LOAD, Kind.GATHER) and (access := indices.access(op)):
            yield from access.positions


def _both_store(analysis: Analysis, store: Op, access: Access, clash: Clash) -> bool:
    structure, indices = analysis.structure, analysis.indices
    branches = [op.operands[0] for op in structure.ops(Kind.IF) if structure.rank(op) < structure.rank(store)]
    if structure.ops(*_ATOMICS) and any(v.op and v.op.kind in _ATOMICS for v in structure.upstream(branches)):
        return False  # A lock, or a ticket that picks the last block.
    about = indices.closure(*access.positions)
    loaded = [indices.variables[name].value for name in about if _is_data(analysis, name)]
    if _depends(analysis, [access.array, *filter(None, loaded)], clash.axis):
        return False
    tests = [(guard.condition, guard.holds) for guard in structure.guards(store)]
    if store.kind is Kind.SCATTER:
        tests.append((store.operands[1], True))
    for condition, holds in tests:
        test = indices.of(condition)
        lanes = indices.varying(test, "lane")
        if _depends(analysis, [condition], clash.axis) or any(clash.first.values.get(lane) for lane in lanes):
            for point in (clash.first, clash.second):
                if (
                    holds is None
                    or not point.begin(test)
                    or (value := point(test)) is None
                    or bool(value) != holds
                ):
                    return False
            if (
                any(atom.op == "==" for atom in all_atoms(test))
                and not names(test) <= indices.variables.keys()
            ):
                return False  # With other sizes it may single out one of these very blocks.
    counters = [
        indices.of(loop.regions[0].parameters[0]) for loop in structure.loops(store) if loop.kind is Kind.FOR
    ]
    return clash.first.begin(*counters) and clash.second.begin(*counters)
