"""`# tile-lint: ignore[rule, ...]` at the end of a line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tile_compiler.diagnostics import TextEdit
from tile_compiler.locations import Span

_MARK = re.compile(r"#\s*tile-lint\s*:\s*(?:ignore\s*\[([^\]#]*)\])?")
# Strings are matched only to be skipped. One that is left open ends with its line, or with the file.
STRING_OR_COMMENT = re.compile(
    r"""
      \#[^\n]*
    | \"\"\"(?:[^"\\]++|\\.|"(?!""))*+(?:\"\"\")?
    | '''(?:[^'\\]++|\\.|'(?!''))*+(?:''')?
    | "(?:[^"\\\n]++|\\.)*+"?
    | '(?:[^'\\\n]++|\\.)*+'?
    """,
    re.VERBOSE | re.DOTALL,
)


class Suppression(NamedTuple):
    span: Span
    rules: tuple[tuple[str, Span], ...]  # Empty where the comment is malformed.


def comments(text: str) -> Iterator[tuple[int, int, str]]:
    """The line, column and text of each comment. Unlike `tokenize`, it is quick and takes half-typed code."""
    line, position = 1, 0
    for match in STRING_OR_COMMENT.finditer(text):
        if text[start := match.start()] == "#":
            line += text.count("\n", position, start)
            position = start
            yield line, start - text.rfind("\n", 0, start), match[0]


@lru_cache(maxsize=16)
def find_suppressions(path: str, text: str) -> tuple[Suppression, ...]:
    """The lines of `text` end in a line feed."""
    if "tile-lint" not in text:
        return ()
    found = []
    for line, column, comment in comments(text):
        for mark in _MARK.finditer(comment):
            names = re.finditer(r"[^\s,]+", mark[1] or "")
            start = column + mark.start(1)
            rules = tuple(
                (name[0], Span(path, line, start + name.start(), line, start + name.end())) for name in names
            )
            end = mark.end() if mark[1] is not None else len(comment.rstrip())
            found.append(Suppression(Span(path, line, column + mark.start(), line, column + end), rules))
    return tuple(found)


def suppressing_edit(path: str, lines: list[str], line: int, rule: str) -> TextEdit | None:
    """Adds `rule` to the line's suppression, or adds one. None where the line cannot take a comment."""
    for suppression in find_suppressions(path, "\n".join(lines)):
        if suppression.span.line == line and suppression.rules:
            last = suppression.rules[-1][1]
            return TextEdit(last._replace(column=last.end_column), f", {rule}")
    code, addition = lines[line - 1].rstrip(), f"  # tile-lint: ignore[{rule}]"
    if code.endswith("\\"):
        return None
    if not any(found == line for found, _, _ in comments("\n".join([*lines[: line - 1], code + addition]))):
        return None  # The line ends inside a string.
    return TextEdit(Span(path, line, len(code) + 1, line, len(lines[line - 1]) + 1), addition)
