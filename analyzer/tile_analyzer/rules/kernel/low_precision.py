from __future__ import annotations

from collections.abc import Iterator

from tile_analyzer.rules.analysis import Analysis
from tile_analyzer.rules.analysis.algebra import integral, multiply, names, subtract
from tile_analyzer.rules.analysis.structure import LOOPS, carried, dtype_of, maker, shape_of, uncast
from tile_analyzer.rules.rule import Hazard, Manual, rule
from tile_compiler.dtypes import bfloat16, float16
from tile_compiler.ir.core import Kind, Op, Value
from tile_compiler.symbols import Dim, apply, product

MANUAL = Manual(
    "low-precision-accumulator",
    "A long sum or a chain of matrix products is kept in half precision.",
    why="""
        `ct.sum` adds in the dtype of its tile, and `ct.mma` in that of its accumulator. In float16 a total
        stops growing by ones at 2,048 and overflows at 65,504; in bfloat16 it stops at 256.
    """,
    bad="""
        # tile-sig: X: float16[M, 4096], Out: float32[M]
        @ct.kernel
        def energy(X, Out):
            x = ct.load(X, (ct.bid(0), 0), (1, 4096))
            ct.store(Out, (ct.bid(0),), ct.sum(x * x, axis=1))
    """,
    good="""
        # tile-sig: X: float16[M, 4096], Out: float32[M]
        @ct.kernel
        def energy(X, Out):
            x = ct.load(X, (ct.bid(0), 0), (1, 4096)).astype(ct.float32)
            ct.store(Out, (ct.bid(0),), ct.sum(x * x, axis=1))
    """,
    silent="""
        In float32, and where the dtype is not known; for a maximum or minimum; for fewer than 256 terms in
        one sum, or fewer than 16 rounds of a loop that adds fewer than 256 terms in all.
    """,
)

_HALVES = frozenset([float16, bfloat16])
_LONG_SUM = 256
_LONG_LOOP = 16


def _is_half(value: Value) -> bool:
    return dtype_of(value).options <= _HALVES


@rule(MANUAL)
def low_precision_accumulator(analysis: Analysis) -> Iterator[Hazard]:
    structure = analysis.structure
    reported: set[Op | None] = set()
    for op in structure.ops(Kind.REDUCE, Kind.SCAN):
        if op.attributes["fn"] == "add" and _is_half(op.results[0]) and (terms := _terms(op)) is not None:
            for hazard in _judge(analysis, op, op.results[0], 1, terms):
                reported.add(op)
                yield hazard
    for loop in structure.ops(*LOOPS):
        for total in filter(_is_half, carried(loop)):
            for following, _ in structure.arrivals(total):
                if (update := _accumulation(total, following)) is not None:
                    parts = [update, *(maker(uncast(operand)) for operand in update.operands)]
                    if reported.isdisjoint(parts):
                        terms = next(filter(lambda n: n is not None, map(_terms, filter(None, parts))), None)
                        yield from _judge(
                            analysis, update, total, _rounds(analysis, loop), 1 if terms is None else terms
                        )


def _terms(op: Op) -> Dim | None:
    """How many numbers one element of the result adds up."""
    shape = shape_of(op.operands[0]) if op.operands else None
    if not shape or op.kind not in (Kind.MMA, Kind.REDUCE, Kind.SCAN):
        return None
    axes = [-1] if op.kind is Kind.MMA else op.attributes.get("axes") or [op.attributes.get("axis")]
    return None if None in axes else integral(product(tuple(shape[axis] for axis in axes)))


def _accumulation(total: Value, following: Value, depth: int = 8) -> Op | None:
    """The addition or `mma` through which a carried total reaches its next value."""
    op = maker(uncast(following))
    if op is None or depth == 0:
        return None
    if op.kind is Kind.MMA or (op.kind is Kind.BINARY and op.attributes["fn"] in ("add", "sub")):
        for operand in op.operands[2:] if op.kind is Kind.MMA else op.operands:
            if _is_rescaled(total, operand):
                return op
            if inner := _accumulation(total, operand, depth // 2):
                return inner
    return None


def _is_rescaled(total: Value, value: Value) -> bool:
    op = maker(value := uncast(value))
    scaled = op is not None and op.attributes.get("fn") == "mul" and total in map(uncast, op.operands)
    return value is total or scaled


def _rounds(analysis: Analysis, loop: Op) -> Dim | None:
    if loop.kind is not Kind.FOR:
        return None
    start, stop, step = map(analysis.indices.of, loop.operands[:3])
    span = subtract(stop, start)
    if step == 0 or (highest := analysis.indices.highest(span)) is None:
        return None
    rounds: Dim = apply("cdiv", highest, step)
    return rounds


def _judge(analysis: Analysis, op: Op, total: Value, rounds: Dim | None, terms: Dim) -> Iterator[Hazard]:
    dtype = dtype_of(total)
    advice = (
        "keep the accumulator in `ct.float32`" if rounds != 1 else "convert with `.astype(ct.float32)` first"
    )
    advice += ", and narrow only the result"
    if rounds is None:
        yield Hazard(op.location, f"this loop accumulates in {dtype}, however long it runs", help=advice)
        return
    count = multiply(rounds, terms)

    def is_long(count: int, rounds: int) -> bool:
        return count >= _LONG_SUM or rounds >= _LONG_LOOP

    point = analysis.arithmetic.example([count, rounds], is_long)
    # A tile's extent that nothing fixes may be long or short. A loop over an array grows with the array.
    open_extent = not names(count).isdisjoint(analysis.arithmetic.extents) and isinstance(rounds, int)
    if point is not None or open_extent:
        many = f"{point.describe(count)}{point(count)}" if point and not open_extent else str(count)
        stall = "256" if dtype is bfloat16 else "2048"
        message = f"{many} terms are added up in {dtype}, where adding 1 to {stall} changes nothing"
        yield Hazard(op.location, message, not open_extent, help=advice)
