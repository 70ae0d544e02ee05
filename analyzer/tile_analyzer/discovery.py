"""Which files under a folder are the project's."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from tile_analyzer.settings import Settings, path_matcher

SUFFIXES = (".py", ".ipynb")
_SKIPPED = frozenset(["__pycache__", "__pypackages__", "node_modules", "site-packages", "dist-packages"])
_ENVIRONMENT_MARKS = frozenset(["pyvenv.cfg", "conda-meta"])

# The folder of an ignore file, with its separator, and the file's patterns.
_Ignore = tuple[str, Callable[[str], bool | None]]


def source_files(
    folder: Path, settings: Settings, on_error: Callable[[OSError], None] = lambda error: None
) -> Iterator[str]:
    """The Python files and notebooks under an absolute `folder`, in a fixed order.

    It leaves out hidden folders, environments, links to folders, and what `exclude` or git ignores.
    """
    pending = [(str(folder), _inherited_ignores(folder))]
    while pending:
        current, ignores = pending.pop()
        try:
            with os.scandir(current) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError as error:
            on_error(error)
            continue
        if current != str(folder) and not _ENVIRONMENT_MARKS.isdisjoint(entries):
            continue
        if ".git" in entries:
            ignores = _read_ignores(current, ".git/info/exclude")
        if ".gitignore" in entries:
            ignores = _read_ignores(current, ".gitignore") + ignores
        for name, entry in sorted(entries.items()):
            if name.startswith(".") or name in _SKIPPED:
                continue
            if entry.is_dir(follow_symlinks=False):
                if _is_wanted(entry.path + "/", ignores, settings):
                    pending.append((entry.path, ignores))
            elif (
                name.endswith(SUFFIXES)
                and os.path.isfile(entry)
                and _is_wanted(entry.path, ignores, settings)
            ):
                yield entry.path


def _is_wanted(path: str, ignores: list[_Ignore], settings: Settings) -> bool:
    verdicts = (matches(path.removeprefix(folder)) for folder, matches in ignores)
    ignored = next((verdict for verdict in verdicts if verdict is not None), False)
    return not ignored and not settings.is_excluded(path)


def _inherited_ignores(folder: Path) -> list[_Ignore]:
    """Those of the repository around `folder`, innermost first. None if they ignore `folder` itself:
    whoever names such a folder wants it checked."""
    ignores = []
    for parent in folder.parents:
        ignores += _read_ignores(str(parent), ".gitignore")
        if (parent / ".git").exists():
            ignores += _read_ignores(str(parent), ".git/info/exclude")
            return ignores if _is_wanted(f"{folder}/", ignores, Settings()) else []
    return []


def _read_ignores(folder: str, name: str) -> list[_Ignore]:
    try:
        lines = Path(folder, name).read_text("utf-8-sig", errors="surrogateescape").split("\n")
    except OSError:
        return []
    patterns = tuple(line for line in lines if line and not line.startswith("#"))
    if not patterns:
        return []
    try:
        matches = path_matcher(patterns)
    except (ValueError, re.error):
        matches = path_matcher(tuple(filter(_is_pattern, patterns)))  # As git does.
    return [(os.path.join(folder, ""), matches)]


def _is_pattern(line: str) -> bool:
    try:
        path_matcher((line,))
    except (ValueError, re.error):
        return False
    return True
