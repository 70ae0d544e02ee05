"""`--sanitize` and `--check-nan`: checks wrapped around actions that know nothing of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from tile_compiler.ir.core import WRITES, Kernel, Kind, Op
from tile_compiler.types import TileType
from tile_runtime.cpu.accesses import pads_undetermined
from tile_runtime.cpu.formats import Tile
from tile_runtime.cpu.groups import Action, Group, Launch, Marked, dtype_of, shape_of
from tile_runtime.cpu.memory import first_index, locate
from tile_runtime.cpu.rows import unmarked
from tile_runtime.cpu.sanitizer import bounds, propagation
from tile_runtime.cpu.sanitizer.origins import Origins, Trouble
from tile_runtime.cpu.sanitizer.races import RaceDetector, written_parameters
from tile_runtime.device import RunOptions

_ANY = frozenset(Trouble)
_WRONG_VALUES = _ANY - {Trouble.OVERFLOW}  # Wrapping is defined, and wrong only in an index.
_ACCESSES = WRITES | {Kind.LOAD, Kind.GATHER}
# For the operations that use some operands as they are: the first such operand, and what it is used for.
_USES = {
    Kind.IF: (0, _WRONG_VALUES, "decides a branch"),
    Kind.FOR: (0, _ANY, "bounds a loop"),
    Kind.EXTRACT: (1, _ANY, "is used as an index"),
    Kind.INSERT: (2, _ANY, "is used as an index"),
    Kind.LIST_ITEM: (1, _ANY, "is used as an index"),
    Kind.ARRAY_SLICE: (1, _ANY, "bounds a slice"),
    Kind.ARRAY_AT: (0, _ANY, "describes an array"),
    Kind.LOAD: (1, _ANY, "is used as an index"),
    Kind.STORE: (2, _ANY, "is used as an index"),
}


def _split(operands: Sequence[Any]) -> tuple[Sequence[Any], list[Any] | None]:
    """The bare operands, and the marks of each if any has some."""
    if not any(isinstance(operand, Marked) for operand in operands):
        return operands, None
    bare = [operand.tile if isinstance(operand, Marked) else operand for operand in operands]
    return bare, [
        operand.marks if isinstance(operand, Marked) else unmarked(tile)
        for operand, tile in zip(operands, bare, strict=True)
    ]


def _with_marks(tile: Tile, marks: Sequence[Tile]) -> Tile | Marked:
    present = [each for each in marks if each.any()]
    return Marked(tile, reduce(np.maximum, present)) if present else tile


class Sanitizer:
    def __init__(self, kernel: Kernel, options: RunOptions) -> None:
        self.sanitize = options.sanitize
        # Padding is followed for `--check-nan` alone too: a NaN made from it is no fault of that operation.
        self.sought = frozenset(
            each for each in Trouble if (options.check_nan if each is Trouble.NAN else options.sanitize)
        )
        self.written = written_parameters(kernel) if options.sanitize else []

    def begin(self, launch: Launch, arguments: Mapping[object, Any]) -> None:
        launch.origins = Origins(self.sought)
        launch.races = RaceDetector(launch, [arguments[parameter] for parameter in self.written])

    def guard(self, op: Op, action: Action) -> Action:
        if op.kind is Kind.UNDEFINED and isinstance(op.results[0].type, TileType):
            everywhere = np.ones((1,) * (1 + len(shape_of(op.results[0]))), np.bool_)
            return lambda group: Marked(
                action(group), group.launch.origins.mark(group, op, Trouble.UNDEFINED, everywhere)
            )
        if not op.operands:
            return action
        first_used, troubles, role = _USES.get(op.kind, (len(op.operands), frozenset(), ""))
        finish = (
            self._access
            if op.kind in _ACCESSES
            else self._assert
            if op.kind is Kind.ASSERT
            else self._compute
        )
        check = bounds.CHECKS.get(op.kind) if self.sanitize else None

        def guarded(group: Group, *operands: Any) -> Any:
            bare, marks = _split(operands)
            for used in marks[first_used : len(op.operands)] if marks else ():
                group.launch.origins.check(group, op, used, troubles, role)
            if check is not None:
                check(group, op, *bare)
            return finish(group, op, action, bare, marks)

        return guarded

    def _compute(
        self, group: Group, op: Op, action: Action, bare: Sequence[Any], marks: list[Tile] | None
    ) -> Any:
        result = action(group, *bare)
        if op.kind in (Kind.IF, Kind.FOR) or not op.results or not isinstance(op.results[0].type, TileType):
            return result
        tiles = result if len(op.results) > 1 else [result]
        kept = [] if marks is None else [propagation.inherited(group, op, action, bare, marks, tiles[0])]
        marked = []
        for value, tile in zip(op.results, tiles, strict=True):
            own = list(kept)
            for trouble, where in propagation.earned(op, bare, tile, dtype_of(value), self.sought):
                if where.any():
                    shown = bare if op.kind in (Kind.UNARY, Kind.BINARY, Kind.CONVERT) else ()
                    own.append(group.launch.origins.mark(group, op, trouble, where, shown))
            marked.append(_with_marks(tile, own))
        return marked if len(marked) > 1 else marked[0]

    def _assert(
        self, group: Group, op: Op, action: Action, bare: Sequence[Any], marks: list[Tile] | None
    ) -> None:
        if marks is not None:
            # A failure of the user's own making comes first.
            action(group, bare[0] | (marks[0] != 0), *bare[1:])
            group.launch.origins.check(group, op, marks[0], _WRONG_VALUES, "decides an assert")
        action(group, *bare)

    def _access(
        self, group: Group, op: Op, action: Action, bare: Sequence[Any], marks: list[Tile] | None
    ) -> Any:
        origins, access = group.launch.origins, locate(op, bare)
        inherited = [] if marks is None else _check_access_marks(group, op, bare, marks, access.wanted)
        if self.sanitize:
            bounds.check_access(group, op, access)
        result = group.launch.races.watch(group, op, access, bare, action)
        if not op.results:
            return None
        made_up = op.kind is Kind.ATOMIC or (op.kind is Kind.LOAD and pads_undetermined(op))
        if made_up and not access.wanted.all():
            inherited.append(origins.mark(group, op, Trouble.UNDEFINED, ~access.wanted))
        return _with_marks(result, inherited)


def _check_access_marks(
    group: Group, op: Op, bare: Sequence[Any], marks: list[Tile], wanted: Tile
) -> list[Tile]:
    """Gives the marks that the result inherits."""
    check = group.launch.origins.check
    stored = reduce(np.maximum, marks[1 if op.kind is Kind.STORE else 2 : first_index(op)], marks[0][0])
    if op.kind in (Kind.LOAD, Kind.STORE):
        check(group, op, stored * wanted, _WRONG_VALUES, "is stored")
        return []
    mask, mask_marks = bare[1], marks[1]
    # An index that is sound and outside the array rules the element out, whatever the rest are.
    possible = mask | (mask_marks != 0)
    if op.attributes["check_bounds"] and not op.attributes["raw"]:
        for axis, (index, own) in enumerate(
            zip(bare[first_index(op) :], marks[first_index(op) :], strict=True)
        ):
            size = bare[0].sizes[:, axis].reshape((-1,) + (1,) * (index.ndim - 1))
            possible = possible & ((own != 0) | ((index >= 0) & (index < size)))
    place = reduce(np.maximum, marks[first_index(op) :], mask_marks) * possible
    if op.kind is Kind.GATHER and op.attributes["check_bounds"] and not op.attributes["raw"]:
        # Such a gather is safe at any index. It only gives elements as arbitrary as their indices.
        check(group, op, place, frozenset([Trouble.OVERFLOW]), "is used as an index")
        return [place, stored * ~wanted]
    check(group, op, place, _ANY, "is used as an index or mask")
    if op.kind is Kind.GATHER:
        return [stored * ~wanted]
    check(group, op, stored * wanted, _WRONG_VALUES, "is stored")
    return []
