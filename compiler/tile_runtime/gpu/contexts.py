"""Finds the context that a launch belongs to, and keeps what each context holds for us."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cuda.bindings import driver as cu

from tile_compiler.cuda import Program
from tile_compiler.ir.core import Kernel
from tile_runtime.device import Argument, ArrayArgument
from tile_runtime.gpu.driver import Context, Memory, checked
from tile_runtime.gpu.mailbox import Mailbox

_LAST_DEFAULT_STREAM = 2  # The null, legacy and per-thread streams belong to whichever context is current.
_MOST_TABLES = 256


class Workplace:
    def __init__(self, handle: int) -> None:
        self.context = Context(handle)
        self.failed = False  # A launch has raised the driver's error, which may last.
        self.latest: Kernel | None = None
        self.captured: list[tuple[Program, Mailbox]] = []  # A graph may be replayed at any time.
        self._spare: dict[bool, list[Mailbox]] = {False: [], True: []}
        self._tables: OrderedDict[bytes, Memory] = OrderedDict()
        self._lasting: dict[bytes, Memory] = {}

    @contextmanager
    def mailbox(self, program: Program) -> Iterator[Mailbox]:
        spare = self._spare[bool(program.prints)]
        try:
            mailbox = spare.pop()
        except IndexError:
            mailbox = Mailbox(self.context, bool(program.prints))
        try:
            yield mailbox
        finally:
            spare.append(mailbox)

    def mailbox_for_graph(self, program: Program) -> Mailbox:
        for known, mailbox in self.captured:
            if known is program:
                return mailbox
        self.captured.append((program, Mailbox(self.context, bool(program.prints))))
        return self.captured[-1][1]

    def collect_from_graphs(self, stream: int) -> None:
        for program, mailbox in self.captured:
            mailbox.collect(program, stream)

    def table(self, data: bytes) -> int:
        """The address of a copy of `data`, for the next launch."""
        table = self._tables.setdefault(data, self._tables.get(data) or Memory(self.context, data))
        self._tables.move_to_end(data)
        if len(self._tables) > _MOST_TABLES:
            self._tables.popitem(last=False)
        return table.pointer

    def lasting_table(self, data: bytes) -> int:
        if data not in self._lasting:
            self._lasting[data] = Memory(self.context, data)
        return self._lasting[data].pointer


class Contexts:
    def __init__(self) -> None:
        self.known: dict[int, Workplace] = {}
        self._several_gpus = checked(cu.cuDeviceGetCount()) > 1

    def find(self, stream: int, arguments: Sequence[Argument] = ()) -> tuple[Workplace, bool]:
        """The stream's context, and whether it is current. With a default stream it is that of the arrays."""
        current = handle = int(checked(cu.cuCtxGetCurrent()))
        if stream > _LAST_DEFAULT_STREAM:
            handle = int(checked(cu.cuStreamGetCtx(stream)))
        elif not current or self._several_gpus:
            ordinal = _ordinal(arguments)
            if not current or ordinal not in (None, self._workplace(current).context.ordinal):
                handle = int(checked(cu.cuDevicePrimaryCtxRetain(ordinal or 0)))
        return self.known.get(handle) or self._workplace(handle), handle == current

    def _workplace(self, handle: int) -> Workplace:
        if handle not in self.known:
            self.known[handle] = Workplace(handle)
        return self.known[handle]


def _ordinal(arguments: Sequence[Argument]) -> int | None:
    """The number of the GPU that holds the arrays."""
    for argument in arguments:
        for array in argument if isinstance(argument, list) else [argument]:
            if isinstance(array, ArrayArgument) and array.pointer:
                attribute = cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
                status, ordinal = cu.cuPointerGetAttribute(attribute, array.pointer)
                if not status:
                    return int(ordinal)
    return None
