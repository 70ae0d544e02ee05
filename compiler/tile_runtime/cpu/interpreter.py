"""One kernel, made ready to run on the CPU."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tile_compiler.ir.core import Kernel, Kind, Op, Parameter
from tile_compiler.types import TileType
from tile_runtime.cpu import accesses, arrays, atomics, effects, formats, tiles  # noqa: F401  They fill BUILDERS.
from tile_runtime.cpu.actions import BUILDERS
from tile_runtime.cpu.formats import Tile
from tile_runtime.cpu.groups import Action, Group, Launch, dtype_of, shape_of, spread
from tile_runtime.cpu.memory import Array
from tile_runtime.cpu.merging import merge
from tile_runtime.cpu.program import Program, Slots
from tile_runtime.cpu.sanitizer import Sanitizer
from tile_runtime.cpu.scheduler import Scheduler
from tile_runtime.device import Argument, ArrayArgument, Grid, RunOptions
from tile_runtime.errors import TileUnsupportedFeatureError

# Enough elements in a step to hide its cost in Python, and few enough to stay in the processor's cache.
_BATCH_ELEMENTS = 1 << 17
_LARGEST_BATCH = 4096


class Interpreter:
    def __init__(self, kernel: Kernel, options: RunOptions) -> None:
        self.parameters = kernel.parameters
        self.sanitizer = Sanitizer(kernel, options) if options.sanitize or options.check_nan else None
        if self.sanitizer is None:
            self.program = Program(kernel.body, _lower)
        else:
            guard = self.sanitizer.guard

            def lower(op: Op) -> tuple[Action, Slots]:
                action, inputs = _lower(op)
                return guard(op, action), inputs

            self.program = Program(kernel.body, lower, guard)
        values = (
            value for op in kernel.body.walk() for value in op.results if isinstance(value.type, TileType)
        )
        largest = max((math.prod(shape_of(value)) for value in values), default=1)
        self.batch_size = min(max(_BATCH_ELEMENTS // largest, 1), _LARGEST_BATCH)

    def __call__(self, grid: Grid, stream: int, arguments: Sequence[Argument]) -> None:
        launch = Launch(grid)

        def batches(values: dict[object, object]) -> Iterator[Group]:
            count = math.prod(grid)
            for start in range(0, count, self.batch_size):
                launch.flush()
                yield Group(launch, np.arange(start, min(start + self.batch_size, count)), dict(values))

        with np.errstate(all="ignore"):
            pairs = zip(self.parameters, arguments, strict=True)
            values: dict[object, object] = {each.value: _bind(launch, each, given) for each, given in pairs}
            if self.sanitizer is not None:
                self.sanitizer.begin(launch, values)
            try:
                for group in Scheduler(self.program, launch).run(batches(values)):
                    if self.sanitizer is not None:
                        launch.races.retire(group)
            finally:
                launch.flush()


def _bind(launch: Launch, parameter: Parameter, argument: Argument) -> object:
    name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parameter.path)[1:]

    def array(name: str, argument: ArrayArgument) -> Array:
        bound = Array.over(name, argument)
        launch.buffers.append(bound.buffer)
        return bound

    if isinstance(argument, ArrayArgument):
        return array(name, argument)
    if isinstance(argument, list):
        return [array(f"{name}[{index}]", item) for index, item in enumerate(argument)]
    return formats.from_numbers(argument, dtype_of(parameter.value))


def _lower(op: Op) -> tuple[Action, Slots]:
    if op.kind is Kind.MULTICAST:
        raise TileUnsupportedFeatureError(
            "multicast operations need several GPUs, and the CPU device has none"
        )
    return _custom_merge(op) if op.regions else (BUILDERS[op.kind](op), op.operands)


def _custom_merge(op: Op) -> tuple[Action, Slots]:
    """The user's function runs as a kernel of its own, with each pair of elements in the place of a block."""
    (region,) = op.regions
    inside = {op, *region.walk()}
    captured = list(
        {value: None for inner in region.walk() for value in inner.operands if value.op not in inside}
    )
    results = [object() for _ in op.results]
    pair = object()  # The slot that says which pair each row holds.
    program = Program(region, _lower, results=results, kept=[pair])
    count = len(op.operands)

    def custom(group: Group, *operands: Tile) -> object:
        outer = dict(zip(captured, operands[count:], strict=True))
        varying = {
            value: tile for value, tile in outer.items() if isinstance(tile, np.ndarray) and len(tile) > 1
        }
        rows = len(group.blocks)

        def merger(left: Sequence[Tile], right: Sequence[Tile]) -> list[Tile]:
            shape, size = left[0].shape, left[0].size
            values: dict[object, object] = dict(outer.items())
            values.update((value, tile.repeat(size // rows, axis=0)) for value, tile in varying.items())
            values.update(zip(region.parameters, (tile.ravel() for tile in (*left, *right)), strict=True))
            values[pair] = np.arange(size)
            pairs = Group(group.launch, group.blocks.repeat(size // rows), values)
            merged = [np.empty(size, tile.dtype) for tile in left]
            for done in Scheduler(program, group.launch).run(iter([pairs])):
                for tile, slot in zip(merged, results, strict=True):
                    tile[done.values[pair]] = done.values[slot]
            return [tile.reshape(shape) for tile in merged]

        whole = [spread(tile, tile.shape[1:], rows) for tile in operands[:count]]
        merged = merge(op, whole, merger)
        return merged if count > 1 else merged[0]

    return custom, (*op.operands, *captured)
