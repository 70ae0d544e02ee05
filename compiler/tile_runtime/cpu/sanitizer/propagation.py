"""Which elements of a pure operation's result inherit a mark, and which earn a new one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from tile_compiler.dtypes import DType
from tile_compiler.ir.core import Kind, Op
from tile_runtime.cpu.formats import Tile, numbers
from tile_runtime.cpu.groups import Action, Group, dtype_of, shape_of, spread
from tile_runtime.cpu.sanitizer.origins import Trouble, having

_MOVES = frozenset([Kind.RESHAPE, Kind.BROADCAST, Kind.PERMUTE, Kind.CONCAT])
# After these, a wrapped integer is a hash or a bit pattern, and no longer a product that came out wrong.
_FORGIVE_OVERFLOW = frozenset(["and", "or", "xor", "not", "shr", "mod"])


def inherited(
    group: Group, op: Op, action: Action, tiles: Sequence[Tile], marks: Sequence[Tile], result: Tile
) -> Tile:
    if op.kind in _MOVES:
        return np.asarray(action(group, *marks))
    if op.kind in (Kind.EXTRACT, Kind.INSERT):
        moved = 1 + (op.kind is Kind.INSERT)
        return np.asarray(action(group, *marks[:moved], *tiles[moved:]))
    if op.kind is Kind.SELECT:
        return np.asarray(np.maximum(marks[0], np.where(tiles[0], marks[1], marks[2])))
    combined = _combined(op, marks)
    if op.kind is Kind.BINARY and not dtype_of(op.results[0]).is_float:
        for tile, own in zip(tiles, marks, strict=True):
            if op.attributes["fn"] in ("and", "mul", "or"):
                # A sound 0, or for `or` all ones, settles the result whatever the other side is.
                settled = (~tile if op.attributes["fn"] == "or" else tile) == 0
                combined = np.where(settled & (own == 0), 0, combined)
    source, target = dtype_of(op.operands[0]), dtype_of(op.results[0])
    if (
        not target.is_signed
        or op.kind in (Kind.BITCAST, Kind.REPACK)
        or op.attributes.get("fn") in _FORGIVE_OVERFLOW
        or "wraps" in op.attributes
    ):
        combined = np.where(having(combined, Trouble.OVERFLOW), 0, combined)
    if source.is_float and (target.is_float or target.is_bool) and len(op.results) == 1:
        lost = having(combined, Trouble.NAN)
        if lost.any():
            combined = np.where(lost & ~_is_nan(result, target), 0, combined)
    return combined


def _combined(op: Op, flags: Sequence[Tile]) -> Tile:
    """For each element of the result, the flags of all the elements that it is computed from."""
    if op.kind is Kind.MMA:
        x, y, acc = flags
        return np.asarray(
            np.maximum(np.maximum(x.max(axis=-1, keepdims=True), y.max(axis=-2, keepdims=True)), acc)
        )
    if op.kind is Kind.REPACK:
        whole = spread(flags[0], shape_of(op.operands[0]))
        (before,), (after,) = shape_of(op.operands[0]), shape_of(op.results[0])
        if after >= before:
            return whole.repeat(after // before, axis=1)
        return np.asarray(whole.reshape(len(whole), after, -1).max(axis=2))
    if op.kind not in (Kind.REDUCE, Kind.SCAN):
        return np.asarray(reduce(np.maximum, flags))
    merged = reduce(np.maximum, flags[: len(op.operands)])
    if op.kind is Kind.REDUCE:
        merged = merged.max(axis=tuple(axis + 1 for axis in op.attributes["axes"]))
    else:
        axis = op.attributes["axis"] + 1
        flipped = (axis,) if op.attributes["reverse"] else ()
        merged = np.flip(np.maximum.accumulate(np.flip(merged, flipped), axis), flipped)
    for captured in flags[len(op.operands) :]:
        merged = np.maximum(merged, captured.reshape((-1,) + (1,) * (merged.ndim - 1)))
    return np.asarray(merged)


def _is_nan(tile: Tile, dtype: DType) -> Tile:
    return (
        np.asarray(np.isnan(numbers(tile, dtype))) if dtype.is_float else np.zeros((1,) * tile.ndim, np.bool_)
    )


def earned(
    op: Op, tiles: Sequence[Tile], result: Tile, dtype: DType, sought: frozenset[Trouble]
) -> Iterator[tuple[Trouble, Tile]]:
    """The troubles that begin at this operation, each with the elements that have it."""
    fn = op.attributes.get("fn")
    if dtype.is_float:
        if Trouble.NAN in sought and op.kind in (Kind.UNARY, Kind.BINARY, Kind.REDUCE, Kind.SCAN, Kind.MMA):
            made = _is_nan(result, dtype)
            if made.any():
                given = [
                    _is_nan(tile, dtype_of(value)) for tile, value in zip(tiles, op.operands, strict=False)
                ]
                yield Trouble.NAN, made & ~_combined(op, given)
    elif Trouble.DIVISION not in sought:
        return
    elif fn in ("floordiv", "cdiv", "mod"):
        if not tiles[1].all():
            yield Trouble.DIVISION, spread(tiles[1] == 0, result.shape[1:], len(result))
    elif dtype.is_signed and dtype.bitwidth >= 32 and "wraps" not in op.attributes:
        if op.kind is Kind.BINARY and fn in ("add", "sub", "mul", "shl"):
            x, y = (tile.astype(np.float64) for tile in tiles)
            true = x + y if fn == "add" else x - y if fn == "sub" else x * (y if fn == "mul" else np.exp2(y))
            yield Trouble.OVERFLOW, np.abs(true - result) > 2.0 ** (dtype.bitwidth - 1)
        elif op.kind is Kind.CONVERT and dtype_of(op.operands[0]).is_signed:
            yield Trouble.OVERFLOW, tiles[0] != result
