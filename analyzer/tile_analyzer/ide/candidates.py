"""One thing that completion can offer."""

from __future__ import annotations

from typing import Literal, NamedTuple

Kind = Literal[
    "Function", "Property", "Module", "Enum", "EnumMember", "Constant", "Variable", "Keyword", "Value"
]


class Completion(NamedTuple):
    text: str
    kind: Kind
    detail: str = ""
    documentation: str = ""  # Markdown of our own.
