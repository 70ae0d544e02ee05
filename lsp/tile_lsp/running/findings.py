"""The last run's findings, kept at their lines while the text changes."""

from __future__ import annotations

from collections.abc import Callable
from difflib import SequenceMatcher

from tile_compiler.diagnostics import Diagnostic
from tile_compiler.locations import Span

_MAX_COMPARED_LINES = 2000  # Diffing is quadratic at worst. Findings inside a larger change are cleared.


class RunFindings:
    def __init__(self, diagnostics: list[Diagnostic], lines_of: Callable[[str], list[str]]) -> None:
        """`lines_of` gives the text that the run saw."""
        self.diagnostics = diagnostics
        self._seen = {span.path: lines_of(span.path) for each in diagnostics for span in _spans(each)}

    def follow(self, lines_of: Callable[[str], list[str]]) -> None:
        """Moves each place with its lines. A finding, or a caller of one, goes when its line changes."""
        for path, old in self._seen.items():
            if self.diagnostics and (new := lines_of(path)) != old:
                self._seen[path] = new
                lines = _surviving_lines(old, new)
                self.diagnostics = [moved for each in self.diagnostics if (moved := _move(each, path, lines))]


def _spans(diagnostic: Diagnostic) -> list[Span]:
    return [frame.span for frame in diagnostic.stack] + [note.span for note in diagnostic.related]


def _move(diagnostic: Diagnostic, path: str, lines: dict[int, int]) -> Diagnostic | None:
    def move(span: Span) -> Span | None:
        if span.path != path:
            return span
        if any(line not in lines for line in range(span.line, span.end_line + 1)):
            return None
        return span._replace(line=lines[span.line], end_line=lines[span.end_line])

    if move(diagnostic.span) is None:
        return None
    return diagnostic._replace(
        stack=tuple(frame._replace(span=span) for frame in diagnostic.stack if (span := move(frame.span))),
        related=tuple(note._replace(span=span) for note in diagnostic.related if (span := move(note.span))),
    )


def _surviving_lines(old: list[str], new: list[str]) -> dict[int, int]:
    """The new number of each line that did not change."""
    head = _common_length(old, new)
    tail = _common_length(old[head:][::-1], new[head:][::-1])
    blocks = [(0, 0, head), (len(old) - tail, len(new) - tail, tail)]
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    if min(len(before), len(after)) <= _MAX_COMPARED_LINES:
        matches = SequenceMatcher(None, before, after).get_matching_blocks()
        blocks += [(head + source, head + target, size) for source, target, size in matches]
    return {source + step: target + step for source, target, size in blocks for step in range(1, size + 1)}


def _common_length(first: list[str], second: list[str]) -> int:
    differences = (index for index, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(first), len(second)))
