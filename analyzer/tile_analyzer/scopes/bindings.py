"""Where a block of statements binds names, and what a name then means."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tile_analyzer.memo import same
from tile_analyzer.scopes.hooks import HOOKS
from tile_analyzer.scopes.objects import Kernel
from tile_analyzer.syntax.chunks import blocks, statements_in
from tile_analyzer.syntax.document import Statement
from tile_compiler import pyeval
from tile_compiler.pyeval.attributes import MUTATORS
from tile_compiler.pyeval.objects import Namespace, Stream
from tile_compiler.pyeval.statements import bound_names
from tile_compiler.values import MISSING, UNKNOWN, Instance, Scope

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_MAX_ITEMS = 100_000


class Binding(NamedTuple):
    """A statement, or the header of one, that binds a name."""

    statement: Statement  # The top-level one that it is in.
    node: ast.stmt
    site: ast.AST  # The name itself, an import's alias, or a definition.
    tests: tuple[tuple[ast.expr, bool], ...] = ()  # Of each `if` around it, and the outcome that leads here.
    # "loop"; "try" for the body of one; "fallback" for a handler; "call" in a function that says `global`.
    context: frozenset[str] = frozenset()

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, _IMPORTS)

    @property
    def is_certain(self) -> bool:
        return not self.tests and not self.context


def bindings_in(
    statement: Statement,
    body: Sequence[ast.stmt],
    tests: tuple[tuple[ast.expr, bool], ...] = (),
    context: frozenset[str] = frozenset(),
) -> Iterator[tuple[str, Binding]]:
    """In order. It does not enter functions and classes. A star import binds `*`."""
    for node in body:
        for site in _sites(node, ":=" in statement.text):
            for name in bound_names(site):
                yield name, Binding(statement, node, site, tests, context)
        if isinstance(node, ast.If):
            yield from bindings_in(statement, node.body, (*tests, (node.test, True)), context)
            yield from bindings_in(statement, node.orelse, (*tests, (node.test, False)), context)
        elif not isinstance(node, DEFINITIONS):
            for block in blocks(node):
                yield from bindings_in(statement, block, tests, context | {_context(node, block)})


def _context(node: ast.stmt, block: list[ast.stmt]) -> str:
    if isinstance(node, ast.For | ast.While):
        return "loop"
    return "fallback" if any(block is handler.body for handler in getattr(node, "handlers", ())) else "try"


def _sites(node: Any, walrus: bool) -> Iterator[ast.AST]:
    if isinstance(node, DEFINITIONS):
        yield node
        return
    if isinstance(node, _IMPORTS):
        yield from node.names
        return
    if isinstance(node, ast.AnnAssign) and node.value is None:
        return
    targets = [*getattr(node, "targets", ()), getattr(node, "target", None)]
    targets += (item.optional_vars for item in getattr(node, "items", ()))
    targets += (case.pattern for case in getattr(node, "cases", ()))
    for target in filter(None, targets):
        yield from [target] if isinstance(target, ast.Name) else ast.walk(target)
    yield from getattr(node, "handlers", ())
    for child in ast.iter_child_nodes(node) if walrus else ():
        if isinstance(child, ast.expr):
            yield from (inner.target for inner in ast.walk(child) if isinstance(inner, ast.NamedExpr))


def declared_in(statement: Statement, kind: type[ast.Global | ast.Nonlocal]) -> Iterator[tuple[str, Binding]]:
    """The bindings in functions that declare their name `global`, or `nonlocal`."""
    if kind.__name__.lower() not in statement.words:
        return
    for node in statements_in(statement.node):
        if isinstance(node, DEFINITIONS):
            names = {name for inner in statements_in(node) if isinstance(inner, kind) for name in inner.names}
            found = bindings_in(statement, node.body if names else [], (), frozenset(["call"]))
            yield from ((name, binding) for name, binding in found if name in names)


def changed_names(statement: Statement) -> frozenset[tuple[str, str]]:
    """Each name whose object the statement may change, with the attribute that it sets, or else ""."""
    changed = set()
    aliases = [("cls", statement.node.name)] if isinstance(statement.node, ast.ClassDef) else []
    for node in ast.walk(statement.node):
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            changed.add(_root(node))
        elif isinstance(node, ast.Attribute) and node.attr in MUTATORS:
            changed.add(_root(node.value))
        elif isinstance(node, ast.Call) and (target := _set_by(node)):
            changed.add(target)
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Name):
            aliases += ((each.id, node.value.id) for each in node.targets if isinstance(each, ast.Name))
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            # A call that is made for its effect alone.
            callee = node.value.func
            if getattr(callee, "id", getattr(callee, "attr", "")) not in ("launch", "print"):
                changed.update((each.id, "") for each in node.value.args if isinstance(each, ast.Name))
    # An alias at the top level may be changed anywhere.
    changed.update((name, "") for _, name in aliases if isinstance(statement.node, ast.Assign))
    changed.update(
        [(name, attribute) for alias, name in aliases for owner, attribute in changed if owner == alias]
    )
    return frozenset(changed)


def _set_by(call: ast.Call) -> tuple[str, str] | None:
    match call:
        case ast.Call(ast.Name("setattr") | ast.Attribute(attr="setattr" | "object"), [owner, name, _]):
            return _root(owner)[0], str(getattr(name, "value", "*"))
    return None


def _root(node: ast.expr) -> tuple[str, str]:
    match node:
        case ast.Subscript(ast.Call(ast.Name("globals")), ast.Constant(str(name))):
            return "globals", name
    attribute = ""
    while isinstance(node, ast.Attribute | ast.Subscript):
        attribute, node = getattr(node, "attr", ""), node.value
    return getattr(node, "id", ""), attribute


def is_mutable(value: object) -> bool:
    if isinstance(value, Instance):
        return bool(value.cls.dataclass and value.cls.dataclass.flaw)
    return isinstance(value, list | dict | set | Namespace)


def evaluate(binding: Binding, name: str, scope: Scope, closure: Scope) -> object:
    """The value that it gives to `name`. Its code runs in `scope`, and a function of its sees `closure`."""
    node, source = binding.node, binding.statement.source
    if isinstance(node, _IMPORTS) and isinstance(binding.site, ast.alias):
        return binding.statement.module.imports.bound_by(node, binding.site)
    if "call" in binding.context or not isinstance(
        node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.FunctionDef | ast.ClassDef
    ):
        return UNKNOWN
    try:
        value = pyeval.execute(node, scope, source, HOOKS, closure).get(name, UNKNOWN)
    except pyeval.Raised:
        return UNKNOWN
    return value if _can_be_kept(value) else UNKNOWN


def _can_be_kept(value: object) -> bool:
    """Not if it is huge or holds itself, nor an iterator, which each use would change."""
    pending = [value]
    for item in pending:
        if isinstance(item, Stream) or len(pending) > _MAX_ITEMS:
            return False
        if isinstance(item, tuple | list | dict | Instance | Namespace):
            inner: Any = getattr(item, "fields", item)
            pending += inner.values() if isinstance(inner, dict) else inner
    return True


def outcome(test: ast.expr, binding: Binding, scope: Scope) -> bool | None:
    try:
        result = pyeval.operate("bool", pyeval.evaluate(test, scope, binding.statement.source, HOOKS))
    except pyeval.Raised:
        return None
    return result if isinstance(result, bool) else None


def merge(candidates: Sequence[tuple[Binding, object]]) -> object:
    """What a name means when any of these may have been the last to bind it."""
    if not candidates:
        return MISSING
    values = [value for _, value in candidates]
    if all(same(value, values[0]) for value in values):
        return values[0]
    last, final = candidates[-1]
    if last.is_certain and isinstance(final, Kernel) and not isinstance(last.node, ast.FunctionDef):
        return final  # `k = ct.kernel(k)`
    # Without the import no kernel could run, so what stands in for it does not count.
    imported = [value for binding, value in candidates if binding.is_import and value is not UNKNOWN]
    if imported and all(same(value, imported[0]) for value in imported):
        spare = (
            value is None or "fallback" in binding.context or same(value, imported[0])
            for binding, value in candidates
        )
        optional = any(
            binding.is_import and "fallback" not in binding.context and value is not UNKNOWN
            for binding, value in candidates
        )
        if (optional and all(spare)) or (_is_cutile(imported[0]) and (last.is_import or not last.is_certain)):
            return imported[0]
    return UNKNOWN


def _is_cutile(value: object) -> bool:
    return isinstance(value, Scope) and value.name in ("cuda.tile", "ct")
