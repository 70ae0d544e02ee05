from __future__ import annotations

from collections.abc import Iterator

from tile_analyzer.rules.analysis import Analysis
from tile_analyzer.rules.analysis.padding.leaks import Leak
from tile_analyzer.rules.analysis.structure import shape_of
from tile_analyzer.rules.kernel.padding_reports import advice, lanes_text, noun, padding_fix, worth_reporting
from tile_analyzer.rules.rule import Hazard, Manual, rule
from tile_compiler.diagnostics import Label
from tile_compiler.ir.core import Op

MANUAL = Manual(
    "wrong-padding-identity",
    "By the time that padding is reduced, it is not the value that the reduction ignores.",
    why="""
        Zero is neutral only for a sum, and only while it stays zero. It wins a maximum of negative numbers,
        `exp` makes it one, and subtracting the mean makes it count in the variance. The result is right for
        sizes that fill the tile and wrong for the others.
    """,
    bad="""
        # tile-sig: X: float32[M, 1000], Y: float32[M, 1000], TILE=1024
        @ct.kernel
        def softmax(X, Y, TILE: ct.Constant[int]):
            x = ct.load(X, (ct.bid(0), 0), (1, TILE), padding_mode=ct.PaddingMode.ZERO)
            e = ct.exp(x - ct.max(x))
            ct.store(Y, (ct.bid(0), 0), e / ct.sum(e))
    """,
    good="""
        # tile-sig: X: float32[M, 1000], Y: float32[M, 1000], TILE=1024
        @ct.kernel
        def softmax(X, Y, TILE: ct.Constant[int]):
            x = ct.load(X, (ct.bid(0), 0), (1, TILE), padding_mode=ct.PaddingMode.NEG_INF)
            e = ct.exp(x - ct.max(x))
            ct.store(Y, (ct.bid(0), 0), e / ct.sum(e))
    """,
    silent="""
        The size is a whole number of tiles; the lanes are masked again before the reduction; or the value
        is neutral when it arrives, as zero is in `max(abs(x))` and minus infinity in `sum(exp(x))`. The
        padding value of `ct.gather` is followed too.
    """,
)


@rule(MANUAL)
def wrong_padding_identity(analysis: Analysis) -> Iterator[Hazard]:
    padding = analysis.padding
    # Of the reads that meet in one reduction, the widest is to blame: the scores, and not their bias.
    blamed: dict[Op, Leak] = {}
    for leak in sorted(
        padding.leaks, key=lambda leak: (not leak.ragged, -_rank(leak), _order(analysis, leak))
    ):
        if leak.content.sort != "undetermined" and not padding.is_compensated(leak.meeting.reduction):
            blamed.setdefault(leak.meeting.reduction, leak)
    for leak in worth_reporting(analysis, list(blamed.values())):
        read, reduction = leak.meeting.edge.read, leak.meeting.reduction
        held = f"{leak.content.number + 0:g}" if leak.content.sort == "number" else "values computed from it"
        mode = padding.cure(leak)
        yield Hazard(
            read.location,
            f"padding changes the result of a {noun(reduction)}: {lanes_text(analysis, leak)}",
            leak.ragged,
            (Label(reduction.location, f"here the padding lanes hold {held}"),),
            advice(leak, mode),
            padding_fix(read, mode),
        )


def _rank(leak: Leak) -> int:
    return len(shape_of(leak.meeting.edge.read.results[0]) or ())


def _order(analysis: Analysis, leak: Leak) -> int:
    return analysis.structure.rank(leak.meeting.edge.read)
