"""The table of what each primitive does. An entry is called once for an operation, and gives its action."""

from __future__ import annotations

from collections.abc import Callable

from tile_compiler.ir.core import Kind, Op
from tile_runtime.cpu.groups import Action

Builder = Callable[[Op], Action]
BUILDERS: dict[Kind, Builder] = {}


def implements(*kinds: Kind) -> Callable[[Builder], Builder]:
    def register(builder: Builder) -> Builder:
        BUILDERS.update(dict.fromkeys(kinds, builder))
        return builder

    return register
