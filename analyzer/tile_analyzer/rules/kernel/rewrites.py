"""Pieces of fixes that several rules share."""

from __future__ import annotations

import ast

from tile_compiler.diagnostics import Fix, Rewrite
from tile_compiler.locations import Location

Parts = tuple[str | ast.AST, ...]


def bracketed(node: ast.expr) -> Parts:
    """An expression, so that it binds tighter than any operator."""
    plain = isinstance(node, ast.Name | ast.Constant | ast.Attribute | ast.Call | ast.Subscript)
    return (node,) if plain else ("(", node, ")")


def widening(location: Location, operand: ast.expr, call: Location, dtype: str) -> Fix | None:
    """Converts an operand, in the spelling of a `ct.*` call nearby. Not safe: the result's dtype changes."""
    match call.node:
        case ast.Call(
            func=ast.Attribute(value=module, attr="sum" | "cumsum" | "gather" | "scatter" | "atomic_add")
        ):
            parts = (module, ".astype(", operand, ", ", module, f".{dtype})")
            if call.source is location.source:
                return Fix(f"Convert to {dtype} first", (Rewrite(location.at(operand), parts),), safe=False)
    return None
