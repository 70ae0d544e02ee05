"""What is known of one instantiation beyond its signature."""

from __future__ import annotations

from typing import Literal, NamedTuple

from tile_compiler.symbols import Dim, Sym


class Premises(NamedTuple):
    """Hashable and free of positions, so that it can be part of a cache key."""

    # A declared signature promises to work for every value of its symbols. The others only fail to know them.
    source: Literal["body", "declared", "launch"] = "body"
    grid: tuple[Dim | None, Dim | None, Dim | None] = (None, None, None)  # An axis left out has extent 1.
    facts: frozenset[Sym] = frozenset()  # Tests that hold, such as `n % 128 == 0` and `not 4096 < n`.
    obscure: frozenset[str] = (
        frozenset()
    )  # Symbols for sizes that code out of sight made, and may have rounded.
