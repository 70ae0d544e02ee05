"""The modules that are modelled and never read."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Mapping
from functools import cache

from tile_compiler import dtypes
from tile_compiler.values import MISSING, UNKNOWN, Builtin, Scope

_COMMON_DTYPES = [
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(f"float{bits}" for bits in (16, 32, 64)),
]
_NARROW_FLOATS = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu"]
_CONSTANTS = {"e": math.e, "inf": math.inf, "nan": math.nan, "pi": math.pi}


def _dtypes(names: Iterable[str], **aliases: str) -> dict[str, object]:
    return {alias: dtypes.BY_NAME[name] for alias, name in ({name: name for name in names} | aliases).items()}


_NUMPY = (
    _dtypes([*_COMMON_DTYPES, "bool_"], bool="bool_", half="float16", single="float32", double="float64")
    | _CONSTANTS
    | {"newaxis": None}
)
_TORCH = _dtypes(
    _COMMON_DTYPES + _NARROW_FLOATS,
    bool="bool_",
    half="float16",
    float="float32",
    double="float64",
    short="int16",
    int="int32",
    long="int64",
)
_KNOWN: dict[str, Mapping[str, object]] = {
    "math": _CONSTANTS | {"tau": math.tau},
    "numpy": _NUMPY,
    "cupy": _NUMPY,
    "torch": _TORCH | _CONSTANTS,
    "ml_dtypes": _dtypes([*_NARROW_FLOATS, "float4_e2m1fn"]),
    "typing": {"TYPE_CHECKING": UNKNOWN},
    "pytest": {"importorskip": Builtin("pytest.importorskip")},
    "sys": {"maxsize": 2**63 - 1},
}
# Here any other name is taken for a function or a class. Elsewhere it could be anything.
_OF_CALLABLES = frozenset(
    {"abc", "collections", "collections.abc", "contextlib", "dataclasses", "enum", "functools", "importlib"}
    | {"itertools", "math", "operator", "types", "typing"}
    | {"torch", "torch.autograd", "torch.cuda", "torch.nn", "torch.nn.functional"}
    | {"numpy", "numpy.random", "cupy", "cupy.cuda", "cupy.random"}
)
# Large, and with no tile code in them.
_UNREAD = frozenset(
    {
        "cuda",
        "cupy",
        "cutlass",
        "jax",
        "ml_dtypes",
        "numba",
        "numpy",
        "pytest",
        "scipy",
        "torch",
        "transformers",
    }
    | {"triton", "typing_extensions"}
)


class Library(Scope):
    def __init__(self, name: str) -> None:
        self.name = name

    def lookup(self, name: str) -> object:
        known, dotted = _KNOWN.get(self.name, {}), f"{self.name}.{name}"
        if name in known:
            return known[name]
        if dotted in _OF_CALLABLES or dotted == "cuda.tile":
            return library(dotted)
        if self.name.startswith("cuda.tile."):  # Its private modules hold the public names, among others.
            public = tile_namespace().lookup(name)
            if public is not MISSING and not isinstance(public, Scope):
                return public
            return Builtin(f"ct.{name}") if name == "ScalarAnnotation" else UNKNOWN
        if name.startswith("_") or self.name not in _OF_CALLABLES:
            return UNKNOWN
        return Builtin(dotted)

    def names(self) -> Iterable[str]:
        """Those that a star import is known to bind."""
        if self.name == "math":
            return [name for name in dir(math) if not name.startswith("_")]
        return _KNOWN.get(self.name, ())


def tile_namespace() -> Scope:
    from tile_compiler.ops.namespace import CUDA_TILE

    return CUDA_TILE


def is_modelled(name: str) -> bool:
    top = name.partition(".")[0]
    return top in _UNREAD or top in sys.stdlib_module_names


@cache
def library(name: str) -> Scope:
    if name == "cuda.tile":
        return tile_namespace()
    public = name.removeprefix("cuda.tile.")
    if public != name and isinstance(found := tile_namespace().lookup(public), Scope) and public[0] != "_":
        return found
    return library("typing") if name == "typing_extensions" else Library(name)
