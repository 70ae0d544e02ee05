"""A published kernel and the definitions that it needs, as one small file that runs without its package."""

import ast
from functools import cache
from pathlib import Path
from typing import NamedTuple

from support.published import package_root

SIGNATURES = Path(__file__).with_name("published_signatures.txt")


class Published(NamedTuple):
    file: str  # From the package's name on.
    name: str
    signature: str  # One that NVIDIA's compiler accepts.

    @property
    def path(self):
        return _path(self.file)

    @property
    def excerpt(self):
        return excerpt(self.path, self.name)


@cache
def published_kernels():
    rows = (line.split(" ", 2) for line in SIGNATURES.read_text().splitlines() if not line.startswith("#"))
    return [Published(*row) for row in rows]


def with_signature(source, name, signature):
    """`source` with a `# tile-sig:` line above the kernel, and the number of that line."""
    lines = source.splitlines(keepends=True)
    [node] = [node for node in ast.parse(source).body if getattr(node, "name", None) == name]
    first = _first_line(node)
    lines.insert(first - 1, f"# tile-sig: {signature}\n")
    return "".join(lines), first


@cache
def excerpt(path, name):
    parts = {}
    _collect(path, name, parts)
    return "\n\n".join(filter(None, parts.values())) + "\n"


def _path(file):
    package = file.partition("/")[0]
    return package_root(package).parent / file


def _first_line(node):
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


@cache
def _definitions(path):
    """By name: the last top-level statement that binds it. An import under `try` or `if` counts."""
    found = {}
    pending = ast.parse(path.read_bytes()).body[::-1]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Try | ast.If):
            pending += node.body[::-1]
        elif isinstance(node, ast.Import | ast.ImportFrom):
            found |= {alias.asname or alias.name.partition(".")[0]: (node, alias) for alias in node.names}
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = node, None
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
            found |= {each.id: (node, None) for each in names if isinstance(each.ctx, ast.Store)}
    return found


def _own_module(path, node):
    """The file that an import names, if it is in the same package."""
    root = next(parent for parent in path.parents if parent.parent.name == "published")
    stem = (path.parents[node.level - 1] if node.level else root).joinpath(*(node.module or "").split("."))
    return next((file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.exists()), None)


def _collect(path, name, parts):
    node, alias = _definitions(path).get(name, (None, None))
    key = path, alias or node
    if node is None or key in parts:
        return
    parts[key] = None
    if isinstance(node, ast.ImportFrom) and (home := _own_module(path, node)):
        _collect(home, alias.name, parts)
        text = f"{alias.asname} = {alias.name}" if alias.asname else None
    elif alias:
        text = ast.unparse(type(node)(**{**dict(ast.iter_fields(node)), "names": [alias]}))
    else:
        for each in ast.walk(node):
            if isinstance(each, ast.Name):
                _collect(path, each.id, parts)
        lines = path.read_text(encoding="utf-8").split("\n")[_first_line(node) - 1 : node.end_lineno]
        text = "\n".join(line.removeprefix(" " * node.col_offset) for line in lines)
    del parts[key]  # After what it needs.
    parts[key] = text
