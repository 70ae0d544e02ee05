"""Which module an import means."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tile_analyzer.scopes.libraries import is_installed, is_modelled, library
from tile_compiler.values import MISSING, UNKNOWN, Scope

if TYPE_CHECKING:
    from tile_analyzer.scopes.files import Files
    from tile_analyzer.scopes.module import Module

_SAME_PATH = frozenset(
    ["abspath", "absolute", "as_posix", "fspath", "normpath", "Path", "realpath", "resolve", "str"]
)


class Folders(Scope):
    """A package with no `__init__.py`."""

    def __init__(self, files: Files, folders: tuple[str, ...]) -> None:
        self.files = files
        self.folders = folders
        self.name = os.path.basename(folders[0])

    def lookup(self, name: str) -> object:
        return _find(self.files, self.folders, name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Folders) and self.folders == other.folders

    def __hash__(self) -> int:
        return hash(self.folders)


class Imports:
    """The imports of one module."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._files = module.files

    def module(self, name: str, level: int = 0) -> object:
        """A `Scope`, or `UNKNOWN`."""
        if not level and is_modelled(name):
            return library(name)
        return self._files.memo.get(Imports._resolve, self, name, level)

    def bound_by(self, node: ast.Import | ast.ImportFrom, alias: ast.alias) -> object:
        if isinstance(node, ast.Import):
            return self.module(alias.name if alias.asname else alias.name.partition(".")[0])
        origin = self.module(node.module or "", node.level)
        if not isinstance(origin, Scope):
            return UNKNOWN
        value = MISSING if origin is self._module else origin.lookup(alias.name)
        if value is MISSING and not (node.module and is_modelled(node.module) and not node.level):
            return self.module(f"{node.module or ''}.{alias.name}".lstrip("."), node.level)
        return UNKNOWN if value is MISSING else value

    def can_load(self, name: str, level: int, depth: int = 1) -> bool:
        """Whether a module is found, and to this depth, so are those that it imports outright."""
        if not level and is_modelled(name):
            return is_installed(name)
        found: Any = self.module(name, level)
        for statement in found.mentioning("import") if depth and hasattr(found, "imports") else ():
            match statement.node:
                case ast.Import(aliases) if not all(
                    found.imports.can_load(each.name, 0, 0) for each in aliases
                ):
                    return False
                case ast.ImportFrom(inner, _, dots) if not found.imports.can_load(inner or "", dots, 0):
                    return False
        return found is not UNKNOWN

    def _resolve(self, name: str, level: int) -> object:
        found: object
        parts = name.split(".") if name else []
        if level:
            folder = self._module.path
            for _ in range(level):
                folder = os.path.dirname(folder)
            found = _package(self._files, folder) or Folders(self._files, (folder,))
        else:
            found = _find(self._files, self._files.memo.get(Imports._search_path, self), parts.pop(0))
        for part in parts:
            if isinstance(found, Folders):
                found = found.lookup(part)
            elif getattr(found, "is_package", False):
                found = _find(self._files, (os.path.dirname(found.path),), part)  # type: ignore[attr-defined]
            else:
                return UNKNOWN
        return found

    def outermost_package(self) -> str | None:
        """Its folder, if the module is in one."""
        package, folder = None, os.path.dirname(self._module.path)
        while "__init__.py" in self._files.listing(folder) and folder != package:
            package, folder = folder, os.path.dirname(folder)
        return package

    def _search_path(self) -> tuple[str, ...]:
        files, folder = self._files, os.path.dirname(self._module.path)
        top = os.path.dirname(self.outermost_package() or self._module.path)
        above = [top]
        while above[-1].startswith(os.path.join(files.root, "")) and above[-1] != os.path.dirname(above[-1]):
            above.append(os.path.dirname(above[-1]))
        folders = [*self._added_folders(), top, *files.project_path, *above, folder, *files.installed_path]
        return tuple(dict.fromkeys(folders))

    def _added_folders(self) -> Iterator[str]:
        """Those that the module's own code puts on `sys.path`."""
        for statement in self._module.document.mentioning("sys", "bindable"):
            for node in ast.walk(statement.node) if "path" in statement.words else ():
                match node:
                    case ast.Call(ast.Attribute(ast.Attribute(ast.Name("sys"), "path")), [*_, added]):
                        if path := self._path(added):
                            yield os.path.normpath(os.path.join(self._files.root, path))

    def _path(self, node: ast.expr, depth: int = 0) -> str | None:
        """The value of an expression of `os.path` or `pathlib`."""

        def joined(*nodes: ast.expr) -> str | None:
            parts = [self._path(each, depth + 1) for each in nodes] if depth < 12 else [None]
            return None if None in parts or not parts else os.path.join(*parts)

        def up(inner: ast.expr, count: int) -> str | None:
            path = joined(inner)
            return path and os.path.normpath(os.path.join(path, *[".."] * min(count, 50)))

        match node:
            case ast.Constant(str(text)) if "\0" not in text:
                return text
            case ast.Name("__file__"):
                return self._module.path
            case ast.Name(name):
                values = [getattr(binding.node, "value", None) for binding in self._module.bindings(name)]
                return joined(values[0]) if len(values) == 1 and values[0] else None
            case ast.BinOp(left, ast.Div(), right):
                return joined(left, right)
            case ast.Attribute(inner, "parent") | ast.Call(
                ast.Attribute(attr="dirname") | ast.Name("dirname"), [inner]
            ):
                return up(inner, 1)
            case ast.Subscript(ast.Attribute(inner, "parents"), ast.Constant(int(count))):
                return up(inner, count + 1)
            case ast.Call(ast.Attribute(inner, "joinpath"), parts):
                return joined(inner, *parts)
            case ast.Call(ast.Attribute(inner, name), []) if name in _SAME_PATH:
                return joined(inner)
            case ast.Call(ast.Attribute(attr=name) | ast.Name(name), parts) if name in _SAME_PATH | {"join"}:
                return joined(*parts)
        return None


def _package(files: Files, folder: str) -> Module | None:
    return (
        files.module(os.path.join(folder, "__init__.py")) if "__init__.py" in files.listing(folder) else None
    )


def _find(files: Files, folders: tuple[str, ...], name: str) -> object:
    """As Python's own finder does it."""
    portions = []
    for folder in folders:
        listing, path = files.listing(folder), os.path.join(folder, name)
        if name in listing and (package := _package(files, path)):
            return package
        if f"{name}.py" in listing:
            return files.module(f"{path}.py")
        if name in listing and files.listing(path):
            portions.append(path)
    return Folders(files, tuple(portions)) if portions else UNKNOWN
