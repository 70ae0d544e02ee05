"""The type, constant value and size of the expression at a place, or the manual of an operation."""

from __future__ import annotations

import ast
import os
from collections import defaultdict
from typing import NamedTuple

from tile_analyzer.ide.file import File
from tile_analyzer.ide.members import manual_of, members_of
from tile_analyzer.ide.signatures import origin_of
from tile_analyzer.ide.syntax import dotted_name, name_span, nodes_at, resolve
from tile_compiler.compilation import Observation
from tile_compiler.dtypes import DType
from tile_compiler.frontend import constant_of, describe, type_of
from tile_compiler.locations import Location, Source, Span
from tile_compiler.symbols import Sym, apply, product
from tile_compiler.types import TileType
from tile_compiler.values import MISSING, Builtin

_MAX_ENTRIES = 8
_MAX_CALLERS = 3
_MAX_SUBJECT = 40


class Hover(NamedTuple):
    span: Span
    entries: list[tuple[str, str]]  # Code, and a remark on it in plain text.
    documentation: str = ""  # Markdown of our own.


def hover_at(file: File, line: int, column: int) -> Hover | None:
    if not file.visitors() or (statement := file.module.statement_at(line)) is None:
        return None
    source = statement.source
    nodes = nodes_at(source, statement.node, line, column)
    if not nodes or not isinstance(node := nodes[0], ast.expr | ast.arg):
        return None
    is_called = len(nodes) > 1 and isinstance(nodes[1], ast.Call) and nodes[1].func is node
    subject = nodes[1] if is_called else node
    span = name_span(source, node)
    entries = _entries(file, source, subject)
    operation = _operation(file, node)
    if manual := manual_of(operation):
        return Hover(
            span,
            [*entries, (manual.heading, "")]
            if is_called or manual.parameters is None
            else [(manual.heading, "")],
            manual.documentation,
        )
    return Hover(span, entries) if entries else None


def _operation(file: File, node: ast.AST) -> Builtin | None:
    value = resolve(file.module, dotted_name(node))
    if not isinstance(value, Builtin) and isinstance(node, ast.Attribute):
        receivers = (each.value for each in _observed(file, node.value)[0])
        value = members_of(next(receivers, None)).get(node.attr)
    return value if isinstance(value, Builtin) else None


def _observed(file: File, node: ast.AST) -> tuple[list[Observation], str]:
    """In a branch that the signature on show skips, another one speaks, and is named."""
    if found := [each for each in file.observations() if each.location.node is node]:
        return found, ""
    for kernel in file.visitors():
        for other in kernel.instantiations[1:] + kernel.instantiations[:1]:
            if found := [each for each in other.compilation.observations if each.location.node is node]:
                return found, f"by {origin_of(other)}"
    return [], ""


def _entries(file: File, source: Source, node: ast.AST) -> list[tuple[str, str]]:
    observations, origin = _observed(file, node)
    callers: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for location, value in observations:
        if describe(value) != "unknown":
            callers[_statement(_subject(source, node), value), _size(value)][_caller(location)] = None
    entries = []
    for (code, size), places in list(callers.items())[:_MAX_ENTRIES]:
        named = [place for place in places if place and len(callers) > 1]
        more = f"; and {len(named) - _MAX_CALLERS} more" if len(named) > _MAX_CALLERS else ""
        called = f"from {'; '.join(named[:_MAX_CALLERS])}{more}" if named else ""
        entries.append((code, " · ".join(filter(None, [size, called, origin]))))
    if len(callers) > _MAX_ENTRIES:
        entries.append(("...", f"and {len(callers) - _MAX_ENTRIES} more"))
    return entries


def _subject(source: Source, node: ast.AST) -> str:
    if isinstance(node, ast.arg):
        return node.arg
    text = " ".join(source.text(node).split())
    if len(text) > _MAX_SUBJECT and isinstance(node, ast.Call):
        return f"{_subject(source, node.func)}(...)"
    return text if len(text) <= _MAX_SUBJECT else f"{text[:_MAX_SUBJECT]}..."


def _statement(subject: str, value: object) -> str:
    text = describe(value)
    if constant_of(value) is MISSING:
        return f"{subject}: {text}"
    if text != subject:
        return f"{subject} = {text}"
    return f"{subject}: constant" if isinstance(value, Sym) else f"{subject}: {type_of(value) or 'constant'}"


def _size(value: object) -> str:
    tile = type_of(value)
    if not isinstance(tile, TileType) or not tile.shape:
        return ""
    elements = product(tile.shape)
    if not isinstance(tile.dtype, DType):
        return f"{elements} elements"
    bits = tile.dtype.bitwidth
    size = apply("*", elements, bits // 8) if bits >= 8 else apply("cdiv", elements, 8 // bits)
    if isinstance(size, Sym):
        return f"{size} bytes"
    unit = (
        "" if size < 1024 else f" ({size / 1024:g} KiB)" if size < 1 << 20 else f" ({size / (1 << 20):g} MiB)"
    )
    return f"{size:,} byte{'s' * (size != 1)}{unit}"


def _caller(location: Location) -> str:
    """Such as "scale, line 12 ← softmax, k.py line 30"."""
    steps = []
    for call in list(location.chain())[1:]:
        name = "" if call.source.path == location.source.path else f"{os.path.basename(call.source.path)} "
        steps.append(f"{call.function}, {name}line {call.span().line}")
    return " ← ".join(steps if len(steps) <= _MAX_CALLERS else [steps[0], "...", steps[-1]])
