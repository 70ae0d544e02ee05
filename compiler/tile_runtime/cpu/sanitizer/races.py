"""Races between blocks. Each element of written memory remembers who last touched it, and how."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from tile_compiler.diagnostics import Label
from tile_compiler.enums import MemoryOrder, MemoryScope
from tile_compiler.ir.core import WRITES, Kernel, Kind, Op, Value
from tile_compiler.types import TileType
from tile_runtime.cpu.formats import Tile, bits
from tile_runtime.cpu.groups import Action, Group, Lane, Launch, fault, spread
from tile_runtime.cpu.memory import (
    Access,
    Array,
    Buffer,
    access_shape,
    describe_access,
    element_text,
    first_index,
)
from tile_runtime.cpu.sanitizer.ordering import Ordering, Synchronization
from tile_runtime.device import KernelFault

# A stamp is 0 for no access. Otherwise its bits are, from the top: block + 1, epoch, site, whether shared.
_BLOCK_SHIFT, _EPOCH_SHIFT = 35, 16
_LAST_EPOCH, _LAST_SITE = (1 << _BLOCK_SHIFT - _EPOCH_SHIFT) - 1, (1 << _EPOCH_SHIFT - 1) - 1
_SHARED = 1  # Several blocks wrote this same value, so a reader may well have written it itself.
_PAGE_BITS = 12
_WIDE_SCOPES = (MemoryScope.DEVICE, MemoryScope.SYS)  # To other blocks, a narrower scope promises nothing.
_ACQUIRES = (MemoryOrder.ACQUIRE, MemoryOrder.ACQ_REL)
_RELEASES = (MemoryOrder.RELEASE, MemoryOrder.ACQ_REL)


class _Use(Enum):
    """Whether an access writes, and whether it is atomic towards other blocks."""

    READ = (False, False)
    WRITE = (True, False)
    ATOMIC_READ = (False, True)
    ATOMIC_WRITE = (True, True)

    def conflicts_with(self, other: _Use) -> bool:
        return (self.value[0] or other.value[0]) and not (self.value[1] and other.value[1])


def written_parameters(kernel: Kernel) -> list[Value]:
    """The arrays and lists that the kernel may write. Reads of the others need no watching."""
    arrays = [
        parameter.value for parameter in kernel.parameters if not isinstance(parameter.value.type, TileType)
    ]
    written = set()
    for op in kernel.body.walk():
        if op.kind in WRITES:
            array = op.operands[0]
            while array.op is not None and array.op.kind in (Kind.ARRAY_SLICE, Kind.LIST_ITEM):
                array = array.op.operands[0]
            written.update([array] if array.op is None else arrays)
    return [array for array in arrays if array in written]


class _Shadow:
    """Stamps for the elements of overlapping buffers. Room is made by the page, as pages are touched."""

    def __init__(self, buffers: Sequence[Buffer]) -> None:
        self.start = min(buffer.pointer for buffer in buffers)
        end = max(buffer.pointer + buffer.elements.nbytes for buffer in buffers)
        self.pages = np.full(((end - self.start) // buffers[0].elements.itemsize >> _PAGE_BITS) + 1, -1)
        self.page_count = 0
        self.stamps: dict[_Use, Tile] = {}  # Row 0 holds the latest; row 1, the latest of another block.

    def cells(self, buffer: Buffer, offsets: Tile) -> Tile:
        places = offsets + (buffer.pointer - self.start) // buffer.elements.itemsize
        pages = places >> _PAGE_BITS
        found = self.pages[pages]
        if found.min() < 0:
            new = np.unique(pages[found < 0])
            self.pages[new] = self.page_count + np.arange(len(new))
            self.page_count += len(new)
            found = self.pages[pages]
        return np.asarray(found << _PAGE_BITS | places & (1 << _PAGE_BITS) - 1)

    def of(self, use: _Use) -> Tile:
        old = self.stamps.get(use, np.zeros((1 if use is _Use.WRITE else 2, 0), np.int64))
        if old.shape[1] < self.page_count << _PAGE_BITS:
            room = min(2 * self.page_count, len(self.pages)) << _PAGE_BITS
            self.stamps[use] = np.zeros((len(old), room), np.int64)
            self.stamps[use][:, : old.shape[1]] = old
        return self.stamps[use]


class _Touch(NamedTuple):
    """The active elements of one access, flat."""

    group: Group
    op: Op
    access: Access
    active: Tile
    cells: Tile
    stamps: Tile


class RaceDetector:
    def __init__(self, launch: Launch, written: Sequence[Array | list[Array]]) -> None:
        self.launch = launch
        self.ordering = Ordering()
        self.sites: dict[Op, int] = {}
        targets = {array.buffer for each in written for array in (each if isinstance(each, list) else [each])}
        self.shadows: dict[Buffer, _Shadow] = {}
        for buffers in _overlapping(launch.buffers):
            if not targets.isdisjoint(buffers):
                self.shadows.update(dict.fromkeys(buffers, _Shadow(buffers)))

    def retire(self, group: Group) -> None:
        self.ordering.retire(group.blocks)

    def watch(self, group: Group, op: Op, access: Access, operands: Sequence[Tile], action: Action) -> Any:
        """Carries out the access, and raises if it races with an earlier one."""
        buffer = access.array.buffer
        shadow = self.shadows.get(buffer)
        if shadow is None or not access.reachable.any():
            return action(group, *operands)
        shape, rows = access_shape(op), len(group.blocks)
        active = spread(access.reachable, shape, rows)

        def flat(tile: Tile) -> Tile:
            return spread(tile, shape, rows).ravel() if everywhere else spread(tile, shape, rows)[active]

        everywhere, column = access.reachable.all(), (-1,) + (1,) * len(shape)
        offsets = flat(access.offsets)
        site = min(self.sites.setdefault(op, len(self.sites)), _LAST_SITE)
        epochs = np.minimum(self.ordering.epochs_of(group.blocks), _LAST_EPOCH)
        stamps = group.blocks + 1 << _BLOCK_SHIFT | epochs << _EPOCH_SHIFT | site << 1
        touch = _Touch(group, op, access, active, shadow.cells(buffer, offsets), flat(stamps.reshape(column)))
        order = op.attributes.get("memory_order", MemoryOrder.WEAK)
        atomic = order is not MemoryOrder.WEAK and op.attributes["memory_scope"] in _WIDE_SCOPES
        stores = op.kind in (Kind.STORE, Kind.SCATTER)
        before = bits(buffer.elements[offsets]) if stores else None

        result = action(group, *operands)

        wrote = np.full(len(offsets), op.kind in WRITES)
        if op.kind is Kind.ATOMIC_CAS:
            wrote = flat(bits(result) == bits(operands[2]))
        if before is not None and not atomic:
            values = flat(bits(operands[first_index(op) - 1]))
            self._store(shadow, touch, values != before, values != bits(buffer.elements[offsets]))
            return result
        for writes, lanes in ((True, wrote), (False, ~wrote)):
            if lanes.any():
                use = _Use((writes, atomic))
                self._check(shadow, touch, use, lanes)
                _remember(shadow.of(use), touch.cells[lanes], touch.stamps[lanes])
                if use is _Use.WRITE:
                    self._report(touch, use, shadow.of(use)[0, touch.cells], use, lanes)
        if atomic:  # Only now, since what an access acquires does not order that access itself.
            addresses = buffer.pointer + offsets * buffer.elements.itemsize
            blocks = flat(group.blocks.reshape(column))
            self.ordering.record(
                Synchronization(blocks, addresses, wrote, order in _ACQUIRES, order in _RELEASES, stores)
            )
        return result

    def _store(self, shadow: _Shadow, touch: _Touch, changed: Tile, overwritten: Tile) -> None:
        """A plain store races only where it matters: writing what an element already holds does not."""
        self._check(shadow, touch, _Use.WRITE, changed)
        (latest,) = shadow.of(_Use.WRITE)
        earlier = latest[touch.cells]
        latest[touch.cells] = touch.stamps
        if overwritten.any():
            latest[touch.cells[~overwritten]] = touch.stamps[~overwritten]
        winners = latest[touch.cells]
        self._report(touch, _Use.WRITE, winners, _Use.WRITE, overwritten)
        shared = (winners != touch.stamps) | (
            ~changed & (_others(earlier, touch.stamps) | (earlier & _SHARED != 0))
        )
        latest[touch.cells[shared]] |= _SHARED

    def _check(self, shadow: _Shadow, touch: _Touch, use: _Use, lanes: Tile) -> None:
        for other in list(shadow.stamps):
            if use.conflicts_with(other):
                for row in shadow.of(other):
                    earlier = row[touch.cells]
                    matters = lanes & (earlier & _SHARED == 0) if use is _Use.READ else lanes
                    self._report(touch, use, earlier, other, matters)

    def _report(self, touch: _Touch, use: _Use, earlier: Tile, other: _Use, lanes: Tile) -> None:
        suspects = np.flatnonzero(lanes & _others(earlier, touch.stamps))
        if not len(suspects):
            return
        theirs, mine = earlier[suspects] >> _EPOCH_SHIFT, touch.stamps[suspects] >> _BLOCK_SHIFT
        # Neighbouring elements mostly have one history, so ask once for each run of them.
        starts = np.flatnonzero((np.diff(theirs, prepend=0) != 0) | (np.diff(mine, prepend=0) != 0))
        for start in starts[np.argsort(mine[starts], kind="stable")].tolist():
            block, epoch = divmod(int(theirs[start]), _LAST_EPOCH + 1)
            if not self.ordering.precedes(block - 1, epoch, int(mine[start]) - 1):
                raise self._fault(touch, use, int(suspects[start]), int(earlier[suspects[start]]), other)

    def _fault(self, touch: _Touch, use: _Use, element: int, stamp: int, other: _Use) -> KernelFault:
        row, *position = np.argwhere(touch.active)[element].tolist()
        lane, op = Lane(row, tuple(position)), list(self.sites)[stamp >> 1 & _LAST_SITE]
        mine = list(self.launch.coordinates(int(touch.group.blocks[row])))
        theirs = list(self.launch.coordinates((stamp >> _BLOCK_SHIFT) - 1))
        index, name = element_text(touch.access, lane), touch.access.array.buffer.name
        does, did = ("writes" if each.value[0] else "reads" for each in (use, other))
        message = (
            f"block {mine} {does} element {index} of `{name}`, which block {theirs} {did},"
            " and nothing orders the two"
        )
        note = Label(op.location, f"block {theirs} {did} it in this {describe_access(op)}")
        return fault(touch.group, touch.op, lane, "data-race", message, {"index": index}, (note,))


def _others(earlier: Tile, stamps: Tile) -> Tile:
    return np.asarray((earlier != 0) & ((earlier ^ stamps) >> _BLOCK_SHIFT != 0))


def _remember(history: Tile, cells: Tile, stamps: Tile) -> None:
    earlier = history[0, cells]
    history[0, cells] = stamps
    if len(history) > 1:
        latest = history[0, cells]
        for displaced in (earlier, stamps):
            other = _others(displaced, latest)
            history[1, cells[other]] = displaced[other]


def _overlapping(buffers: Sequence[Buffer]) -> Iterator[list[Buffer]]:
    """Sets of buffers that share memory and have elements of one size."""
    run: list[Buffer] = []
    end = 0
    for buffer in sorted(buffers, key=lambda buffer: (buffer.elements.itemsize, buffer.pointer)):
        if run and (buffer.pointer >= end or buffer.elements.itemsize != run[0].elements.itemsize):
            yield run
            run, end = [], 0
        run.append(buffer)
        end = max(end, buffer.pointer + buffer.elements.nbytes)
    if run:
        yield run
