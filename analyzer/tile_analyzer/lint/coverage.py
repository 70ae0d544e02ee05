"""`--coverage`: what each kernel was checked for, and what stayed unknown."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum

from tile_analyzer.lint.documents import Documents
from tile_analyzer.lint.report import Evidence, KernelSummary
from tile_analyzer.workspace.results import Instantiation, KernelResult
from tile_compiler.diagnostics import Related
from tile_compiler.render import harmless
from tile_compiler.symbols import Sym
from tile_compiler.types import ArrayType, ListType, TileType
from tile_compiler.values import Instance, Unknown

_ORIGINS = {"body": "the body alone", "sig": "tile-sig", "contract": "tile-contract", "launch": "launch"}
_MAX_UNKNOWNS = 5


def evidence_of(kernel: KernelResult) -> tuple[Evidence, ...]:
    arguments = kernel.kernel.function.node.args
    parameters = [arg.arg for arg in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)]
    return tuple(_evidence(each, parameters) for each in kernel.instantiations)


def _evidence(instantiation: Instantiation, parameters: list[str]) -> Evidence:
    known = {}
    for name in parameters:
        value = instantiation.signature.get(name)
        unknown = isinstance(value, Unknown) or (isinstance(value, Sym) and value.text == name)
        if name in instantiation.signature and not unknown:
            is_type = isinstance(value, ArrayType | ListType | TileType)
            known[name] = f"{name}{': ' if is_type else '='}{_text(value)}"
    left_open = tuple(name for name in parameters if name not in known)
    unknowns = (Related(label.location.span(), label.message) for label in instantiation.compilation.unknowns)
    in_body = (note for note in unknowns if not any(note.message.endswith(f"`{name}`") for name in left_open))
    arguments = ", ".join(known.values())
    return Evidence(
        instantiation.origin, instantiation.place, arguments, left_open, tuple(dict.fromkeys(in_body))
    )


def _text(value: object) -> str:
    if type(value) is tuple:
        return f"({', '.join(map(_text, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, Instance):
        return f"{value.cls.name}({', '.join(f'{name}={_text(at)}' for name, at in value.fields.items())})"
    if isinstance(value, str) and not isinstance(value, Enum):
        return repr(value)
    prints_itself = type(value).__repr__ is not object.__repr__  # Others would show their address.
    return str(value).replace("array ", "") if prints_itself else str(getattr(value, "name", "..."))


def coverage_lines(function: KernelSummary, documents: Documents) -> Iterator[str]:
    sort = "helper" if function.helper else "kernel"
    yield harmless(
        f"{documents.describe(function.span)}: {sort} {function.name}: coverage {function.coverage}"
    )
    # The body's own unknowns matter only while nothing better is known.
    for evidence in function.evidence[1:] or function.evidence:
        source = _ORIGINS[evidence.origin]
        if evidence.place is not None:
            source += f" at {documents.describe(evidence.place)}"
        yield harmless(f"  {source}: {evidence.arguments}" if evidence.arguments else f"  {source}")
        if evidence.left_open:
            yield f"    left open: {', '.join(evidence.left_open)}"
        for span, message in evidence.unknowns[:_MAX_UNKNOWNS]:
            yield harmless(f"    unknown at {documents.describe(span)}: {message}")
        if len(evidence.unknowns) > _MAX_UNKNOWNS:
            yield f"    and {len(evidence.unknowns) - _MAX_UNKNOWNS} more"
