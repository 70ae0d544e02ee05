"""What a check found, as plain data that can cross between processes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from tile_analyzer.settings import SEVERITIES
from tile_compiler.diagnostics import Diagnostic, Related
from tile_compiler.locations import Span


class Evidence(NamedTuple):
    """One compilation of a kernel, for `--coverage`."""

    origin: str
    place: Span | None
    arguments: tuple[str, ...]  # Each as a comment would write it.
    left_open: tuple[str, ...]  # Parameters, or their dtypes and ranks.
    unknowns: tuple[Related, ...]


class KernelSummary(NamedTuple):
    span: Span
    name: str
    helper: bool
    coverage: str
    signatures: int
    evidence: tuple[Evidence, ...]


class Report:
    def __init__(self) -> None:
        self.diagnostics: list[Diagnostic] = []
        self.functions: list[KernelSummary] = []
        self.files = 0
        self.hidden = 0  # By a baseline.
        self.fixed: int | None = None  # None without `--fix`.

    @property
    def kernels(self) -> list[KernelSummary]:
        return [function for function in self.functions if not function.helper]

    def add(self, other: Report) -> None:
        self.diagnostics += other.diagnostics
        self.functions += other.functions
        self.files += other.files
        self.hidden += other.hidden

    def sort(self) -> None:
        self.diagnostics = merged(self.diagnostics)
        self.functions.sort(key=lambda function: function.span)

    def counts(self) -> list[tuple[str, str, int]]:
        """Rule, severity and number, the most frequent first."""
        counts = Counter((found.rule, found.severity) for found in self.diagnostics)
        return [(*key, count) for key, count in sorted(counts.items(), key=lambda item: (-item[1], item[0]))]


def merged(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """In a fixed order. Of those with one rule and stack, the gravest stays."""
    kept: dict[object, Diagnostic] = {}
    for found in sorted(
        diagnostics,
        key=lambda found: (found.stack, SEVERITIES.index(found.severity), found.rule, found.message),
    ):
        kept.setdefault((found.rule, found.stack), found)
    return list(kept.values())
