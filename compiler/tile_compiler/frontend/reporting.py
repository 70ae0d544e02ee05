"""Rejections become findings here, each fault once however many operations trip over it."""

from __future__ import annotations

import ast

from tile_compiler.diagnostics import Finding, Label
from tile_compiler.frontend import origins
from tile_compiler.frontend.advice import Site, advise, ir_value
from tile_compiler.ir.core import Value
from tile_compiler.locations import Location
from tile_compiler.semantics.builder import Builder
from tile_compiler.semantics.objects import describe
from tile_compiler.semantics.rejection import Rejection
from tile_compiler.values import Function

__all__ = ["Reporter", "Site"]

# These hold whatever the constants are, so a failed static assertion does not excuse them.
_UNCONDITIONAL = frozenset(["unsupported-syntax", "unknown-attribute", "call-arguments", "unsupported-call"])
_ORIGINS = {
    **dict.fromkeys(("shape-mismatch", "rank-mismatch", "invalid-axis"), origins.shape_origin),
    **dict.fromkeys(("dtype-mismatch", "unsupported-dtype", "implicit-cast"), origins.dtype_origin),
    "not-constant": origins.run_time_origin,
}
_MOST_LABELS = 6


class Reporter:
    def __init__(self, b: Builder) -> None:
        self.b = b
        self._by_cause: dict[object, int] = {}  # The index of the finding that each known cause gave.

    def report(
        self,
        rejection: Rejection,
        location: Location,
        site: Site | None = None,
        function: Function | None = None,
    ) -> None:
        if not self.b.facts.doomed or rejection.rule in _UNCONDITIONAL:
            self.record(rejection, location, self.b.facts.assumptions(), site, function)

    def record(
        self,
        rejection: Rejection,
        location: Location,
        assumptions: tuple[str, ...],
        site: Site | None = None,
        function: Function | None = None,
    ) -> None:
        findings = self.b.result.findings
        blamed = rejection.location or location
        suspects = self._suspects(rejection)
        own = [(rejection.rule, blamed.node)]
        if rejection.cause is not None and not _is_written_in(blamed.node, rejection.cause):
            own.append((rejection.rule, rejection.cause))  # type: ignore[arg-type]
        for cause in (*own, *suspects):
            index = self._by_cause.get(cause)
            # A fault that was seen only under an assumption must not hide one that needs none.
            if index is not None and set(findings[index].assumptions) <= set(assumptions):
                self._also_at(index, blamed)
                return
        self._by_cause.update(dict.fromkeys([*own, *suspects[:1]], len(findings)))
        site = site or Site(location.node)
        advise(rejection, location, site, function, self.b.result.kernel.location.node)
        labels = (*_operand_labels(rejection, location, site), *rejection.labels)
        findings.append(
            Finding(
                rejection.rule,
                rejection.message,
                blamed,
                kind=rejection.kind,
                labels=labels,
                help=rejection.help,
                fix=rejection.fix,
                assumptions=assumptions,
            )
        )

    def _suspects(self, rejection: Rejection) -> list[tuple[object, object]]:
        """Where each operand got the property that is at fault, the most recent first."""
        rule = (
            "shape-mismatch"
            if rejection.rule in ("backend-rejects", "path-dependent-type")
            else rejection.rule
        )
        trace = _ORIGINS.get(rule)
        if trace is None:
            return []
        values = [value for subject in rejection.subjects if (value := ir_value(subject))]
        sources = [trace(value) for value in values] or [
            s for s in rejection.subjects if rule == "not-constant"
        ]
        return [(trace, source) for source in sorted(sources, key=_recency, reverse=True)]

    def _also_at(self, index: int, location: Location) -> None:
        finding = self.b.result.findings[index]
        places = [finding.location.node, *(label.location.node for label in finding.labels)]
        if location.node not in places and len(places) <= _MOST_LABELS:
            labels = (*finding.labels, Label(location, "this fails for the same reason"))
            self.b.result.findings[index] = finding._replace(labels=labels)


def _recency(value: object) -> tuple[int, int]:
    if not isinstance(value, Value) or value.op is None:
        return 0, 0
    *_, outermost = value.op.location.chain()
    return getattr(outermost.node, "end_lineno", 0), getattr(value.op.location.node, "end_lineno", 0)


def _is_written_in(node: ast.AST, cause: object) -> bool:
    """The same wrong literal in two places is two faults."""
    return type(cause) is int and any(
        isinstance(n, ast.Constant) and n.value == cause for n in ast.walk(node)
    )


def _operand_labels(rejection: Rejection, location: Location, site: Site) -> list[Label]:
    subjects = [ir_value(subject) or subject for subject in rejection.subjects]
    labels = []
    pending = list(zip(site.nodes, site.values, strict=False))
    for node, value in pending:
        if any((ir_value(value) or value) is subject for subject in subjects):
            if not isinstance(node, ast.Constant):
                labels.append(Label(location.at(node), describe(value)))
        elif isinstance(node, ast.Tuple) and type(value) is tuple and len(node.elts) == len(value):
            pending += zip(node.elts, value, strict=True)
    return labels
