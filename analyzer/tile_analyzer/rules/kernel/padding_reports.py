"""What the two padding rules say and offer."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tile_analyzer.rules.analysis import Analysis
from tile_analyzer.rules.analysis.structure import dtype_of, function_of
from tile_compiler.diagnostics import Fix, Rewrite
from tile_compiler.enums import PaddingMode
from tile_compiler.ir.core import Kind, Op

if TYPE_CHECKING:
    from tile_analyzer.rules.analysis.padding.leaks import Leak

_NOUNS = {"add": "sum", "mul": "product", "min": "minimum", "max": "maximum", "custom": "reduction"}


def leaks_of(analysis: Analysis) -> list[Leak]:
    return analysis.padding.leaks if analysis.structure.ops(Kind.REDUCE, Kind.SCAN, Kind.MMA) else []


def worth_reporting(leaks: Iterable[Leak]) -> list[Leak]:
    """One for each read, a proven one if there is any."""
    chosen: dict[Op, Leak] = {}
    for leak in sorted(leaks, key=lambda leak: not leak.ragged):
        reduction, edge = leak.meeting.reduction, leak.meeting.edge
        # An axis that a matrix product takes in one tile is a head size or the like, and fills that tile.
        whole = reduction.kind is Kind.MMA and str(edge.position) == edge.lane
        if leak.ragged or not whole:
            chosen.setdefault(leak.meeting.read, leak)
    return list(chosen.values())


def noun(reduction: Op) -> str:
    if reduction.kind is Kind.MMA:
        return "matrix product"
    return "scan" if reduction.kind is Kind.SCAN else _NOUNS[function_of(reduction)]


def lanes_text(analysis: Analysis, leak: Leak) -> str:
    """ "with N=1000, the last 24 of 1024 lanes lie outside `X`" """
    edge, (point, count, _) = leak.meeting.edge, leak.meeting.witness
    extent = analysis.indices.variables[edge.lane].stop
    given = point.describe(edge.size, extent)
    lanes = (
        f"the last {count} of {point(extent)} lanes are"
        if count > 1
        else f"the last of {point(extent)} lanes is"
    )
    if leak.meeting.axis is None:
        return f"{given}{lanes} masked off"
    name = analysis.structure.name(leak.meeting.read.operands[0])
    size = f", which has {edge.size} elements" if isinstance(edge.size, int) else ""
    return f"{given}{lanes} past the end of axis {leak.meeting.axis} of `{name}`{size}"


def padding_fix(load: Op, mode: PaddingMode | None) -> Fix | None:
    """Sets `padding_mode` in a call of `ct.load`."""
    call = load.location.node
    if mode is None or load.kind is not Kind.LOAD or not isinstance(call, ast.Call):
        return None
    arguments: list[ast.AST] = [*call.args, *call.keywords]
    named = {keyword.arg: keyword for keyword in call.keywords}
    if (
        not isinstance(call.func, ast.Attribute)
        or len(call.args) + len(named.keys() & {"array", "index", "shape"}) < 3
    ):
        return None  # A tiled view's load takes its padding from the view.
    option = call.func.value, f".PaddingMode.{mode.name}"
    if "padding_mode" in named:
        rewrite = Rewrite(load.location.at(named["padding_mode"].value), option)
    else:
        rewrite = Rewrite(load.location.at(arguments[-1]), (arguments[-1], ", padding_mode=", *option))
    holds = mode is PaddingMode.ZERO or all(
        option.is_float and not option.is_restricted for option in dtype_of(load.results[0]).options
    )
    # Another caller of a helper may rely on the padding that it has now.
    shared = "padding_mode" in named and load.location.caller is not None
    return Fix(f"Pad with PaddingMode.{mode.name}", (rewrite,), safe=holds and not shared)


def advice(leak: Leak, mode: PaddingMode | None) -> str:
    if mode is None:
        return f"clear these lanes with `ct.where` just before the {noun(leak.meeting.reduction)}"
    if leak.meeting.read.kind is Kind.GATHER:
        value = {PaddingMode.ZERO: "0", PaddingMode.NEG_INF: "-math.inf"}.get(mode, "math.inf")
        return f"gather with `padding_value={value}`, or clear these lanes with `ct.where`"
    return f"load with `padding_mode=ct.PaddingMode.{mode.name}`, or clear these lanes with `ct.where`"
