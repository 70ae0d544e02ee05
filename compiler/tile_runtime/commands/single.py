"""`file.py::kernel`: one launch, on seeded inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, cast

from tile_compiler.comments.printing import format_signature
from tile_compiler.frontend import compile_kernel
from tile_compiler.ir.core import WRITES, Kernel, Kind
from tile_compiler.signatures import Signature
from tile_compiler.types import ArrayType, ListType
from tile_compiler.values import Function
from tile_runtime.arguments import spell
from tile_runtime.arrays import Placed, contiguous_strides
from tile_runtime.device import ArrayArgument, Buffer
from tile_runtime.kernel import kernel
from tile_runtime.launch import launch
from tile_runtime.reporting import diagnostics_of
from tile_runtime.session import Session
from tile_runtime.usage import Path, accessed_parameters

_ALIGNED = 256  # A pointer for `--emit`, which reads no memory.
_MOVES = (Kind.RESHAPE, Kind.PERMUTE, Kind.LOAD, Kind.GATHER, Kind.ARRAY_SLICE, Kind.LIST_ITEM)
_GUESSED = (
    "tile-run made up the arrays' contents and guessed whatever was not given, which may be the cause; "
    "`# tile-sig:` and `# tile-run:` comments above the kernel set the arguments and the grid"
)


def build_arguments(signature: Signature, make: Callable[[Path, ArrayArgument], object]) -> tuple[Any, ...]:
    """`signature` is concrete, and `make` supplies each array."""

    def build(path: Path, value: Any) -> object:
        if isinstance(value, ArrayType):
            dtype, sizes, strides = cast(Any, value)[:3]
            if not strides or None in strides:
                strides = contiguous_strides(sizes)
            return make(path, ArrayArgument(_ALIGNED, sizes, strides, dtype))
        if isinstance(value, ListType):
            return [build((*path, index), value.item) for index in range(_length(value))]
        if type(value) is tuple:
            return tuple(build((*path, index), item) for index, item in enumerate(value))
        return value

    return tuple(build((name,), value) for name, value in signature.items())


def _length(arrays: ListType) -> int:
    """A trial's lists carry one."""
    return int(cast(Any, arrays).length)


class Seeding:
    """Which arrays start as zeros and which are results, from the kernel's IR."""

    def __init__(self, compiled: Kernel, signature: Signature) -> None:
        self._written = accessed_parameters(compiled, WRITES)
        self._read = accessed_parameters(compiled, (Kind.LOAD, Kind.GATHER))
        self._as_floats = dict(_read_as_floats(compiled))
        # Small enough to index any axis.
        self._bound = min((size for size in _sizes(signature.values()) if size > 1), default=2)

    def is_written(self, path: Path) -> bool:
        return path in self._written or path[:-1] in self._written

    def initial(self, path: Path, array: ArrayArgument) -> bytes:
        from tile_runtime.commands.inputs import seeded_bytes

        zeros = self.is_written(path) and not {path, path[:-1]} & self._read
        array = array._replace(dtype=self._as_floats.get(path, self._as_floats.get(path[:-1], array.dtype)))
        return seeded_bytes(spell(path), array, zeros=zeros, integers_below=self._bound)


def _read_as_floats(compiled: Kernel) -> Iterator[tuple[Path, Any]]:
    """Arrays that hold the bits of floats. Small integers there would all be next to zero."""
    paths = {parameter.value: parameter.path for parameter in compiled.parameters}
    for op in compiled.body.walk():
        if op.kind is Kind.BITCAST and (dtype := cast(Any, op.results[0].type).dtype).is_float:
            source = op.operands[0]
            while source.op is not None and source.op.kind in _MOVES:
                source = source.op.operands[0]
            if source in paths:
                yield paths[source], dtype


def _sizes(values: Any) -> Iterator[int]:
    for value in values:
        if isinstance(value, ArrayType):
            yield from value.shape or ()  # type: ignore[misc]
        elif isinstance(value, ListType):
            yield from (_length(value), *_sizes(value))
        elif isinstance(value, tuple):
            yield from _sizes(value)


def show_result(path: Path, array: ArrayArgument, data: bytes) -> None:
    from tile_runtime.commands.inputs import statistics

    print(
        f"{format_signature({spell(path): ArrayType(array.dtype, array.sizes)})}: {statistics(array, data)}"
    )


def _blame_inputs(error: Exception) -> None:
    """A kernel that is right for its host may fail on our inputs."""
    if (found := diagnostics_of(error)) and found[0].block is not None:
        advice = "; ".join(filter(None, [found[0].help, _GUESSED]))
        vars(error)["diagnostics"] = (found[0]._replace(help=advice), *found[1:])


def run_kernel(
    session: Session, declared: kernel, function: Function, signature: Signature, grid: tuple[int, ...]
) -> None:
    if session.settings.emit:
        launch(0, grid, declared, build_arguments(signature, lambda _, array: Placed(array, "cpu")))
        return
    device = session.device
    compiled = compile_kernel(function, declared._annotations, signature).kernel
    seeding = Seeding(compiled, signature)
    buffers: list[tuple[Path, ArrayArgument, Buffer]] = []

    def upload(path: Path, array: ArrayArgument) -> Placed:
        buffers.append((path, array, device.upload(seeding.initial(path, array))))
        return Placed(array._replace(pointer=buffers[-1][2].pointer), device.kind)

    def timed() -> float:
        buffers.clear()
        arguments = build_arguments(signature, upload)
        try:
            return device.time(0, lambda: launch(0, grid, declared, arguments))
        except Exception as error:
            _blame_inputs(error)
            raise

    seconds, note = timed(), "compiling included"
    # A second launch on fresh inputs times the GPU alone, unless it would repeat what the kernel prints.
    if device.kind == "cuda" and not any(op.kind is Kind.PRINT for op in compiled.body.walk()):
        seconds, note = timed(), "already compiled"
    if 0 in grid:
        print("The grid has no blocks, so nothing ran. A `# tile-run:` comment above the kernel sets it.")
    for path, array, buffer in buffers:
        if seeding.is_written(path):
            show_result(path, array, buffer.read())
    print(f"time: {seconds * 1000:.3f} ms on {device.description}, {note}")
