"""Turning operands into IR values of a wanted dtype and shape."""

from __future__ import annotations

from tile_compiler import dtypes
from tile_compiler.dtypes import AnyDType, DType, Number
from tile_compiler.ir.core import Kind, Value
from tile_compiler.semantics.builder import Builder
from tile_compiler.semantics.objects import Constant, Operand
from tile_compiler.semantics.promotion import dtype_of_operand
from tile_compiler.semantics.rejection import VALUE_ERROR, Rejection
from tile_compiler.symbols import Sym
from tile_compiler.types import Shape, TileType
from tile_compiler.values import Typed


def shape_of(operand: Operand) -> Shape | None:
    return operand.type.shape if isinstance(operand, Value) else ()  # type: ignore[union-attr,return-value]


def tile_type(b: Builder, operand: Operand) -> TileType:
    if isinstance(operand, Value):
        return operand.type  # type: ignore[return-value]
    return TileType(dtype_of_operand(b, operand))


def plain(constant: Constant) -> Number | Sym:
    return constant.value if isinstance(constant, Typed) else constant


def exact(constant: Constant, dtype: AnyDType, kind: str = VALUE_ERROR) -> Number | Sym:
    """The constant as `dtype` holds it, as far as both are known."""
    value = plain(constant)
    if isinstance(value, Sym) or not isinstance(dtype, DType):
        return value
    try:
        return dtypes.convert(value, dtype)
    except ValueError as error:
        raise Rejection("constant-range", str(error), kind=kind) from None


def splat(b: Builder, constant: Constant, dtype: AnyDType, shape: Shape | None = ()) -> Value:
    written, value = plain(constant), exact(constant, dtype)
    if value is written or value == written:
        return b.emit(Kind.CONSTANT, TileType(dtype, shape), value=value)
    return b.emit(Kind.CONSTANT, TileType(dtype, shape), value=value, literal=written)


def materialize(b: Builder, operand: Operand) -> Value:
    return operand if isinstance(operand, Value) else splat(b, operand, dtype_of_operand(b, operand))


def derive(b: Builder, kind: Kind, type_: TileType, *operands: Value, **attributes: object) -> Value:
    """Emits an operation that NVIDIA's compiler folds when its operands are constants."""
    value = b.emit(kind, type_, *operands, **attributes)
    if not type_.shape and any(operand.maybe_constant for operand in operands):
        value.maybe_constant = all(_may_fold(operand) for operand in operands)
    return value


def _may_fold(value: Value) -> bool:
    return value.maybe_constant or (value.op is not None and value.op.kind is Kind.CONSTANT)


def convert(b: Builder, operand: Operand, dtype: AnyDType, **options: object) -> Operand:
    if not isinstance(operand, Value):
        return operand if dtype_of_operand(b, operand) == dtype else Typed(exact(operand, dtype), dtype)
    source = tile_type(b, operand)
    if source.dtype == dtype:
        return operand
    return derive(b, Kind.CONVERT, TileType(dtype, source.shape), operand, **options)


def reshape(b: Builder, value: Value, shape: Shape | None) -> Value:
    source = tile_type(b, value)
    if source.shape == shape and shape is not None:
        return value
    return derive(b, Kind.RESHAPE, TileType(source.dtype, shape), value)


def conform(b: Builder, operand: Operand, dtype: AnyDType, shape: Shape | None) -> Value:
    """Converts and broadcasts. The caller has checked that both are allowed."""
    if not isinstance(operand, Value):
        return splat(b, operand, dtype, shape)
    source = tile_type(b, operand)
    if source.dtype != dtype:
        operand = derive(b, Kind.CONVERT, TileType(dtype, source.shape), operand)
    if source.shape == shape:
        return operand
    if source.shape and shape and len(source.shape) < len(shape):
        operand = reshape(b, operand, (1,) * (len(shape) - len(source.shape)) + source.shape)
        if shape_of(operand) == shape:
            return operand
    return derive(b, Kind.BROADCAST, TileType(dtype, shape), operand)


def stretch(b: Builder, operand: Operand, shape: Shape | None) -> Value:
    return conform(b, operand, dtype_of_operand(b, operand), shape)
