"""When to collect garbage. By default Python spends a quarter of each edit looking at live caches."""

from __future__ import annotations

import gc
import sys

_YOUNG_WHEN_IDLE = 5_000  # New objects.
_YOUNG_WHEN_BUSY = 50_000
_GROWTH = 1.25


class Collector:
    def __init__(self) -> None:
        gc.freeze()  # The protocol's classes are many, and no collection need look at them.
        gc.set_threshold(_YOUNG_WHEN_BUSY, 0, 1 << 30)
        self._live_blocks = sys.getallocatedblocks()

    def between_edits(self) -> None:
        if gc.get_count()[0] > _YOUNG_WHEN_IDLE:
            gc.collect(1)

    def in_a_pause(self) -> None:
        if sys.getallocatedblocks() > _GROWTH * self._live_blocks:
            gc.collect()
            self._live_blocks = sys.getallocatedblocks()
