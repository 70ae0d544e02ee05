"""One instantiation of a kernel: its variants, built as launches need them, and the launch itself."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from cuda.bindings import driver as cu

from tile_compiler.cuda import LaunchFacts, Settings
from tile_compiler.cuda.program import MANY
from tile_compiler.ir.core import Kernel, Kind
from tile_compiler.ir.passes.editing import dtype_of, is_tile
from tile_compiler.types import ListType
from tile_runtime.device import Argument, Grid, RunOptions
from tile_runtime.gpu import tensor_maps
from tile_runtime.gpu.build import build_cubin, make_program, settings_for
from tile_runtime.gpu.contexts import Contexts, Workplace
from tile_runtime.gpu.driver import DriverError, checked, is_capturing
from tile_runtime.gpu.parameters import Parameters
from tile_runtime.gpu.specialization import Specializer

_MOST_REMEMBERED = 256
_SHARED_BYTES = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES


class Variant:
    """Code for one context and one set of facts."""

    def __init__(self, place: Workplace, kernel: Kernel, settings: Settings, facts: LaunchFacts) -> None:
        self._place, self._kernel = place, kernel
        self.program = program = make_program(kernel, settings, facts)
        cubin = build_cubin(kernel, program, settings)
        with place.context.at_work():
            module = checked(cu.cuModuleLoadData(cubin))
            self._function = checked(cu.cuModuleGetFunction(module, program.entry.encode()))
            checked(cu.cuFuncSetAttribute(self._function, _SHARED_BYTES, program.shared_bytes))
        self.reports = bool(program.checks or program.prints or settings.sanitize)
        self._parameters = Parameters(kernel, program)
        self._lock = threading.Lock()

    def pack(self, arguments: Sequence[Any], upload: Callable[[bytes], int]) -> bytes:
        maps = [tensor_maps.encode(each, arguments[each.parameter]) for each in self.program.tensor_maps]
        return self._parameters.pack(maps, arguments, upload)

    def start(self, grid: Grid, stream: int, packed: bytes) -> None:
        program, parameters = self.program, self._parameters
        with self._lock:
            parameters.buffer.raw = packed
            (status,) = cu.cuLaunchKernel(
                self._function,
                *grid,
                program.threads,
                1,
                1,
                program.shared_bytes,
                stream,
                parameters.address,
                0,
            )
        if status:
            raise DriverError(status, self._place.latest if cu.cuCtxSynchronize()[0] else None)
        self._place.latest = self._kernel


class Launcher:
    def __init__(self, contexts: Contexts, kernel: Kernel, options: RunOptions) -> None:
        self._contexts = contexts
        self._kernel = kernel
        self._options = options
        values = [parameter.value for parameter in kernel.parameters]
        self._has_lists = any(isinstance(value.type, ListType) for value in values)
        self._floats = [n for n, value in enumerate(values) if is_tile(value) and dtype_of(value).is_float]
        self._loops = any(op.kind is Kind.FOR for op in kernel.body.walk())
        self._specialize = Specializer(kernel)
        self._variants: dict[tuple[Workplace, LaunchFacts, int], Variant] = {}
        # Allocators hand out the same addresses again, so the steps of a program repeat their arguments.
        self._remembered = lru_cache(_MOST_REMEMBERED)(self._prepare)

    def __call__(self, grid: Grid, stream: int, arguments: Sequence[Argument]) -> None:
        place, current = self._contexts.find(stream, arguments)
        try:
            if current:
                self._launch(place, grid, stream, arguments)
            else:
                with place.context.at_work():
                    self._launch(place, grid, stream, arguments)
        except DriverError:
            place.failed = True
            raise

    def _launch(self, place: Workplace, grid: Grid, stream: int, arguments: Sequence[Any]) -> None:
        # A list's table may not last, and as a key 0.0 would stand for -0.0.
        if self._has_lists or not all(map(arguments.__getitem__, self._floats)):
            variant, packed = self._prepare(place, grid, *arguments, lasting=is_capturing(stream))
        else:
            variant, packed = self._remembered(place, grid, *arguments)
        if (variant.reports or place.captured) and is_capturing(stream):
            if variant.reports:
                packed += place.mailbox_for_graph(variant.program).addresses(variant.program)
            variant.start(grid, stream, packed)
            return
        if place.captured:
            place.collect_from_graphs(stream)
        if not variant.reports:
            variant.start(grid, stream, packed)
            return
        with place.mailbox(variant.program) as mailbox:
            variant.start(grid, stream, packed + mailbox.addresses(variant.program))
            mailbox.collect(variant.program, stream)

    def _prepare(
        self, place: Workplace, grid: Grid, *arguments: Argument, lasting: bool = False
    ) -> tuple[Variant, bytes]:
        facts, resident = self._specialize(arguments), MANY
        if self._loops:
            waves = (grid[0] * grid[1] * grid[2] - 1) // place.context.multiprocessors
            resident = min(1 << waves.bit_length(), MANY)
        variant = self._variants.get((place, facts, resident))
        if variant is None:
            settings = settings_for(place.context.arch, self._options, resident)
            variant = self._variants[place, facts, resident] = Variant(place, self._kernel, settings, facts)
        return variant, variant.pack(arguments, place.lasting_table if lasting else place.table)
