"""When to collect garbage. By default Python spends a quarter of each edit looking at live caches.

Each edit leaves a kernel's old IR behind, in cycles. What has lived long is frozen, so that a collection
looks only at the last few edits. The whole heap is searched only in a pause, and only if it has grown.
"""

from __future__ import annotations

import gc
import sys

_NEW_WHEN_IDLE = 10_000  # Objects.
_NEW_WHEN_BUSY = 50_000
_MAX_UNFROZEN = 30_000
_GROWTH = 1.25


class Collector:
    def __init__(self) -> None:
        gc.freeze()
        gc.set_threshold(_NEW_WHEN_BUSY, 1 << 30)
        self._live_blocks = sys.getallocatedblocks()

    def between_jobs(self, *, idle: bool) -> None:
        new, collections, _ = gc.get_count()
        if collections or (idle and new > _NEW_WHEN_IDLE):
            if collections < 3:  # More mean a first analysis, which is large and nearly all alive.
                gc.collect()
            if len(gc.get_objects()) > _MAX_UNFROZEN:
                gc.freeze()

    def in_a_pause(self) -> None:
        if sys.getallocatedblocks() > _GROWTH * self._live_blocks:
            gc.unfreeze()
            gc.collect()
            gc.freeze()
            self._live_blocks = sys.getallocatedblocks()
