"""Objects that the launcher takes for arrays, by their `__cuda_array_interface__`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tile_analyzer.host import objects, tensors
from tile_analyzer.host.values import Device, Extent, Items, Object, Table, over
from tile_compiler import dtypes
from tile_compiler.dtypes import DType
from tile_compiler.symbols import Kind, Sym, symbol

if TYPE_CHECKING:
    from tile_analyzer.host.evaluator import Evaluator

_INTERFACE = "__cuda_array_interface__"
_DTYPES = {
    f"{'<' if size > 1 else '|'}{name[0]}{size}": dtypes.BY_NAME[f"{name}{size * 8}"]
    for name in ("int", "uint", "float")
    for size in (1, 2, 4, 8)
    if (name, size) != ("float", 1)
} | {"|b1": dtypes.bool_}
_STRINGS = {dtype: text for text, dtype in _DTYPES.items()}


def type_string(run: Evaluator, dtype: DType | Sym) -> Any:
    """NumPy's `dtype.str`."""
    if isinstance(dtype, Sym):
        return symbol(f"{dtype.text}.str", Kind.ANY)
    return _STRINGS.get(dtype) or run.unknown("text")


def unwrap(run: Evaluator, arguments: Any) -> Any:
    """The arguments of a launch, with an array for each such object."""
    if type(arguments) is not tuple or Object not in map(type, arguments):
        return arguments
    return tuple([_array(run, each) if type(each) is Object else each for each in arguments])


def _array(run: Evaluator, owner: Object) -> Any:
    interface = objects.has(run, owner, _INTERFACE) is True and run.attribute(owner, _INTERFACE)
    if type(interface) is not Table:
        return owner
    array, shape = tensors.unknown(run), interface.entries.get("shape")
    array.device = Device("cuda")
    array.dtype = over(interface.entries.get("typestr"), lambda text: _dtype(text, array.dtype))
    if type(shape) in (tuple, Items, Extent):
        array.shape = tensors.shape_of(run, (shape,))
    return array


def _dtype(text: Any, unknown: Sym) -> DType | Sym:
    if type(text) is Sym and text.text.endswith(".dtype.str"):
        return symbol(text.text.removesuffix(".str"), Kind.ANY)
    return _DTYPES.get(text, unknown) if type(text) is str else unknown
