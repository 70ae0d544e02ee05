"""`cuda.tile.compilation`. Programs can import it and describe signatures. What it would export is made for
NVIDIA's own launcher, so `export_kernel` checks the kernel and then refuses."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from typing import Any, NoReturn

from tile_compiler.compilation import Options
from tile_compiler.dtypes import DType
from tile_compiler.frontend import compile_kernel
from tile_compiler.types import ArrayType, ListType, TileType
from tile_compiler.values import Class, Instance
from tile_runtime.errors import TileUnsupportedFeatureError
from tile_runtime.instantiation import compile_error, read_function
from tile_runtime.live.values import Converter

__all__ = [
    "ArrayConstraint",
    "CallingConvention",
    "ConstantConstraint",
    "ConstantValue",
    "DataclassConstraint",
    "KernelSignature",
    "ListConstraint",
    "MulticastArrayConstraint",
    "ParameterConstraint",
    "ScalarConstraint",
    "TupleConstraint",
    "demangle_kernel_name",
    "export_kernel",
    "mangle_kernel_name",
]

ConstantValue = bool | int | float | str | Enum | DType | None


def _refuse(name: str) -> NoReturn:
    raise TileUnsupportedFeatureError(f"`{name}` needs NVIDIA's compiler: use `tile-run --backend native`")


@dataclass(frozen=True)
class CallingConvention:
    version: int

    @staticmethod
    def cutile_python_v1() -> CallingConvention:
        return CallingConvention(1)

    @staticmethod
    def cutile_python_v2() -> CallingConvention:
        return CallingConvention(2)

    @staticmethod
    def cutile_python_v3() -> CallingConvention:
        return CallingConvention(3)

    @staticmethod
    def from_code(code: str, /) -> CallingConvention:
        if code not in ("t1", "t2", "t3"):
            raise ValueError(f"no calling convention has the code {code!r}")
        return CallingConvention(int(code[1]))

    @property
    def name(self) -> str:
        return f"cutile_python_v{self.version}"

    @property
    def code(self) -> str:
        return f"t{self.version}"


@dataclass(frozen=True)
class ScalarConstraint:
    dtype: DType


@dataclass(frozen=True)
class ArrayConstraint:
    dtype: DType
    ndim: int
    _: KW_ONLY
    index_dtype: DType
    stride_lower_bound_incl: Sequence[int | None] | int | None
    alias_groups: Sequence[str]
    may_alias_internally: bool
    stride_constant: Sequence[int | None] | None = None
    shape_constant: Sequence[int | None] | None = None
    stride_divisible_by: Sequence[int] | int = 1
    shape_divisible_by: Sequence[int] | int = 1
    base_addr_divisible_by: int = 1


@dataclass(frozen=True)
class MulticastArrayConstraint:
    array: ArrayConstraint


@dataclass(frozen=True)
class ListConstraint:
    element: ArrayConstraint
    _: KW_ONLY
    alias_groups: Sequence[str]
    elements_may_alias: bool


@dataclass(frozen=True)
class TupleConstraint:
    items: Sequence[Any]


@dataclass(frozen=True)
class DataclassConstraint:
    cls: type
    fields: Sequence[Any]

    @staticmethod
    def create(cls: type, /, **fields: Any) -> DataclassConstraint:
        return DataclassConstraint(cls, [fields[field.name] for field in dataclasses.fields(cls)])


@dataclass(frozen=True)
class ConstantConstraint:
    value: ConstantValue


ParameterConstraint = (
    ScalarConstraint
    | ArrayConstraint
    | MulticastArrayConstraint
    | ListConstraint
    | TupleConstraint
    | DataclassConstraint
    | ConstantConstraint
)


@dataclass(frozen=True)
class KernelSignature:
    parameters: Sequence[Any]
    calling_convention: CallingConvention
    symbol: str | None = None

    def with_symbol(self, symbol: str | None) -> KernelSignature:
        return dataclasses.replace(self, symbol=symbol)

    def with_mangled_symbol(self, function_name: str) -> KernelSignature:
        _refuse("with_mangled_symbol")

    @staticmethod
    def from_kernel_args(
        kernel: Any, kernel_args: Sequence[Any], calling_convention: Any, *, symbol: str | None = None
    ) -> KernelSignature:
        _refuse("from_kernel_args")


def mangle_kernel_name(function_name: str, kernel_signature: KernelSignature) -> str:
    _refuse("mangle_kernel_name")


def demangle_kernel_name(
    symbol: str, *, allowed_dataclasses: Any = (), allowed_enums: Any = ()
) -> tuple[str, KernelSignature]:
    _refuse("demangle_kernel_name")


def export_kernel(
    kernel: Any,
    signatures: Sequence[KernelSignature],
    output_file: Any,
    *,
    gpu_code: str | None = None,
    output_format: str,
    bytecode_version: str | None = None,
    debug_info: str = "line",
) -> None:
    converter = Converter()
    function = read_function(kernel, converter)
    options = Options(int(gpu_code.removeprefix("sm_").rstrip("af")) if gpu_code else None)
    for each in signatures:
        arguments = (_argument(constraint, converter) for constraint in each.parameters)
        signature = dict(zip(kernel._annotations, arguments, strict=True))
        compilation = compile_kernel(function, kernel._annotations, signature, options)
        if not compilation.complete:
            raise compile_error(compilation, signature)
    _refuse("export_kernel")


def _argument(constraint: Any, converter: Converter) -> Any:
    match constraint:
        case ScalarConstraint(dtype):
            return TileType(dtype)
        case ArrayConstraint(dtype, rank):
            sizes, strides = constraint.shape_constant or [None] * rank, constraint.stride_constant
            return ArrayType(dtype, tuple(sizes), tuple(strides) if strides else None, constraint.index_dtype)
        case MulticastArrayConstraint(array):
            return _argument(array, converter)._replace(multicast=True)
        case ListConstraint(element):
            return ListType(_argument(element, converter))
        case TupleConstraint(items) | tuple(items):
            return tuple(_argument(item, converter) for item in items)
        case DataclassConstraint(kind, fields):
            cls, names = converter.value(kind), (field.name for field in dataclasses.fields(kind))
            assert isinstance(cls, Class)
            return Instance(cls, dict(zip(names, _argument(tuple(fields), converter), strict=True)))
        case ConstantConstraint(value):
            return converter.value(value)
    return converter.value(constraint)
