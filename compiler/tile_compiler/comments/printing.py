"""Writes a signature as a comment that reads back as the same signature."""

from __future__ import annotations

from enum import Enum

from tile_compiler.comments.expressions import ARITIES, NAMED_VALUES, OPERATOR_NAMES
from tile_compiler.comments.grammar import contiguous_strides
from tile_compiler.dtypes import DType, dtype_of
from tile_compiler.signatures import Signature
from tile_compiler.symbols import Dim, Kind, Sym
from tile_compiler.types import ArrayType, ListType, TileType

_SPELLABLE = frozenset([*ARITIES, *OPERATOR_NAMES.values()])


def format_signature(signature: Signature) -> str:
    """What follows `# tile-sig:`. An argument that a comment cannot express is left out."""
    return ", ".join(_entries(signature))


def comment_lines(signature: Signature, indent: str = "", width: int = 120) -> list[str]:
    """A whole `# tile-sig:` comment, continued where a line would pass `width`."""
    lines = [f"{indent}# tile-sig:"]
    for index, entry in enumerate(_entries(signature)):
        if index:
            lines[-1] += ","
            if len(lines[-1]) + len(entry) + 2 > width:
                lines.append(f"{indent}#  ")
        lines[-1] += f" {entry}"
    return lines


def _value_text(value: object) -> str | None:
    if type(value) is tuple:
        items = [_value_text(item) for item in value]
        return None if None in items else _tuple_text(list(map(str, items)))
    if isinstance(value, DType | Enum):
        return str(value) if str(value) in NAMED_VALUES else None
    if type(value) is int and dtype_of(value) is None:
        return None
    return repr(value) if value is None or type(value) in (bool, int, float, str) else None


def _type_text(value: object) -> str | None:
    match value:
        case TileType(DType() as dtype, ()):
            return str(dtype)
        case ArrayType(DType() as dtype, tuple(shape), strides):
            text = f"{dtype}[{', '.join(map(_size_text, shape)) or '()'}]"
            if strides is None or strides == contiguous_strides(shape) or set(strides) == {None}:
                return text
            return f"{text} @ {_tuple_text(list(map(_size_text, strides)))}"
        case ListType(item):
            return (inner := _type_text(item)) and f"list[{inner}]"
        case tuple() if type(value) is tuple:
            items = [_type_text(item) or _literal(item) for item in value]
            return None if None in items else f"tuple[{', '.join(map(str, items)) or '()'}]"
    return None


def _entries(signature: Signature) -> list[str]:
    entries = []
    for name, argument in signature.items():
        if text := _value_text(argument):
            entries.append(f"{name}={text}")
        elif text := _type_text(argument):
            entries.append(f"{name}: {text}")
    return entries


def _literal(value: object) -> str | None:
    """Inside `tuple[...]`, a name would be read as a type."""
    text = _value_text(value)
    return None if text in NAMED_VALUES else text


def _tuple_text(items: list[str]) -> str:
    return f"({', '.join(items)}{',' if len(items) == 1 else ''})"


def _size_text(size: Dim | None) -> str:
    return str(size) if _is_spellable(size) and (isinstance(size, Sym) or int(size or 0) >= 0) else "_"


def _is_spellable(size: object) -> bool:
    if not isinstance(size, Sym):
        return type(size) is int
    return size.kind is Kind.INT and all(
        atom.text.isidentifier()
        or (atom.op in _SPELLABLE and "#" not in atom.text and all(map(_is_spellable, atom.args)))
        for monomial in size.terms
        for atom in monomial
    )
