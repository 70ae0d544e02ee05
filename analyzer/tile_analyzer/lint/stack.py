"""Spares a deeply recursive run from growing and shrinking the stack of Python frames."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def with_roomy_stack(function: Callable[[T], R], argument: T) -> R:
    return function(argument)


# Frames live in 16 KB chunks, and each call across a chunk's edge maps and unmaps memory: a tenth of a run.
# A frame just too large for half a megabyte gets a chunk of a whole one, and its callees get the rest.
with_roomy_stack.__code__ = with_roomy_stack.__code__.replace(co_stacksize=1 << 16)
