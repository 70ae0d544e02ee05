from __future__ import annotations

from collections.abc import Iterator

from tile_analyzer.rules.analysis import Analysis
from tile_analyzer.rules.analysis.algebra import all_atoms, integral, names
from tile_analyzer.rules.analysis.lanes import ELEMENTWISE
from tile_analyzer.rules.analysis.structure import dtype_of, initial, maker, shape_of
from tile_analyzer.rules.rule import Hazard, Manual, rule
from tile_compiler.diagnostics import Label
from tile_compiler.ir.core import Kind, Op, Value
from tile_compiler.symbols import Dim, product

MANUAL = Manual(
    "oversized-tile",
    "A tile that is reduced or multiplied is larger than the 256 KiB register file of a multiprocessor.",
    why="""
        Such a tile spills to memory, so the kernel runs many times slower, and NVIDIA's compiler can take
        minutes over it without a message.
    """,
    bad="""
        # tile-sig: X: float32[M, 131072], Out: float32[M]
        @ct.kernel
        def row_sum(X, Out):
            x = ct.load(X, (ct.bid(0), 0), (1, 131072))
            ct.store(Out, (ct.bid(0),), ct.sum(x, axis=1))
    """,
    good="""
        # tile-sig: X: float32[M, 131072], Out: float32[M]
        @ct.kernel
        def row_sum(X, Out):
            total = ct.zeros((1, 2048), ct.float32)
            for j in range(ct.num_tiles(X, 1, (1, 2048))):
                total += ct.load(X, (ct.bid(0), j), (1, 2048))
            ct.store(Out, (ct.bid(0),), ct.sum(total, axis=1))
    """,
    silent="""
        For a tile that is only used elementwise, and where its shape is not known. It is `info` where a
        launch rounds a size of any length up to one tile.
    """,
)

_REGISTER_FILE = 256 * 1024
_LONG_ROW = 131072
_PASSES_ON = ELEMENTWISE | {Kind.RESHAPE, Kind.PERMUTE, Kind.SCAN, Kind.MMA}


@rule(MANUAL)
def oversized_tile(analysis: Analysis) -> Iterator[Hazard]:
    reported: set[Op] = set()
    for op in analysis.structure.ops(Kind.MMA, Kind.REDUCE, Kind.SCAN):
        for tile in op.operands:
            count = _elements(tile)
            given = ""
            if not isinstance(count, int):
                given, count = _at_long_rows(analysis, count)
            size = count * min(dtype.bitwidth for dtype in dtype_of(tile).options) // 8
            if size > _REGISTER_FILE and (origin := _origin(analysis, tile)) and origin not in reported:
                reported.add(origin)
                use = {Kind.MMA: "a matrix product", Kind.SCAN: "a scan"}.get(op.kind, "a reduction")
                yield Hazard(
                    origin.location,
                    f"{given}a tile of {tile.type} takes {size // 1024} KiB, and the register file has 256",
                    not given,
                    (Label(op.location, f"{use} needs all of it at once"),),
                    "use a smaller tile, and loop over the rest",
                )


def _elements(tile: Value) -> Dim | None:
    shape = shape_of(tile)
    return None if shape is None else product(shape)


def _at_long_rows(analysis: Analysis, count: Dim | None) -> tuple[str, int]:
    """The size of a tile that grows with an array, for a long array."""
    if analysis.premises.source == "launch" and any(
        atom.op == "next_power_of_two" for atom in all_atoms(count)
    ):
        count = integral(count)
        if len(names(count)) == 1:
            for point in analysis.arithmetic.points(names(count), [_LONG_ROW]):
                return point.describe(count), point(count) or 0
    return "", 0


def _origin(analysis: Analysis, tile: Value) -> Op | None:
    """The first operation on the way that has as many elements. A constant counts only as an accumulator."""
    count = _elements(tile)
    while True:
        op = maker(tile)
        if op is None:
            first = initial(tile)
            sources = [first] if first else [passed for passed, _ in analysis.structure.arrivals(tile)]
        elif op.kind in _PASSES_ON:
            sources = list(op.operands[2:] if op.kind is Kind.MMA else op.operands[op.kind is Kind.SELECT :])
        else:
            return op
        sources = [source for source in sources if _elements(source) == count]
        if not sources:
            return op
        tile = min(sources, key=_is_filler)


def _is_filler(value: Value) -> bool:
    return value.op is not None and value.op.kind in (Kind.CONSTANT, Kind.BROADCAST)
