"""The device memory through which a kernel reports faults and prints."""

from __future__ import annotations

import struct
import sys

from tile_compiler.cuda.program import Program
from tile_runtime.device import KernelFault
from tile_runtime.gpu.driver import Context, Memory
from tile_runtime.gpu.reports import FAULT_RECORD, PRINT_HEADER, read_fault, read_prints

PRINT_CAPACITY = 1 << 24
_ENTRIES = FAULT_RECORD.size + PRINT_HEADER.size


class Mailbox:
    def __init__(self, context: Context, prints: bool) -> None:
        capacity = PRINT_CAPACITY if prints else 0
        self._empty = bytes(FAULT_RECORD.size) + PRINT_HEADER.pack(0, capacity)
        self._memory = Memory(context, self._empty, _ENTRIES + capacity)

    def addresses(self, program: Program) -> bytes:
        record, prints = (struct.pack("<Q", self._memory.pointer + at) for at in (0, FAULT_RECORD.size))
        return record * bool(program.checks) + prints * bool(program.prints)

    def collect(self, program: Program, stream: int) -> None:
        """Waits for `stream`, writes what was printed, and raises the fault if there was one."""
        head = self._memory.fetch(0, _ENTRIES, stream)
        if head == self._empty:
            return
        used, capacity = PRINT_HEADER.unpack_from(head, FAULT_RECORD.size)
        entries = self._memory.fetch(_ENTRIES, min(used, capacity), stream) if used else b""
        self._memory.write(self._empty)
        sys.stdout.write(read_prints(entries, program.prints))
        if used > capacity:
            print(
                f"warning: a launch printed over {capacity >> 20} MiB of values; the rest is lost",
                file=sys.stderr,
            )
        if fault := read_fault(head[: FAULT_RECORD.size], program.checks):
            raise KernelFault(fault)
