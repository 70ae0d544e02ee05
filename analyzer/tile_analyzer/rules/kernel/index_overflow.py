from __future__ import annotations

import ast
from collections.abc import Iterator

from tile_analyzer.rules.analysis import Analysis
from tile_analyzer.rules.analysis.algebra import integral, terms
from tile_analyzer.rules.analysis.indices import ELEMENT_ACCESSES, index_operands
from tile_analyzer.rules.analysis.structure import RECASTS, dtype_of, maker
from tile_analyzer.rules.rule import Hazard, Manual, rule
from tile_compiler.diagnostics import Label
from tile_compiler.dtypes import int32, int64
from tile_compiler.ir.core import Kind, Op, Value
from tile_compiler.symbols import Dim, known_factor, product
from tile_compiler.types import ArrayType

MANUAL = Manual(
    "index-overflow",
    "An offset into an array of more than 2^31 elements is a product in int32.",
    why="""
        Block ids, sizes and most indices are int32, and their products wrap. The offset turns negative, so
        a gather gives padding and a scatter is dropped, for the upper part of the array only. Widening the
        product afterwards is too late. `tile-run --sanitize` reports the same rule when an index really
        wraps.
    """,
    bad="""
        # tile-sig: Table: bfloat16[2457600000], Ids: int32[N], Out: bfloat16[N, 4096]
        @ct.kernel
        def lookup(Table: ct.IndexedWithInt64[ct.Array], Ids, Out):
            token = ct.load(Ids, (ct.bid(0),), ())
            row = ct.gather(Table, token * 4096 + ct.arange(4096, dtype=ct.int32))
            ct.store(Out, (ct.bid(0), 0), row[None, :])
    """,
    good="""
        # tile-sig: Table: bfloat16[2457600000], Ids: int32[N], Out: bfloat16[N, 4096]
        @ct.kernel
        def lookup(Table: ct.IndexedWithInt64[ct.Array], Ids, Out):
            token = ct.load(Ids, (ct.bid(0),), ()).astype(ct.int64)
            row = ct.gather(Table, token * 4096 + ct.arange(4096, dtype=ct.int32))
            ct.store(Out, (ct.bid(0), 0), row[None, :])
    """,
    silent="""
        A factor is widened first; the array is smaller; or the grid and the loops keep the product in
        range. It is `info` where the size is not known and only `ct.IndexedWithInt64` hints that the array
        is large.
    """,
)

_LIMIT = 1 << 31


@rule(MANUAL)
def index_overflow(analysis: Analysis) -> Iterator[Hazard]:
    reported: set[Op] = set()
    for op in analysis.structure.ops(*ELEMENT_ACCESSES, Kind.ARRAY_SLICE, Kind.LOAD, Kind.STORE):
        for offset, size in _offsets(analysis, op):
            for multiplication, highest in _suspects(analysis, offset):
                known = isinstance(size, int) or highest is not None
                if multiplication not in reported and (known or op.kind not in (Kind.LOAD, Kind.STORE)):
                    reported.add(multiplication)
                    yield _hazard(analysis, op, multiplication, size, highest)


def _offsets(analysis: Analysis, op: Op) -> Iterator[tuple[Value, Dim | None]]:
    """The indices of an access that may have to pass 2^31, each with how far it must reach."""
    array = op.operands[0].type
    if not isinstance(array, ArrayType):
        return
    sizes = array.shape or ()
    wide = array.index_dtype is int64
    if (
        not wide
        and not any(isinstance(size, int) and size > _LIMIT for size in sizes)
        and not op.attributes.get("raw")
    ):
        return
    pairs: list[tuple[Value, Dim | None]]
    if op.kind is Kind.ARRAY_SLICE:
        axis = op.attributes["axis"]
        pairs = [(bound, sizes[axis] if sizes and axis is not None else None) for bound in op.operands[1:]]
    elif op.attributes.get("raw"):
        pairs = [(op.operands[-1], product(sizes) if sizes and None not in sizes else None)]  # type: ignore[arg-type]
    elif op.kind in ELEMENT_ACCESSES:
        pairs = [
            (at, sizes[axis] if axis < len(sizes) else None) for axis, at in enumerate(index_operands(op))
        ]
    else:
        pairs = [
            (at, size // step if isinstance(size := sizes[axis], int) and isinstance(step, int) else None)
            for at, (axis, _, step) in zip(index_operands(op), analysis.indices.tile_axes(op), strict=False)
            if axis < len(sizes)
        ]
    for offset, size in pairs:
        if size > _LIMIT if isinstance(size, int) else wide and _may_be_large(analysis, size):
            yield offset, size


def _may_be_large(analysis: Analysis, size: Dim | None) -> bool:
    if size is None:
        return True
    about = analysis.indices.closure(size := integral(size))
    return any((point(size) or 0) > _LIMIT for point in analysis.arithmetic.points(about, [2 * _LIMIT]))


def _suspects(analysis: Analysis, offset: Value) -> Iterator[tuple[Op, int | None]]:
    """The products that are known to pass 2^31; failing that, the coarsest one of unknown range."""
    indices = analysis.indices
    products = list(_products(analysis, offset))
    narrow = [op for op in products if dtype_of(op.results[0]) is int32]
    unbounded = []
    for op in narrow:
        value = indices.of(op.results[0])
        highest = indices.highest(value)
        if not isinstance(highest, int):
            unbounded.append((max((len(str(t).split("*")), known_factor(t)) for t in terms(value)), op))
        elif highest >= _LIMIT:
            yield op, highest
            return
    if unbounded and len(narrow) == len(products):  # Else the long stride is the one that was widened.
        yield max(unbounded, key=lambda entry: entry[0])[1], None


def _products(analysis: Analysis, offset: Value) -> Iterator[Op]:
    """The products among the terms of a sum."""
    pending, seen = [offset], {offset}
    while pending:
        value = pending.pop()
        op = maker(value)
        fn = op and op.attributes.get("fn")
        if op is not None and op.kind is Kind.BINARY and fn in ("mul", "shl"):
            yield op
        elif op is None or op.kind in RECASTS or (op.kind is Kind.BINARY and fn in ("add", "sub")):
            sources = [source for source in analysis.structure.inputs(value) if source not in seen]
            seen.update(sources)
            pending += reversed(sources)


def _hazard(
    analysis: Analysis, access: Op, multiplication: Op, size: Dim | None, highest: int | None
) -> Hazard:
    name = analysis.structure.name(access.operands[0])
    if highest is not None:
        witness = f"it reaches {highest:,}"
    elif isinstance(size, int):
        witness = f"an offset into `{name}` can reach {size - 1:,}"
    else:
        witness = f"`{name}` is indexed with int64, so it may be longer"
    node = multiplication.location.node
    factor = node.left if isinstance(node, ast.BinOp) else None
    example = f"`ct.astype({factor.id}, ct.int64)`" if isinstance(factor, ast.Name) else "`.astype(ct.int64)`"
    return Hazard(
        multiplication.location,
        f"this int32 product wraps past {_LIMIT - 1:,}, and {witness}",
        highest is not None or isinstance(size, int),
        (Label(access.location, f"it is an offset into `{name}` here"),),
        f"widen a factor before multiplying: {example}",
    )
