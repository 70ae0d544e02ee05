"""Finds divisions by zero, and operations that make a NaN.

Correct kernels do both in elements that they then mask, so neither is a fault by itself. Each value that may
depend on one gets a shadow tile of marks, and an assert fails only where a marked element is stored or steers
something. From the top, a mark holds which operation it was, the element's index there, and its operands.
"""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from tile_compiler.dtypes import Number, bool_, float32, int32, int64, uint32
from tile_compiler.ir.core import JUMPS, Kernel, Kind, Op, Region, Value
from tile_compiler.ir.passes.bounds import taking_part
from tile_compiler.ir.passes.editing import (
    ACCESSES,
    CONTROL,
    LOOPS,
    VIEWS,
    Builder,
    carried_by,
    constant_of,
    control_regions,
    destinations,
    dtype_of,
    indices_of,
    is_tile,
    operand_names,
    shape_of,
    size_of,
    transfers,
)
from tile_compiler.types import TileType

_ORIGIN_SHIFT, _INDEX_SHIFT = 51, 32
_LAST_ORIGIN, _LAST_INDEX = (1 << 63 - _ORIGIN_SHIFT) - 1, (1 << _ORIGIN_SHIFT - _INDEX_SHIFT) - 1
_MOVES = VIEWS | {Kind.BROADCAST, Kind.CONCAT}
_NEVER_NAN = frozenset(
    ["neg", "abs", "floor", "ceil", "exp", "exp2", "sinh", "cosh", "tanh", "min", "max", "atan2"]
)
# The operands from the given one on are used as they are, and for what.
_USES = {
    Kind.IF: (0, "decides a branch"),
    Kind.EXTRACT: (1, "is used as an index"),
    Kind.INSERT: (2, "is used as an index"),
    Kind.LIST_ITEM: (1, "is used as an index"),
    Kind.ARRAY_SLICE: (1, "bounds a slice"),
    Kind.ARRAY_AT: (0, "describes an array"),
    Kind.LOAD: (1, "is used as an index"),
    Kind.STORE: (2, "is used as an index"),
}


class Origin(NamedTuple):
    op: Op
    element: int
    rule: str
    message: str
    values: Mapping[str, Number | str]


def read_mark(mark: int, check: Op) -> Origin:
    """What the mark that failed `check` says."""
    op, role = (
        check.attributes["origins"][_LAST_ORIGIN - (mark >> _ORIGIN_SHIFT)],
        check.attributes["message"],
    )
    index, payload, dtype = mark >> _INDEX_SHIFT & _LAST_INDEX, mark & 0xFFFFFFFF, dtype_of(op.results[0])
    names: Sequence[str] = operand_names(op)
    if dtype.is_integer:
        dividend = struct.unpack("<i" if dtype.is_signed else "<I", struct.pack("<I", payload))[0]
        values = {names[0]: dividend, names[1]: 0} if dtype.bitwidth <= 32 else {names[1]: 0}
        return Origin(
            op, index, "division-by-zero", f"integer division by zero, and the result {role}", values
        )
    words = [[], [payload], [payload & 0xFFFF0000, payload << 16 & 0xFFFF0000]][_floats_kept(op)]
    values = {
        name: struct.unpack("<f", struct.pack("<I", word))[0]
        for name, word in zip(names, words, strict=False)
    }
    return Origin(
        op, index, "nan-produced", f"this makes a NaN from operands that have none, and it {role}", values
    )


def _floats_kept(op: Op) -> int:
    """Plain arithmetic makes a NaN only from zeros and infinities, which 16 bits hold."""
    if op.kind is Kind.BINARY:
        return 0 if op.attributes["fn"] in ("mod", "pow") else 2
    return int(op.kind is Kind.UNARY)


def follow_marks(kernel: Kernel, division: bool, nan: bool) -> None:
    def is_origin(op: Op) -> bool:
        if op.kind not in (Kind.UNARY, Kind.BINARY, Kind.REDUCE, Kind.SCAN, Kind.MMA) or len(op.results) > 1:
            return False
        if dtype_of(op.results[0]).is_float:
            return nan and op.attributes.get("fn") not in _NEVER_NAN
        return (
            division
            and op.attributes.get("fn") in ("floordiv", "cdiv", "mod")
            and not constant_of(op.operands[-1])
        )

    ops = [op for region in control_regions(kernel.body) for op in region.ops]
    own = set(ops)
    origins = [op for op in kernel.body.walk() if op in own and is_origin(op)][:_LAST_ORIGIN]
    _Follower(origins, _dependents(kernel.body, ops, origins)).rewrite(kernel.body, None)


def _dependents(body: Region, ops: list[Op], origins: list[Op]) -> set[Value]:
    flows: dict[Value, list[Value]] = {}
    for source, destination in transfers(body):
        flows.setdefault(source, []).append(destination)
    for op in ops:
        if op.kind not in CONTROL and op.kind not in ACCESSES:
            for value in op.operands:
                flows.setdefault(value, []).extend(op.results)
        elif op.kind is Kind.GATHER:
            for value in op.operands[1:]:
                flows.setdefault(value, []).extend(op.results)
        elif op.kind is Kind.FOR:  # Its results are the very variables that it carries.
            for carried, result in zip(carried_by(op), op.results, strict=True):
                flows.setdefault(result, []).append(carried)
    found: set[Value] = set()
    pending = [op.results[0] for op in origins]
    while pending:
        if (value := pending.pop()) not in found and is_tile(value):
            found.add(value)
            pending += flows.get(value, ())
    return found


class _Follower:
    def __init__(self, origins: list[Op], suspects: set[Value]) -> None:
        self.origins = origins
        self.suspects = suspects
        self.marks: dict[Value, Value] = {}

    def of(self, build: Builder, value: Value) -> Value:
        return self.marks.get(value) or build.constant(0, int64, shape_of(value))

    def worst(self, build: Builder, values: Sequence[Value]) -> Value:
        present = [self.marks[value] for value in values if value in self.marks]
        return _greatest(build, present or [self.of(build, values[0])])

    def rewrite(self, region: Region, owner: Op | None) -> None:
        originals, region.ops = region.ops, []
        for op in originals:
            build = Builder(region.ops, op.location)
            self._check_uses(build, op)
            if op.kind in CONTROL:
                self._widen_control(build, op)
            elif op.kind in JUMPS:
                op.operands += self._passed(build, op.operands, destinations(op, owner))
            region.ops.append(op)
            if op.kind not in CONTROL and op.results and op.results[0] in self.suspects:
                self.marks.update(dict.fromkeys(op.results, self._derive(build, op)))

    def _passed(
        self, build: Builder, sources: Sequence[Value], targets: Sequence[Value]
    ) -> tuple[Value, ...]:
        pairs = zip(sources, targets, strict=False)
        return tuple(self.of(build, source) for source, target in pairs if target in self.suspects)

    def _widen_control(self, build: Builder, op: Op) -> None:
        def shadows(values: Sequence[Value]) -> tuple[Value, ...]:
            suspects = [value for value in values if value in self.suspects]
            self.marks.update((value, Value(TileType(int64, shape_of(value)), op)) for value in suspects)
            return tuple(self.marks[value] for value in suspects)

        if op.kind in LOOPS:
            op.operands += self._passed(build, op.operands[3 if op.kind is Kind.FOR else 0 :], carried_by(op))
            op.regions[0].parameters += shadows(carried_by(op))
        op.results += shadows(op.results)
        for region in op.regions:
            self.rewrite(region, op)

    def _check(self, build: Builder, values: Sequence[Value], role: str, where: Value | None = None) -> None:
        if any(value in self.marks for value in values):
            marks = self.worst(build, values)
            marks = marks if where is None else build.select(where, marks, 0)
            unmarked = build.compare("eq", marks, 0)
            build.add(Kind.ASSERT, [], unmarked, marks, message=role, names=("mark",), origins=self.origins)

    def _check_uses(self, build: Builder, op: Op) -> None:
        if self.marks.keys().isdisjoint(op.operands):
            return
        if op.kind in _USES:
            first, role = _USES[op.kind]
            self._check(build, op.operands[first:], role)
        if op.kind is Kind.FOR:
            self._check(build, op.operands[:3], "bounds a loop")
        elif op.kind is Kind.ASSERT:
            self._check(build, op.operands[:1], "decides an assert")
        elif op.kind is Kind.STORE:
            self._check(build, op.operands[1:2], "is stored", taking_part(build, op))
        elif op.kind in ACCESSES and op.kind is not Kind.LOAD and not _is_safe_gather(op):
            active, indices = taking_part(build, op), indices_of(op)
            self._check(build, (op.operands[1], *indices), "is used as an index or mask", active)
            if op.kind is not Kind.GATHER:
                self._check(build, op.operands[2 : len(op.operands) - len(indices)], "is stored", active)

    def _derive(self, build: Builder, op: Op) -> Value:
        result = op.results[0]
        marks = self._inherited(build, op)
        if dtype_of(op.operands[0]).is_float and dtype_of(result).is_bool:
            marks = self._unless_nan_mark(build, marks, build.constant(False, bool_, shape_of(result)))
        elif dtype_of(result).is_float and op.attributes.get("fn") in ("min", "max"):
            marks = self._unless_nan_mark(build, marks, _is_nan(build, result))
        if op not in self.origins:
            return marks
        if dtype_of(result).is_float:
            given = _combined(
                build, op, [build.convert(_is_nan(build, value), int32) for value in op.operands]
            )
            earned = build.binary("and", _is_nan(build, result), build.compare("eq", given, 0))
        else:
            earned = build.compare("eq", op.operands[1], 0)
        return build.binary("max", marks, build.select(earned, self._new_mark(build, op), 0))

    def _unless_nan_mark(self, build: Builder, marks: Value, still_nan: Value) -> Value:
        """A NaN that an operation has dropped is forgiven. A division by zero is not."""
        origin = build.binary("shr", marks, _ORIGIN_SHIFT)
        divisions = [number for number, op in enumerate(self.origins) if dtype_of(op.results[0]).is_integer]
        keeping = [build.compare("eq", origin, _LAST_ORIGIN - number) for number in divisions]
        return build.select(reduce(lambda x, y: build.binary("or", x, y), keeping, still_nan), marks, 0)

    def _inherited(self, build: Builder, op: Op) -> Value:
        shape = shape_of(op.results[0])
        if op.kind is Kind.GATHER:
            padding = build.select(build.invert(taking_part(build, op)), self.of(build, op.operands[2]), 0)
            return build.binary("max", padding, self.worst(build, (op.operands[1], *indices_of(op))))
        if self.marks.keys().isdisjoint(op.operands):
            return build.constant(0, int64, shape)
        marks = [self.of(build, value) for value in op.operands]
        if op.kind in _MOVES or op.kind in (Kind.EXTRACT, Kind.INSERT):
            moved = len(marks) if op.kind in _MOVES else 1 + (op.kind is Kind.INSERT)
            return build.tile(op.kind, int64, shape, *marks[:moved], *op.operands[moved:], **op.attributes)
        if op.kind is Kind.SELECT:
            return build.binary("max", marks[0], build.select(op.operands[0], marks[1], marks[2]))
        combined, fn = _combined(build, op, marks), op.attributes.get("fn")
        if op.kind is Kind.BINARY and fn in ("and", "mul", "or") and not dtype_of(op.results[0]).is_float:
            # A sound 0, or for `or` all ones, settles the result whatever the other side is.
            for value, own in zip(op.operands, marks, strict=True):
                varies = build.convert(build.invert(value) if fn == "or" else value, bool_)
                combined = build.select(build.binary("or", varies, build.compare("ne", own, 0)), combined, 0)
        return combined

    def _new_mark(self, build: Builder, op: Op) -> Value:
        result = op.results[0]
        index = build.reshape(build.tile(Kind.IOTA, int64, (size_of(result),)), shape_of(result))
        mark = build.binary("shl", build.binary("and", index, _LAST_INDEX), _INDEX_SHIFT)
        mark = build.binary("or", mark, _LAST_ORIGIN - self.origins.index(op) << _ORIGIN_SHIFT)
        if dtype_of(result).is_integer:
            words = [build.convert(op.operands[0], uint32)]
        else:
            floats = [build.convert(value, float32) for value in op.operands[: _floats_kept(op)]]
            words = [build.tile(Kind.BITCAST, uint32, shape_of(result), value) for value in floats]
        if len(words) == 2:
            words = [build.binary("and", words[0], 0xFFFF0000), build.binary("shr", words[1], 16)]
        return reduce(lambda x, word: build.binary("or", x, build.convert(word, int64)), words, mark)


def _is_safe_gather(op: Op) -> bool:
    """Such a gather only gives elements as arbitrary as their indices."""
    return op.kind is Kind.GATHER and op.attributes["check_bounds"] and not op.attributes["raw"]


def _greatest(build: Builder, tiles: Sequence[Value]) -> Value:
    return reduce(lambda x, y: build.binary("max", x, y), tiles)


def _is_nan(build: Builder, value: Value) -> Value:
    number = build.convert(value, float32) if dtype_of(value).is_restricted else value
    return build.compare("ne", number, number)


def _combined(build: Builder, op: Op, flags: Sequence[Value]) -> Value:
    """For each element of the result, the greatest flag of the elements that it is computed from."""
    shape, dtype = shape_of(op.results[0]), dtype_of(flags[0])

    def along(tile: Value, axis: int) -> Value:
        before, after = shape_of(tile)[:axis], shape_of(tile)[axis + 1 :]
        reduced = build.tile(Kind.REDUCE, dtype, (*before, *after), tile, fn="max", axes=(axis,))
        return build.reshape(reduced, (*before, 1, *after))

    if op.kind is Kind.MMA:
        sides = (along(flags[0], len(shape) - 1), along(flags[1], len(shape) - 2))
        return _greatest(build, [flags[2], *(build.broadcast(side, shape) for side in sides)])
    if op.kind is Kind.REPACK:
        wide = min(shape[0], size_of(flags[0]))
        grouped = along(build.reshape(flags[0], (wide, size_of(flags[0]) // wide)), 1)
        return build.reshape(build.broadcast(grouped, (wide, shape[0] // wide)), shape)
    merged = _greatest(build, flags)
    if op.kind in (Kind.REDUCE, Kind.SCAN):
        kept = {name: value for name, value in op.attributes.items() if name in ("axes", "axis", "reverse")}
        return build.tile(op.kind, dtype, shape, merged, fn="max", **kept)
    return merged
