"""Parses half-typed text. A broken statement is replaced by poison, and every other keeps its position."""

from __future__ import annotations

import ast
import keyword
import re
import sys
import warnings
from typing import NamedTuple

from tile_compiler.comments.suppressions import STRING_OR_COMMENT

POISON_NAME = "__tilescope_poison__"
_MAX_REPAIRS = 20
_MAX_REPARSED = 1_000_000  # Characters, over all attempts.

_TOKEN = re.compile(rf"{STRING_OR_COMMENT.pattern} | \\\n | [][(){{}}\n]", STRING_OR_COMMENT.flags)
_UNREADABLE = re.compile("[\0\ud800-\udfff]")
_NAME = re.compile(r"[^\W\d]\w*")
_TARGETS = re.compile(r"(?:^|;)((?:[\w\s,()*]++=(?!=))++|\s*+\w++\s*+(?::[^=\n]*+|[-+*/@%&|^<>]{1,2})=)")
_DEFINED = re.compile(r"\s*(?:async\s+)?(?:def|class)\s+(\w+)")
_IMPORTED = re.compile(r"\s*(?:from\s[\w.\s]*?)?\bimport\b(.*)", re.DOTALL)
_NEWER_SYNTAX = (
    (r"^\s*(?:def|class)\s+\w+\s*\[|^\s*type\s+\w+.*=", (3, 12)),
    (r"""\b[fF][rR]?(["'])[^{\n]*\{[^}\n]*(?:\1|\\)[^\n]*\}[^\n]*\1""", (3, 12)),
    (r"""(?<![\w"'\\])[tT]["']|^\s*except\s+[\w.]+\s*,.*:""", (3, 14)),
)


class Fault(NamedTuple):
    """Lines and columns count from 1, within the text that was parsed."""

    rule: str
    message: str
    line: int
    column: int = 1
    end_column: int | None = None  # None: the end of the line.


def parse(text: str) -> list[ast.stmt] | Fault:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text).body
    except (RecursionError, MemoryError):
        lengths = list(map(len, text.split("\n")))  # Python does not say where.
        line = lengths.index(max(lengths)) + 1
        return Fault("too-large", "this statement is nested too deeply for Python to parse", line)
    except (SyntaxError, ValueError) as error:
        if found := _UNREADABLE.search(text):
            line, column = (
                text.count("\n", 0, found.end()) + 1,
                found.start() - text.rfind("\n", 0, found.end()),
            )
            what = "a NUL byte" if found[0] == "\0" else "half of a surrogate pair"
            return Fault("python-syntax", f"Python source cannot hold {what}", line, column, column + 1)
        if not isinstance(error, SyntaxError):
            return Fault("python-syntax", str(error), 1)
        return _fault(error, text.split("\n"))


def _fault(error: SyntaxError, lines: list[str]) -> Fault:
    line = min(max(error.lineno or 1, 1), len(lines))
    # Python's line numbers in a message would be those of the piece, not of the file.
    message = re.sub(r" \(detected at line \d+\)| on line \d+", "", error.msg)
    if header := re.search(r"expected an indented block .* on line (\d+)", error.msg):
        return Fault("python-syntax", message, int(header[1]), _indent(lines[int(header[1]) - 1]) + 1)
    if message.startswith(("too many nested", "too many levels")) or "integer string conversion" in message:
        return Fault("too-large", f"this is more than Python can parse: {message.partition(';')[0]}", line)
    for pattern, version in _NEWER_SYNTAX:
        if sys.version_info < version and re.search(pattern, lines[line - 1][:1000]):
            message += (
                f"; this looks like the syntax of Python {version[0]}.{version[1]} or later,"
                f" and tilescope is running on {sys.version_info.major}.{sys.version_info.minor}"
            )
            break
    column = max(min(error.offset or 1, len(lines[line - 1])), 1)
    end = error.end_offset if error.end_lineno == error.lineno and error.end_offset else 0
    return Fault("python-syntax", message, line, column, max(min(end, len(lines[line - 1]) + 1), column + 1))


def parse_leniently(text: str) -> tuple[list[ast.stmt], list[Fault]]:
    faults: list[Fault] = []
    lines = text.split("\n")
    mended: set[int] = set()
    outcome = parse(text)
    for _ in range(min(_MAX_REPAIRS, _MAX_REPARSED // (len(text) + 1))):
        if not isinstance(outcome, Fault):
            break
        if outcome.line not in mended:
            faults.append(outcome)
        start, replacement = _replacement(lines, outcome)
        if lines[start : start + len(replacement)] == replacement:
            break
        lines[start : start + len(replacement)] = replacement
        mended.update(range(start + 1, start + len(replacement) + 1))
        outcome = parse("\n".join(lines))
    if not isinstance(outcome, Fault):
        return outcome, faults
    names = [name for line in text.split("\n") if not line[:1].isspace() for name in _bound(line[:1000])]
    return ast.parse(_poison(names)).body, faults or [outcome]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def _is_code(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def _statement_around(lines: list[str], target: int) -> tuple[list[int], int | None]:
    """Where each statement up to that on line `target` starts, and where that one ends, if it does."""
    starts, start, line, depth = [], 0, 0, 0
    for token in _TOKEN.finditer("\n".join(lines) + "\n"):
        line += token[0].count("\n")
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "\n" and depth <= 0:
            if _is_code(lines[start]):
                starts.append(start)
            if line > target:
                return starts or [start], line
            start, depth = line, 0
    return [*starts, min(start, len(lines) - 1)], None


def _block_end(lines: list[str], start: int, indent: int) -> int:
    """After the lines from `start` on that are deeper than `indent`, or that close a bracket there."""
    end = start
    while end < len(lines):
        line = lines[end]
        if _is_code(line) and _indent(line) <= indent and line.lstrip()[0] not in ")]}":
            break
        end += 1
    return end


def _bound(statement: str) -> list[str]:
    """The names that a broken statement seems to bind."""
    if defined := _DEFINED.match(statement):
        return _NAME.findall(defined[1])
    if imported := _IMPORTED.match(statement):
        return _NAME.findall(imported[1])
    first = statement.partition("\n")[0]
    if loop := re.match(r"\s*for\s(.*?)(?:\bin\b|$)", first):
        return _NAME.findall(loop[1])
    if first.split()[:1] == ["with"]:
        return re.findall(r"\bas\s+([^\W\d]\w*)", statement)
    targets = (found.partition(":")[0] for found in _TARGETS.findall(first))
    # In `x = f(y=`, and in `f(y=`, only `x` is a target.
    return [name for found in targets for name in _NAME.findall(re.sub(r"\w+\s*\(.*", "", found))]


def _usable(names: list[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name.isidentifier() and not keyword.iskeyword(name)]


def _poison(names: list[str]) -> str:
    return " = ".join([*_usable(names), POISON_NAME])


def _replacement(lines: list[str], fault: Fault) -> tuple[int, list[str]]:
    """The index of the first line to replace, and as many new lines as are to go."""
    starts, end = _statement_around(lines, fault.line - 1)
    start = starts[-1]
    line = lines[start]
    indent = _indent(line)
    margin = line[:indent]
    block_end = _block_end(lines, start + 1, indent)
    word = re.match(r"\s*(@|\w*)", line)[1]  # type: ignore[index]

    def instead(text: str, stop: int, first: int = start) -> tuple[int, list[str]]:
        return first, [margin + text, *[""] * (stop - first - 1)]

    def all_of(stop: int) -> str:
        return _poison([name for at in range(start, stop) for name in _bound(lines[at])])

    if "indent" in fault.message and not fault.message.startswith("expected"):
        before = lines[starts[-2]] if len(starts) > 1 else ""
        margin = before[: _indent(before)] + (" " if before.rstrip().endswith(":") else "")
        stop = _block_end(lines, start + 1, indent - 1) if indent > len(margin) else end or block_end
        return instead(all_of(stop), stop)
    if end is None and word in ("if", "elif", "while", "for", "with"):
        end = next((at + 1 for at in range(start, block_end) if lines[at].rstrip().endswith(":")), start + 1)
    while word != "@" and len(starts) > 1 and lines[starts[-2]].lstrip().startswith("@"):
        starts.pop()
    if word in ("def", "class", "async") or starts[-1] != start:
        return instead(_poison(_bound(line)), max(block_end, end or 0), starts[-1])
    stop = end or block_end
    if word == "@":
        name = re.match(r"\s*(@\w+(?:\.\w+)*)\(", line)
        return instead(name[1] if name else "", stop)
    names = _bound("\n".join(lines[start:stop]))
    if not any(map(_is_code, lines[stop:block_end])):
        return instead(f"return {POISON_NAME}" if word == "return" else _poison(names), stop)
    headers = {
        "for": f"for {', '.join(_usable(names)) or '_'} in {POISON_NAME}:",
        **{each: f"{each} {POISON_NAME}:" for each in ("if", "elif", "while", "except")},
        **{each: f"{each}:" for each in ("else", "try", "finally")},
    }
    if word in headers and line.strip() != headers[word]:
        return instead(headers[word], stop)
    return instead(all_of(block_end), block_end)
