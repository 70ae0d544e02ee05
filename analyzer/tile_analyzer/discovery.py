"""Which files under a folder are the project's."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from tile_analyzer.patterns import Patterns, patterns_of
from tile_analyzer.settings import Settings

SUFFIXES = (".py", ".ipynb")
_SKIPPED = frozenset(["__pycache__", "__pypackages__", "node_modules", "site-packages", "dist-packages"])
_ENVIRONMENT_MARKS = frozenset(["pyvenv.cfg", "conda-meta"])

# An ignore file: how many parts the path of its folder has, and its patterns. The innermost comes first.
_Ignores = list[tuple[int, Patterns]]


def source_files(
    folder: Path, settings: Settings, on_error: Callable[[OSError], None] = lambda error: None
) -> Iterator[str]:
    """The Python files and notebooks under an absolute `folder`, in a fixed order.

    It leaves out hidden folders, environments, links to folders, and what `exclude` or git ignores.
    """
    pending = [(str(folder), folder.parts, _inherited_ignores(folder, settings.root))]
    while pending:
        current, parts, ignores = pending.pop()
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
                if not (_is_ignored((*parts, name), True, ignores) or settings.is_excluded(entry.path + "/")):
                    pending.append((entry.path, (*parts, name), ignores))
            elif (
                name.endswith(SUFFIXES)
                and (entry.is_file(follow_symlinks=False) or os.path.isfile(entry))
                and not (_is_ignored((*parts, name), False, ignores) or settings.is_excluded(entry.path))
            ):
                yield entry.path


def _is_ignored(parts: tuple[str, ...], is_folder: bool, ignores: _Ignores) -> bool:
    for depth, patterns in ignores:
        if depth < len(parts) and (verdict := patterns.verdict(parts[depth:], is_folder)) is not None:
            return verdict
    return False


def _inherited_ignores(folder: Path, root: Path) -> _Ignores:
    """Those of the repository around `folder`, or else of the project. None if they ignore `folder`
    itself: whoever names such a folder wants it checked."""
    top = next((parent for parent in folder.parents if os.path.exists(parent / ".git")), root)
    parents = [str(parent) for parent in folder.parents if parent.is_relative_to(top)]
    ignores = [each for parent in parents for each in _read_ignores(parent, ".gitignore")]
    ignores += _read_ignores(str(top), ".git/info/exclude") if parents else []
    ends = range(1, len(folder.parts) + 1)
    return [] if any(_is_ignored(folder.parts[:end], True, ignores) for end in ends) else ignores


def _read_ignores(folder: str, name: str) -> _Ignores:
    path = Path(folder, name)
    try:
        text = path.read_text("utf-8-sig", errors="surrogateescape") if path.is_file() else ""
    except OSError:
        return []
    return [(len(Path(folder).parts), patterns_of(tuple(text.split("\n"))))] if text else []
