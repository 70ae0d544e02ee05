"""Reads other compilers' failures out of a program's output: cuTile's exceptions and asserts, and TileLang's
asserts. The output is only ever text to us."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import takewhile
from pathlib import PurePosixPath

from tile_compiler.diagnostics import Diagnostic
from tile_compiler.locations import Frame, Span
from tile_runtime.live.sources import source_of

MAX_LINE_LENGTH = 4000  # The rest of a longer line is not read.
MAX_FINDINGS = 100
_MAX_MESSAGE_LINES = 200
_MAX_SEARCHED_FILES = 100_000
_N = r"\d{1,9}"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CUTILE_ASSERT = re.compile(
    rf":({_N}):(?:{_N}:)? tile block: \[({_N}), ({_N}), ({_N})\]"
    rf"(?:, position: \[((?:{_N}(?:, )?)*+)\])?:? ?(.*)"
)
_TILELANG_ASSERT = re.compile(r"Device assert failed:? ?(.*)")
_TILELANG_FRAME = re.compile(rf"\s++at (.+):({_N}) in (\S+)\s*$")
_EXCEPTION = re.compile(r"(?:E +|\[rank\d+\]: )?cuda\.tile\.(?:_exception\.)?(\w+): (.*)")
_CUTILE_FRAME = re.compile(
    rf'(?:E|\[rank\d+\]:)?\s++"(.+)", lines? ({_N})(?:--{_N})?'
    rf"(?:, col ({_N})(?:-({_N}))?)?(?:, in ([^:]+))?:?$"
)
_PYTHON_FRAME = re.compile(rf'(?:\[rank\d+\]:)?\s++File "(.+)", line ({_N}), in (.+)$')
# NVIDIA's classes print under these names.
_KINDS = {
    "UnsupportedSyntaxError": "TileSyntaxError",
    "TypeCheckingError": "TileTypeError",
    "RecursionLimitError": "TileRecursionError",
    "InvalidValueError": "TileValueError",
    "InternalCompilerError": "TileInternalError",
    "UnsupportedCallError": "TileError",
    "StaticException": "TileStaticEvalError",
}

Callers = Callable[[str, int], tuple[Frame, ...] | None]
"""For the path and line of an assert, its whole stack where analysis finds just one."""


def read_trace(text: str, root: str, callers: Callers) -> list[Diagnostic]:
    """Paths that do not exist as written are looked for under `root`."""
    lines = [_COLOUR.sub("", line[:MAX_LINE_LENGTH]).rstrip("\r") for line in text.split("\n")]
    reader = _Reader(lines, root, callers)
    found: dict[object, Diagnostic] = {}
    for index in range(len(lines)):
        if (diagnostic := reader.at(index)) is not None:
            found.setdefault((diagnostic.rule, diagnostic.stack), diagnostic)
            if len(found) == MAX_FINDINGS:
                break
    return list(found.values())


class _Reader:
    def __init__(self, lines: list[str], root: str, callers: Callers) -> None:
        self.lines = lines
        self.root = root
        self.callers = cache(callers)
        self.resolve = cache(self._resolve)
        self.files = cache(self._files)
        self.source = cache(source_of)
        self.host: re.Match[str] | None = None  # The last frame of the traceback in hand, outside cuTile.

    def at(self, index: int) -> Diagnostic | None:
        line = self.lines[index]
        if (frame := _PYTHON_FRAME.match(line)) and not _is_cutile(frame[1]):
            self.host = frame
        elif match := _EXCEPTION.match(line):
            return self._exception(match, self._after(index))
        elif match := _CUTILE_ASSERT.search(line):
            return self._cutile_assert(line[: match.start()], match)
        elif match := _TILELANG_ASSERT.search(line):
            return self._tilelang_assert(match[1], self._after(index))
        return None

    def _after(self, index: int) -> Iterator[str]:
        return iter(self.lines[index + 1 : index + 1 + _MAX_MESSAGE_LINES])

    def _cutile_assert(self, path: str, match: re.Match[str]) -> Diagnostic:
        # Something else may have printed the start of the line.
        tails = [path, *(path[gap.end() :] for gap in re.finditer(r"[\s\"']+", path))][:20]
        existing = (tail for tail in tails if os.path.isfile(self.resolve(tail)))
        frame = self._frame(next(existing, path.strip()), int(match[1]))
        return Diagnostic(
            "device-assert",
            match[6].strip() or "assertion failed",
            self.callers(frame.span.path, frame.span.line) or (frame,),
            block=(int(match[2]), int(match[3]), int(match[4])),
            position=tuple(map(int, re.findall(_N, match[5] or ""))),
            values={},
        )

    def _tilelang_assert(self, message: str, following: Iterable[str]) -> Diagnostic | None:
        places = takewhile(bool, map(_TILELANG_FRAME.match, following))
        stack = tuple(self._frame(place[1], int(place[2]), place[3]) for place in places if place)[::-1]
        return Diagnostic("device-assert", message.strip() or "assertion failed", stack) if stack else None

    def _exception(self, match: re.Match[str], following: Iterable[str]) -> Diagnostic | None:
        message, stack, in_message = [match[2]], [], True
        for line in following:
            place = _CUTILE_FRAME.match(line)
            if place and not _is_cutile(place[1]):
                columns = (int(place[3]), int(place[4] or place[3]) + 1) if place[3] else None
                stack.append(self._frame(place[1], int(place[2]), place[5] or "", columns))
            if place:
                in_message = False
            elif not line.removeprefix("E").strip() or line.endswith("Unknown location"):
                break
            elif in_message:
                message.append(line)
            elif not line.removeprefix("E").startswith((" ", "[")):
                break
        if not stack and self.host:
            stack = [self._frame(self.host[1], int(self.host[2]), self.host[3])]
        name = match[1]
        kind = _KINDS.get(name, name if name.startswith("Tile") else f"Tile{name}")
        return (
            Diagnostic("native-error", "\n".join(message), tuple(stack[::-1]), kind=kind) if stack else None
        )

    def _frame(
        self, path: str, line: int, function: str = "", columns: tuple[int, int] | None = None
    ) -> Frame:
        """Without columns, the whole of the line's text."""
        path, line = self.resolve(path), max(line, 1)
        text = "".join(self.source(path).lines[line - 1 : line]) if os.path.isfile(path) else ""
        start, end = columns or (len(text) - len(text.lstrip()) + 1, len(text.rstrip()) + 1)
        return Frame(Span(path, line, max(start, 1), line, max(start, end, 1)), function)

    def _resolve(self, path: str) -> str:
        """A log may come from another machine, or hold bare names: the one file that ends most alike."""
        if os.path.isfile(direct := os.path.join(self.root, path)):
            return os.path.abspath(direct)
        parts = PurePosixPath(path.replace("\\", "/")).parts
        candidates = self.files().get(parts[-1], []) if parts else []
        for length in range(2, len(parts) + 1):
            if len(candidates) > 1:
                ending = os.path.join(os.sep, *parts[-length:])
                candidates = [candidate for candidate in candidates if candidate.endswith(ending)]
        return candidates[0] if len(candidates) == 1 else path

    def _files(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        count = 0
        for folder, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if name[0] != "." and name not in _SKIPPED]
            for name in names:
                files.setdefault(name, []).append(os.path.join(folder, name))
            if (count := count + len(names) + 1) > _MAX_SEARCHED_FILES:
                break
        return files


_SKIPPED = ("node_modules", "site-packages", "__pycache__")


def _is_cutile(path: str) -> bool:
    return "/cuda/tile/" in path.replace("\\", "/")
