"""The private probes by which libraries ask whether there is a compiler, and how new it is."""

from __future__ import annotations

from enum import IntEnum
from types import SimpleNamespace

BytecodeVersion = IntEnum(  # type: ignore[misc]
    "BytecodeVersion", {f"V_13_{minor}": 130000 + 100 * minor for minor in range(1, 6)}
)


def _find_compiler_bin() -> SimpleNamespace:
    """Our compiler runs in this interpreter, so there is no file for a library to question."""
    return SimpleNamespace(path="<tilescope>")


def _get_max_supported_bytecode_version(*args: object, **kwargs: object) -> IntEnum:
    return max(BytecodeVersion)
