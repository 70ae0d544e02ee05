"""A Jupyter notebook as one Python text: its code cells, line for line, with IPython's syntax gone."""

from __future__ import annotations

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate

from tile_compiler.comments.suppressions import STRING_OR_COMMENT
from tile_compiler.locations import split_lines

_CELL_MAGIC = re.compile(r"\s*%%(\w*)(.*)")
_PYTHON_CELL_MAGICS = frozenset(["capture", "debug", "prun", "python", "python3", "time", "timeit"])
_MAGIC = re.compile(
    r"""(?P<indent>\s*+)(?:
        [%!?,;/]
      | [\w.*]++\?{1,2}\s*$
      | (?:cat|cd|conda|cp|env|load_ext|ls|matplotlib|mkdir|mv|pip|rm|run|time|timeit)
        \s++(?!(?:in|is|if|and|or|not)\b)[\w~."'/-](?!=)
      | (?P<targets>\w(?:[\w\s,.]|\[[^]]*+\])*+=\s*+)[%!]
    )""",
    re.VERBOSE,
)
_TIMED = re.compile(r"(\s*+)(%time(?:it)?(?:\s++-\w++(?:\s++\d++)?)*+\s++)(.+)")
_PROMPT = re.compile(r"^(?:>>>|\.\.\.)(?: |$)", re.MULTILINE)
_TOKEN = re.compile(rf"{STRING_OR_COMMENT.pattern} | \\\n | [][(){{}}\n]", STRING_OR_COMMENT.flags)
_CONTINUED_LINE = re.compile(r"(?:[^\n]*\\\n)*+[^\n]*\n")


class NotebookError(ValueError):
    """The message says what is wrong with the file."""


class Notebook:
    def __init__(self, cells: Iterable[str]) -> None:
        """Give a cell that is not code as an empty text, so that cells keep their numbers."""
        self.cells = [split_lines(cell) for cell in cells]
        self.starts = [*accumulate(map(len, self.cells), initial=1)][:-1]  # Each cell's first line in `text`.
        self.text = "".join(_python_of("\n".join(lines) + "\n") for lines in self.cells)

    def locate(self, line: int) -> tuple[int, int]:
        """The cell of a line of `text`, and the line within it. All count from 1."""
        cell = max(bisect_right(self.starts, line), 1)
        return cell, line - self.starts[cell - 1] + 1 if self.starts else line


def read_notebook(data: bytes | str) -> Notebook:
    """From the content of an `.ipynb` file."""
    import json

    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise NotebookError(f"this notebook is not valid JSON: {error}") from None
    try:
        language = document.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        cells = document["cells"] if language.lower().startswith("python") else []
        return Notebook(["".join(cell["source"]) if cell["cell_type"] == "code" else "" for cell in cells])
    except (AttributeError, KeyError, TypeError):
        raise NotebookError("this is not a Jupyter notebook of format 4") from None


def _python_of(cell: str) -> str:
    if magic := _CELL_MAGIC.match(cell):
        writes_python = magic[1] in ("writefile", "file") and magic[2].rstrip().endswith(".py")
        if magic[1] not in _PYTHON_CELL_MAGICS and not writes_python:
            return "\n" * cell.count("\n")
    cell = _at_margin(cell)
    parts, start = [], 0
    while start < len(cell):
        if magic := _MAGIC.match(cell[start : cell.index("\n", start)]):
            line = _CONTINUED_LINE.match(cell, start)
            end = line.end() if line else len(cell)
            parts.append(_in_place_of(magic) + "\n" * cell.count("\n", start, end))
        else:
            end = _statement_end(cell, start)
            parts.append(cell[start:end])
        start = end
    return "".join(parts)


def _at_margin(cell: str) -> str:
    """IPython takes a pasted cell that is indented, or has prompts. A form feed ends such an indentation for
    Python, and moves no column."""
    first = next((line for line in cell.split("\n") if line.strip()), "")
    if first.startswith(">>> "):
        return _PROMPT.sub("   \f", cell)
    indent = first[: len(first) - len(first.lstrip(" \t"))]
    return re.sub(f"(?m)^{indent}", indent[:-1] + "\f", cell) if indent else cell


def _in_place_of(magic: re.Match[str]) -> str:
    """A timed statement stays, at its column: launches are often written so."""
    if timed := _TIMED.match(magic.string):
        indent, prefix, statement = timed.groups()
        kept = "pass;".ljust(len(prefix)) + statement
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):
                ast.parse(kept)
            return indent + kept
    return magic["indent"] + (f"{magic['targets']}get_ipython()" if magic["targets"] else "pass")


def _statement_end(cell: str, start: int) -> int:
    """Inside brackets and strings, a line that starts with `%` is Python."""
    depth = 0
    for token in _TOKEN.finditer(cell, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "\n" and depth <= 0:
            return token.end()
    return len(cell)
