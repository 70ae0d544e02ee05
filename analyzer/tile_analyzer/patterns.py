"""Path patterns as git reads them in `.gitignore`. Importing a library for this took a fifth of a start."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache


class _Pattern:
    def __init__(self, number: int, line: str) -> None:
        self.number = number
        self.takes = not line.startswith("!")
        self.folders_only = line.endswith("/")
        path = line.removeprefix("!").removesuffix("/")
        segments = [_for_fnmatch(segment) for segment in path.removeprefix("/").split("/")]
        if "/" not in path:
            segments.insert(0, "**")
        if segments[-1] == "**":  # All that is inside, and not the folder itself.
            segments.append("*")
        self.segments = segments

    def matches(self, parts: Sequence[str], is_folder: bool) -> bool:
        if (self.folders_only and not is_folder) or not fnmatchcase(parts[-1], self.segments[-1]):
            return False
        consumed = [0]  # How many of the parts the segments so far can stand for.
        for segment in self.segments:
            if segment == "**":
                consumed = list(range(consumed[0], len(parts)))
            else:
                consumed = [at + 1 for at in consumed if at < len(parts) and fnmatchcase(parts[at], segment)]
            if not consumed:
                return False
        return consumed[-1] == len(parts)


class Patterns:
    """A path is given as its parts, counted from the folder that the patterns belong to."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._by_name: dict[str, list[_Pattern]] = {}  # Most end in a plain name, and are never tried.
        self._wild: list[_Pattern] = []
        for number, line in enumerate(lines):
            bare = line.rstrip(" ")
            line = line[: len(bare) + 1] if _ends_in_escape(bare) else bare
            if line and not line.startswith("#") and not _ends_in_escape(line):
                pattern = _Pattern(number, line)
                name = pattern.segments[-1]
                is_wild = any(mark in name for mark in "*?[")
                (self._wild if is_wild else self._by_name.setdefault(name, [])).append(pattern)

    def verdict(self, parts: Sequence[str], is_folder: bool) -> bool | None:
        """Whether the last pattern that matches takes the path in or, with `!`, out. None if none does."""
        candidates = self._by_name.get(parts[-1], []) + self._wild
        matching = [(each.number, each.takes) for each in candidates if each.matches(parts, is_folder)]
        return max(matching)[1] if matching else None

    def covers(self, parts: Sequence[str], is_folder: bool) -> bool:
        """Whether they take the path in, or a folder above it."""
        ends = range(1, len(parts) + 1)
        return any(self.verdict(parts[:end], is_folder or end < len(parts)) for end in ends)


@lru_cache(maxsize=256)
def patterns_of(lines: tuple[str, ...]) -> Patterns:
    return Patterns(lines)


def _ends_in_escape(text: str) -> bool:
    return (len(text) - len(text.rstrip("\\"))) % 2 == 1


def _for_fnmatch(segment: str) -> str:
    """`fnmatch` has no backslash, and negates a set only with `!`."""
    if "\\" not in segment and "[^" not in segment:
        return segment

    def respelled(match: re.Match[str]) -> str:
        return "[!" if match[1] is None else f"[{match[1]}]" if match[1] in "*?[" else match[1]

    return re.sub(r"\\(.)|\[\^", respelled, segment)
