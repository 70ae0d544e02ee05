"""Which accesses of different blocks are ordered by releases and acquires.

Atomics acquire and release by default, and most kernels that use them never need the answer. So their use is
only logged, and the log is replayed when two accesses conflict.
"""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from tile_runtime.cpu.formats import Tile


class Synchronization(NamedTuple):
    """One operation of a group. The arrays have an item for each element, in the order of taking effect."""

    blocks: Tile
    addresses: Tile
    wrote: Tile
    acquires: bool
    releases: bool
    overwrites: bool  # A store ends what earlier releases at its address passed on. An update does not.


class Ordering:
    """A block's epoch is the number of its releases so far. Each release has a bit of its own, and what a
    block or an address knows of is a set of such bits."""

    def __init__(self) -> None:
        self.epochs: dict[int, int] = {}
        self.log: deque[Synchronization | list[int]] = deque()  # A list holds blocks that are done.
        self.releases: dict[int, list[int]] = {}  # The bits of each block's releases, by epoch.
        self.release_count = 0
        self.known_to_block: dict[int, int] = {}
        self.known_at_address: dict[int, int] = {}

    def epochs_of(self, blocks: Tile) -> Tile:
        if not self.epochs:
            return np.zeros(len(blocks), np.int64)
        return np.array([self.epochs.get(block, 0) for block in blocks.tolist()])

    def record(self, event: Synchronization) -> None:
        self.log.append(event)
        if event.releases:
            for block in np.unique(event.blocks[event.wrote]).tolist():
                self.epochs[block] = self.epochs.get(block, 0) + 1

    def retire(self, blocks: Tile) -> None:
        if self.log or self.known_to_block:
            self.log.append(blocks.tolist())

    def precedes(self, block: int, epoch: int, observer: int) -> bool:
        """Whether what `block` did in that epoch is ordered before what `observer` does now."""
        while self.log:
            event = self.log.popleft()
            if isinstance(event, list):
                for done in event:
                    self.known_to_block.pop(done, None)
            else:
                self._replay(event)
        later = self.releases.get(block, ())
        return epoch < len(later) and self.known_to_block.get(observer, 0) >> later[epoch] & 1 == 1

    def _replay(self, event: Synchronization) -> None:
        blocks, addresses = self.known_to_block, self.known_at_address
        released = set()
        for block, address, wrote in zip(
            event.blocks.tolist(), event.addresses.tolist(), event.wrote.tolist(), strict=True
        ):
            there = 0 if event.overwrites else addresses.get(address, 0)
            known = blocks.get(block, 0)
            if event.acquires and there is not known:
                known |= there
            if event.releases and wrote:
                if block not in released:
                    released.add(block)
                    self.releases.setdefault(block, []).append(self.release_count)
                    known |= 1 << self.release_count
                    self.release_count += 1
                there = known if event.acquires else there | known
            blocks[block], addresses[address] = known, there
