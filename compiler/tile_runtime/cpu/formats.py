"""How each dtype is held in NumPy, and exact conversion between dtypes.

A tile keeps the bits that memory would hold, so that moves and bitcasts lose nothing. Floats of 8 bits or
fewer are uint8 codes, one to a byte.
"""

from __future__ import annotations

from functools import cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from tile_compiler import dtypes
from tile_compiler.dtypes import DType, bfloat16, float16, float32, float64, tfloat32
from tile_compiler.enums import RoundingMode

Tile = NDArray[Any]
"""In the interpreter, axis 0 counts blocks and the rest are the tile's. Along any axis on which all elements
are equal the extent may be 1, so what the blocks share, and what was broadcast, is computed once."""

DIRECTED = (RoundingMode.RZ, RoundingMode.RM, RoundingMode.RP, RoundingMode.RA)


def is_coded(dtype: DType) -> bool:
    return dtype.is_float and dtype.bitwidth <= 8


@cache
def storage(dtype: DType) -> np.dtype[Any]:
    if is_coded(dtype):
        return np.dtype(np.uint8)
    if dtype.pointee is not None:
        return np.dtype(np.int64)
    if dtype is bfloat16:
        import ml_dtypes  # It takes longer to import than all else that a run needs.

        return cast("np.dtype[Any]", np.dtype(ml_dtypes.bfloat16))
    special = {tfloat32: np.float32, dtypes.bool_: np.bool_}
    held: np.dtype[Any] = np.dtype(special.get(dtype, dtype.name))
    return held


def bits(tile: Tile) -> Tile:
    return tile.view(f"u{tile.itemsize}")


def split_nibbles(packed: Tile) -> Tile:
    return np.stack([packed & 15, packed >> 4], axis=-1).reshape(*packed.shape[:-1], -1)


def join_nibbles(codes: Tile) -> Tile:
    return np.asarray(codes[..., ::2] & 15 | codes[..., 1::2] << 4)


def numbers(tile: Tile, dtype: DType) -> Tile:
    """The same values in a dtype that NumPy computes with: float32 for every narrower float."""
    if is_coded(dtype) or dtype is float16:  # A table is three times as quick as NumPy's own float16.
        return np.asarray(_decoded(dtype).take(bits(tile), mode="wrap"))
    return tile.astype(np.float32) if dtype is bfloat16 else tile


def from_numbers(values: object, dtype: DType) -> Tile:
    """Python numbers, alone or in sequences, as a tile."""
    if not dtype.is_float:
        return np.array(values, storage(dtype), ndmin=1)
    exact = np.array(values, np.float64, ndmin=1)
    tile = round_to(exact, dtype)
    # A conversion saturates, but a constant can be the infinity whose code follows the largest number's.
    return tile + np.isinf(exact) if dtype is dtypes.float8_e5m2 else tile


def convert(tile: Tile, source: DType, target: DType, rounding: RoundingMode | None = None) -> Tile:
    values = numbers(tile, source)
    if target.is_bool:
        return np.asarray(values != 0)
    if not target.is_float:
        return (_truncate(values, target) if source.is_float else values).astype(storage(target))
    if source.is_float:
        return round_to(values, target, rounding)
    if target is float32 or target is float64:
        return values.astype(storage(target))
    if source.bitwidth == 64:
        # Fold the bits that float64 would round away into one, so that only the second rounding counts.
        low = values.dtype.type(0x7FF)
        sticky = (values | ((values & low) + low)) & ~low
        values = np.where(np.abs(values.astype(np.float64)) < 2.0**53, values, sticky)
    return round_to(values.astype(np.float64), target)


def round_to(values: Tile, dtype: DType, rounding: RoundingMode | None = None) -> Tile:
    """Rounds float32 or float64 values once. The coded dtypes saturate, as the GPU's conversions do."""
    if dtype is float64:
        return values.astype(np.float64, copy=False)
    # ml_dtypes would round float64 twice, by way of float32.
    native = dtype is float32 or dtype is float16 or (dtype is bfloat16 and values.dtype == np.float32)
    if native and rounding not in DIRECTED:
        return values.astype(storage(dtype), copy=False)
    form = dtype.format
    assert form is not None
    values = values.astype(np.float64)
    size, negative = np.abs(values), np.signbit(values) & form.signed
    last_place = np.maximum(np.frexp(size)[1] - 1, form.min_exponent) - form.mantissa_bits
    units = np.ldexp(size, -last_place)
    inward: Tile | bool = False
    if rounding is RoundingMode.RA:
        units = np.floor(units) + (units % 1 >= 0.5)
    elif rounding in DIRECTED:
        inward = True if rounding is RoundingMode.RZ else negative == (rounding is RoundingMode.RP)
        units = np.where(inward, np.floor(units), np.ceil(units))
    else:
        units = np.rint(units)
    rounded = np.ldexp(units, last_place)
    if is_coded(dtype):
        return _encode(np.minimum(rounded, form.largest), negative, dtype)
    beyond = np.where(inward & np.isfinite(size), form.largest, np.inf)
    return np.copysign(np.where(rounded > form.largest, beyond, rounded), values).astype(storage(dtype))


def flush(values: Tile) -> Tile:
    """Subnormal numbers become zeros of the same sign."""
    return np.where(np.abs(values) < np.finfo(values.dtype).tiny, values * 0, values)


def undetermined(dtype: DType, shape: tuple[int, ...]) -> Tile:
    """What stands where the language promises nothing. GPUs tend to give zeros, and programs that work there
    by that luck should give the same results here. It is the sanitizer that tells on them."""
    return np.zeros((1,) * (1 + len(shape)), storage(dtype))


def _truncate(values: Tile, target: DType) -> Tile:
    """Out of range the language promises nothing. This saturates at 16 bits or more, as the GPU does."""
    wide = dtypes.BY_NAME[f"{'' if target.is_signed else 'u'}int{max(target.bitwidth, 16)}"]
    low, high = wide.bounds
    above = values >= float(high + 1)
    whole = np.where(above | np.isnan(values), 0, np.maximum(values, float(low))).astype(storage(wide))
    return np.where(above, storage(wide).type(high), whole)


@cache
def _magnitudes(dtype: DType) -> Tile:
    """The finite values of a coded dtype, by code, without the sign."""
    form = dtype.format
    assert form is not None
    codes = np.arange(1 << dtype.bitwidth - form.signed)
    if not form.mantissa_bits:  # Such a format has neither zero nor subnormals.
        values = np.ldexp(1.0, codes + form.min_exponent)
    else:
        exponent, fraction = np.divmod(codes, 1 << form.mantissa_bits)
        units = fraction + (exponent > 0) * (1 << form.mantissa_bits)
        values = np.ldexp(
            units.astype(float), np.maximum(exponent - 1, 0) + form.min_exponent - form.mantissa_bits
        )
    return np.asarray(values[values <= form.largest])


@cache
def _decoded(dtype: DType) -> Tile:
    if dtype is float16:
        return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    form = dtype.format
    assert form is not None
    finite = _magnitudes(dtype)
    table = np.full(1 << dtype.bitwidth - form.signed, np.nan, np.float32)
    table[: len(finite)] = finite
    table[len(finite) : len(finite) + 1] = form.overflow
    return np.resize(np.concatenate([table, -table]) if form.signed else table, 256)


def _encode(size: Tile, negative: Tile, dtype: DType) -> Tile:
    assert dtype.format is not None
    codes = np.searchsorted(_magnitudes(dtype), size) | negative * (1 << dtype.bitwidth - 1)
    all_ones = (1 << dtype.bitwidth - dtype.format.signed) - 1
    return np.where(np.isnan(size), all_ones, codes).astype(np.uint8)
