"""What cuTile's decorators and NumPy's scalars do in code that runs at import."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from tile_analyzer.scopes import type_forms
from tile_analyzer.scopes.libraries import is_modelled, library
from tile_analyzer.scopes.objects import ByTarget, Kernel
from tile_compiler import dtypes, pyeval
from tile_compiler.pyeval.objects import Partial
from tile_compiler.signatures import Annotation
from tile_compiler.values import UNKNOWN, BoundMethod, Builtin, Function, Typed

_MARKERS = frozenset(f"ct.{kind}Annotation" for kind in ("Constant", "Array", "Scalar", "List"))
_NUMPY_MATH = {f"numpy.{name}": getattr(math, name) for name in ("sqrt", "log", "log2", "log10", "exp")}
_ARITHMETIC = frozenset(["+", "-", "*", "/", "**", "neg", "pos", "abs"])
REPLACE_HINTS = Builtin("ct.kernel.replace_hints")


class ModuleHooks(pyeval.Hooks):
    def attribute(self, value: Any, name: str) -> object:
        if isinstance(value, Kernel) and name == "_pyfunc":
            return value.function
        if isinstance(value, Kernel) and name == "replace_hints":
            return BoundMethod(value, REPLACE_HINTS)
        if isinstance(value, Typed) and name == "dtype":
            return value.dtype
        return UNKNOWN

    def operate(self, op: str, *operands: Any) -> object:
        if op == "getitem":
            return type_forms.subscript(*operands)
        typed = {operand.dtype for operand in operands if isinstance(operand, Typed)}
        numbers = [operand.value if isinstance(operand, Typed) else operand for operand in operands]
        if len(typed) != 1 or not all(type(number) in (bool, int, float) for number in numbers):
            return UNKNOWN
        [dtype] = typed
        if op in ("int", "float"):
            return pyeval.operate(op, *numbers)
        return _numpy_float(dtype, op, numbers) if op in _ARITHMETIC else UNKNOWN

    def call(self, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> object:
        name = callee.name if isinstance(callee, Builtin) else ""
        first = args[0] if args else None
        if name in ("ct.kernel", "ct.function") and first is None:
            return Partial(callee, (), kwargs)
        if name == "ct.kernel":
            return self.kernel(first, kwargs)
        if name == "ct.function" and isinstance(first, Function):
            host_only = kwargs.get("tile") is False
            return Function(
                first.node,
                first.source,
                first.scope,
                first.defaults,
                context_manager=first.context_manager,
                host_only=host_only,
            )
        if callee == REPLACE_HINTS and isinstance(first, Kernel):
            return first.replace_hints(**kwargs)
        if name == "callable" and isinstance(first, Kernel):
            return True
        if name == "ct.ByTarget":
            return ByTarget(dict(kwargs))
        if name in _MARKERS:
            return type_forms.marker(name, kwargs)
        if name in ("importlib.import_module", "pytest.importorskip") and type(first) is str:
            return library(first) if is_modelled(first) else UNKNOWN
        if name == "typing.TypeVar":
            return type_forms.TypeForm(Annotation())
        if name == "numpy.dtype" and isinstance(first, dtypes.DType):
            return first
        if name in _NUMPY_MATH and len(args) == 1 and type(args[0]) in (int, float) and 0 < args[0] < 700:
            return Typed(_NUMPY_MATH[name](first), dtypes.float64)
        return UNKNOWN

    def decorated(self, before: object, after: object) -> object:
        # Only a kernel can be launched, so whatever else a decorator does to one, it hands it on.
        return before if isinstance(before, Kernel) and after is UNKNOWN else after

    def kernel(self, function: object, hints: Mapping[str, object]) -> object:
        if not isinstance(function, Function):
            return UNKNOWN
        return Kernel(function, type_forms.annotations_of(function, HOOKS), dict(hints))


def _numpy_float(dtype: object, op: str, numbers: list[Any]) -> object:
    """A Python number leaves the dtype of a NumPy float as it is."""
    try:
        result = pyeval.operate(op, *numbers)
    except pyeval.Raised:
        return UNKNOWN
    if not (isinstance(dtype, dtypes.DType) and dtype.is_float and type(result) is float):
        return UNKNOWN
    return Typed(dtypes.convert(result, dtype), dtype)


HOOKS = ModuleHooks()
