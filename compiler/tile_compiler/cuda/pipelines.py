"""Finds the loops whose loads can run some iterations ahead of the products that use them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tile_compiler.cuda.layouts import SharedLayout, swizzled
from tile_compiler.cuda.placement import Placements
from tile_compiler.cuda.products import Product, Unit, behind_views
from tile_compiler.cuda.program import VECTOR_BYTES, Settings, TensorMap
from tile_compiler.enums import MemoryOrder
from tile_compiler.ir.core import Kernel, Kind, Op, Value
from tile_compiler.ir.passes.alignment import Alignment
from tile_compiler.ir.passes.bits import axis_masks, identity
from tile_compiler.ir.passes.editing import (
    ELEMENTWISE,
    PURE,
    READS,
    VIEWS,
    carried_by,
    dtype_of,
    index_dtype_of,
    shape_of,
    size_of,
    users_in,
)
from tile_compiler.ir.passes.ordering import Aliasing, order_of

BUFFER_ALIGNMENT = 1024  # The period of the swizzle.
_MOST_STAGES = 4
# A `while` loop leaves when another block has failed.
_JUMPS_OUT = (Kind.BREAK, Kind.CONTINUE, Kind.RETURN, Kind.ASSERT, Kind.LOOP)


class Pipeline(NamedTuple):
    loads: dict[Op, SharedLayout]
    inputs: list[Op]  # The operations of the body that compute the loads' operands.
    stages: int
    maps: dict[Op, TensorMap]  # Empty, unless the copy engine does all the loads.
    host: Op | None  # A product that runs while the next loads are issued.
    overlapped: bool  # That product may also run on into the next iteration.


def aligned_size(layout: SharedLayout) -> int:
    return -(-layout.size // BUFFER_ALIGNMENT) * BUFFER_ALIGNMENT


class PipelinePlanner(NamedTuple):
    kernel: Kernel
    settings: Settings
    known: Alignment
    aliasing: Aliasing
    products: Mapping[Op, Product]
    placements: Placements

    def plan(self) -> dict[Op, Pipeline]:
        """Of nested loops, only the innermost that can be."""
        found: dict[Op, Pipeline] = {}
        for loop in reversed([op for op in self.kernel.body.walk() if op.kind is Kind.FOR]):
            if found.keys().isdisjoint(loop.regions[0].walk()) and (pipeline := self._plan_loop(loop)):
                found[loop] = pipeline
        return found

    def _plan_loop(self, loop: Op) -> Pipeline | None:
        body = loop.regions[0]
        inside = set(body.walk())
        escapes = any(
            op.attributes.get("target", loop) not in {loop} | inside for op in inside if op.kind is Kind.BREAK
        )
        ordered = any(
            order_of(op) is not MemoryOrder.WEAK or op.kind is Kind.GRID_DEPENDENCY for op in inside
        )
        if escapes or ordered:
            return None
        written = self.aliasing.footprint(inside).written
        loads: dict[Op, SharedLayout] = {}
        needed: set[Op] = set()
        for op in body.ops:
            if (
                self.placements.copies_directly(op)
                and (inputs := self._inputs(op, loop, written)) is not None
            ):
                (place,) = self.placements.wanted(op.results[0])
                assert isinstance(place, SharedLayout)
                loads[op] = place
                needed |= inputs
        stages = self._stages(loads) if loads else 1
        if stages < 2:
            return None
        # With every iteration running to its end, the loads may be issued from the middle of one.
        straight = not any(
            op.kind in _JUMPS_OUT and op.attributes.get("target", loop) is loop
            for op in inside - {body.ops[-1]}
        )
        straight = straight and body.ops[-1].kind in (Kind.YIELD, Kind.CONTINUE)
        groups = (op for op in body.ops if op in self.products and self.products[op].unit is Unit.GROUP)
        host = next(groups, None) if straight else None
        maps = {op: found for op, place in loads.items() if host and (found := self._tensor_map(op, place))}
        maps = maps if len(maps) == len(loads) else {}
        overlapped = bool(maps) and host is not None and self._can_overlap(loop, host, loads)
        return Pipeline(loads, [op for op in body.ops if op in needed], stages, maps, host, overlapped)

    def _inputs(self, load: Op, loop: Op, written: frozenset[Value]) -> set[Op] | None:
        """What must be repeated to find a later iteration's addresses, if that is harmless."""
        own, carried = set(loop.regions[0].ops), carried_by(loop)
        found: set[Op] = set()
        pending = [load]
        while pending:
            op = pending.pop()
            if op.kind in READS:
                # A guard in the body may be all that keeps an unchecked access inside.
                safe = op.attributes["check_bounds"] or op.kind is Kind.LOAD
                if not safe or self.aliasing.roots(op.operands[0]) & written:
                    return None
            elif (
                op.kind not in PURE
                or op.regions
                or not (op.kind in ELEMENTWISE | VIEWS or self._is_light(op))
            ):
                return None
            for value in op.operands:
                if value in carried:
                    return None
                if value.op in own and value.op not in found:
                    found.add(value.op)
                    pending.append(value.op)
        staged = any(
            isinstance(place, SharedLayout) for op in found for place in self.placements.wanted(op.results[0])
        )
        return None if staged else found

    def _is_light(self, op: Op) -> bool:
        return op.kind in (Kind.BROADCAST, Kind.ARRAY_SLICE, Kind.ARRAY_SIZE, Kind.ARRAY_STRIDE) or (
            op.kind is Kind.EXTRACT and size_of(op.results[0]) == 1
        )

    def _stages(self, loads: Mapping[Op, SharedLayout]) -> int:
        """Prefers room for two blocks on a multiprocessor to a deep pipeline."""
        if self.settings.stages is not None:
            return self.settings.stages
        each = sum(map(aligned_size, loads.values()))
        staged = {
            (behind_views(value), place.size)
            for op, places in self.placements.operands.items()
            for value, place in zip(op.operands, places, strict=False)
            if isinstance(place, SharedLayout)
        }
        other = sum(size for value, size in staged if value.op not in loads) + BUFFER_ALIGNMENT
        in_half = (self.settings.shared_limit // 2 - other) // each
        return min(
            in_half if in_half >= 2 + (each <= 32768) else (self.settings.shared_limit - other) // each,
            _MOST_STAGES,
        )

    def _tensor_map(self, load: Op, place: SharedLayout) -> TensorMap | None:
        array, tile = load.operands[0], load.results[0]
        facts, shape = self.known.array(array), shape_of(tile)
        describable = facts.solid and len(shape) <= 5 and index_dtype_of(array).bitwidth == 32
        if load.kind is not Kind.LOAD or array.op or not describable or not self.aliasing.is_read_only(array):
            return None
        order = load.attributes["order"]
        first = order.index(facts.unit_axis)
        axes = [first, *(axis for axis in reversed(range(len(shape))) if axis != first)]
        along = axis_masks(shape)[first]
        across = [mask for mask in identity(len(place.offsets)) if mask not in along]
        box = (min(shape[first], 128 // place.item_bytes), *(shape[axis] for axis in axes[1:]))
        units = (facts.vector, box[0] // 2, load.attributes["steps"][first])
        aligned = all(count * place.item_bytes % VECTOR_BYTES == 0 for count in units)
        wanted = (
            place == swizzled(along, across, place.item_bytes) and load.attributes["allow_tma"] is not False
        )
        if not aligned or not wanted or len(across) < 3 or max(box) > 256:
            return None
        parameter = [item.value for item in self.kernel.parameters].index(array)
        return TensorMap(parameter, dtype_of(tile), tuple(order[axis] for axis in axes), box)

    def _can_overlap(self, loop: Op, product: Op, loads: Mapping[Op, SharedLayout]) -> bool:
        """Whether nothing but the same product of the next iteration needs the result, or the operands' room."""
        body = loop.regions[0]
        users, carried = users_in(body), carried_by(loop)
        x, y, acc = product.operands
        result, last = product.results[0], body.ops[-1]
        if acc not in carried or users[acc] != [product] or users.get(result) != [last]:
            return False
        alone = sum(op.kind is Kind.MMA for op in body.walk()) == 1
        fed = all(behind_views(value).op in loads for value in (x, y))
        in_place = self.placements.home(acc) == self.products[product].layout
        return alone and fed and in_place and last.operands[carried.index(acc)] is result
