"""The functions of torch, CuPy and NumPy that make arrays."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, Any

from tile_analyzer.host import containers, results, tensors
from tile_analyzer.host.arithmetic import compute, number
from tile_analyzer.host.values import (
    CONTIGUOUS,
    NUMBERS,
    Choice,
    Device,
    Items,
    Storage,
    Tensor,
    may_compute,
    over,
)
from tile_compiler import dtypes
from tile_compiler.symbols import Kind, kind_of
from tile_compiler.values import MISSING, Builtin

if TYPE_CHECKING:
    from tile_analyzer.host.evaluator import Evaluator

_FILLED = ("empty", "zeros", "ones", "full")
# The parameters that may be given by position. With none, the sizes come one by one.
_TORCH: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(["empty", "zeros", "ones", "rand", "randn", "testing.make_tensor"], ()),
    "full": ("size", "fill_value"),
    "empty_strided": ("size", "stride"),
}
_NUMPY: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(["empty", "zeros", "ones"], ("shape", "dtype")),
    **dict.fromkeys(["random.rand", "random.randn"], ()),
    **dict.fromkeys(["random.random", "random.standard_normal"], ("size", "dtype")),
    "full": ("shape", "fill_value", "dtype"),
    "random.uniform": ("low", "high", "size", "dtype"),
    "random.normal": ("loc", "scale", "size", "dtype"),
}
_AS_METHODS = frozenset(
    ["reshape", "transpose", "permute", "flatten", "squeeze", "unsqueeze", "numel", "clone"]
)
_KNOWN_OPTIONS = frozenset(["dtype", "device", "requires_grad", "generator", "size", "shape"])


def call(run: Evaluator, name: str, args: tuple[Any, ...], named: dict[str, Any], node: ast.AST) -> Any:
    """`MISSING` for a function that is not modelled."""
    if args and type(args[0]) is Choice and not args[0].numeric:
        return run.each(args[0], lambda first: call(run, name, (first, *args[1:]), named, node))
    library, _, function = name.partition(".")
    maker = _Maker(run, library, named, node)
    if "out" in named:
        return MISSING
    if function.endswith("_like") and args and function.startswith((*_FILLED, "rand")):
        return maker.like(function, args)
    if function in (parameters := _TORCH if library == "torch" else _NUMPY):
        return maker.sized(function, parameters[function], args)
    if function == "arange" and 1 <= len(args) <= 3 and all(map(may_compute, args)):
        return maker.arange([number(each) for each in args])
    if function == "eye" and 1 <= len(args) <= 2 and all(map(may_compute, args)) and "M" not in named:
        return maker.make((number(args[0]), number(named.get("m", args[-1]))), float)
    if function in ("matmul", "mm", "bmm") and [*map(type, args)] == [Tensor, Tensor] and not named:
        return results.of_operator(run, "@", *args)
    if name == "torch.randint" and (args or "size" in named):
        return maker.make(tensors.shape_of(run, (named.get("size", args and args[-1]),)), dtypes.int64)
    if function in ("tensor", "as_tensor", "array", "asarray", "from_numpy", "ascontiguousarray") and args:
        return maker.converted(function, args)
    if name == "torch.nn.Parameter" and args:
        return owned_by_module(run, args[0])
    if name in ("cupy.random.default_rng", "numpy.random.default_rng"):
        return Builtin(f"{library}.random")
    last = function.rpartition(".")[2]
    if (
        args
        and type(args[0]) is Tensor
        and (last in tensors.KEEPING or function in results.REDUCTIONS)
        and "dtype" not in named
    ):
        elsewhere = library != "torch" and args[0].device != Device("cuda" if library == "cupy" else "cpu")
        return MISSING if elsewhere else tensors.call_method(run, args[0], last, args[1:], named)
    if library == "torch" and function in _AS_METHODS and args:
        return tensors.call_method(run, tensors.tensor_of(run, args[0]), function, args[1:], named)
    return MISSING


def owned_by_module(run: Evaluator, value: Any) -> Any:
    """A parameter or a buffer, which its module moves and casts."""
    run.touch(value)
    tensor = tensors.unknown(run)
    tensor.shape = value.shape if type(value) is Tensor else tensor.shape
    return run.unknown() if value is None else tensor


def call_new(
    run: Evaluator, owner: Any, name: str, args: tuple[Any, ...], named: dict[str, Any], node: ast.AST
) -> Any:
    """`x.new_empty(...)` and its kin."""
    tensor, function = tensors.tensor_of(run, owner), name.removeprefix("new_")
    options = {"dtype": tensor.dtype, "device": tensor.device or Device(None)} | named
    return _Maker(run, "torch", options, node).sized(function, _TORCH[function], args)


NEW_METHODS = frozenset(f"new_{name}" for name in _FILLED)


class _Maker:
    def __init__(self, run: Evaluator, library: str, named: dict[str, Any], node: ast.AST) -> None:
        self.run = run
        self.library = library
        self.named = dict(named)
        self.node = node

    def make(self, shape: Any, dtype: Any, device: Any = MISSING, *, empty: bool = False) -> Tensor:
        """`dtype` and `device` are those that apply where the call names none."""
        run, named = self.run, self.named
        dtype = over(
            named.get("dtype"),
            lambda given: self._dtype(dtype) if given is None else tensors.dtype_of(run, given),
        )
        if self.library != "torch":
            device = Device("cuda" if self.library == "cupy" else "cpu")
        elif named.get("pin_memory", False) is not False:  # The GPU can reach it.
            device = None
        else:
            default = device
            device = over(
                named.get("device"),
                lambda given: self._device(default) if given is None else tensors.device_of(given),
            )
        storage = Storage(run.at(self.node), run.birth()) if empty else Storage()
        storage.maker = self.node
        plain = named.keys() <= _KNOWN_OPTIONS | {"fill_value", "low", "high", "loc", "scale"}
        return Tensor(dtype, shape, device, storage, CONTIGUOUS if plain else None)

    def _dtype(self, default: Any) -> Any:
        if default is float:
            if self.library != "torch":
                return dtypes.float64
            default = None if self.run.mentioned("set_default_") else dtypes.float32
        return tensors.unknown(self.run).dtype if default is None else default

    def _device(self, default: Any) -> Any:
        if default is not MISSING:
            return default
        return None if self.run.mentioned("set_default_") else Device(self.run.default_device)

    def _literal_dtype(self, values: list[Any]) -> Any:
        kinds = {kind_of(value) for value in values}
        if not kinds or not kinds <= {Kind.BOOL, Kind.INT, Kind.FLOAT}:
            return None
        return {Kind.BOOL: dtypes.bool_, Kind.INT: dtypes.int64, Kind.FLOAT: float}[max(kinds)]

    def sized(self, function: str, parameters: tuple[str, ...], args: tuple[Any, ...]) -> Any:
        named = self.named
        if len(args) > len(parameters) > 0:
            return MISSING
        named.update(zip(parameters, args, strict=False))
        sizes = named.get("size", named.get("shape"))
        if sizes is None and (parameters or not args):  # NumPy's random numbers then come as a scalar.
            return MISSING
        shape = tensors.shape_of(self.run, args if sizes is None else (sizes,))
        dtype = self._literal_dtype([named.get("fill_value")]) if function == "full" else float
        return self.make(shape, dtype, empty=function.startswith("empty"))

    def like(self, function: str, args: tuple[Any, ...]) -> Tensor:
        model = tensors.tensor_of(self.run, args[0], proved=self.library == "torch")
        if self.library != "torch":
            self.named.update(zip(["dtype"], args[1 + (function == "full_like") :], strict=False))
        shape = tensors.shape_of(self.run, (self.named["shape"],)) if "shape" in self.named else model.shape
        tensor = self.make(shape, model.dtype, model.device, empty=function == "empty_like")
        tensor.strides = tensor.strides if model.strides is CONTIGUOUS else None
        return tensor

    def arange(self, bounds: list[Any]) -> Tensor:
        start, stop, step = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        whole = all(kind_of(each) is Kind.INT for each in bounds)
        size = compute("cdiv", compute("-", stop, start), step) if whole else self.run.unknown_symbol("size")
        return self.make((size,), dtypes.int64 if whole else None)

    def converted(self, function: str, args: tuple[Any, ...]) -> Tensor:
        run, source = self.run, args[0]
        if self.library != "torch":
            self.named.update(zip(["dtype"], args[1:], strict=False))
        if type(source) not in (*NUMBERS, tuple, Items):
            run.touch(source)
            model = tensors.tensor_of(run, source, proved=False)
            tensor = self.make(model.shape, model.dtype, model.device)
            tensor.storage.maker = None  # It may be the very same array.
            tensor.strides = CONTIGUOUS if function == "ascontiguousarray" else None
            return tensor
        shape: list[int] = []
        level = [source]
        while all(type(each) in (tuple, Items) for each in level) and len(shape) < tensors.MAX_RANK:
            rows = [containers.exactly(run, each) or [] for each in level]
            if not rows[0] or any(len(row) != len(rows[0]) for row in rows):
                return self.make(tensors.unknown(run).shape, None)
            shape.append(len(rows[0]))
            level = [each for row in rows for each in row]
        dtype = self._literal_dtype(level)
        return self.make(tensors.unknown(run).shape if dtype is None else tuple(shape), dtype)
