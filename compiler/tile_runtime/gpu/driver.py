"""The CUDA driver: errors as exceptions, contexts, and memory."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cuda.bindings import driver as cu

from tile_compiler.ir.core import Kernel
from tile_runtime.device import Fault, KernelFault


class DriverError(KernelFault):
    def __init__(self, status: Any, suspect: Kernel | None = None) -> None:
        """`suspect` is the last kernel that was launched, if nothing waited for it."""
        text = cu.cuGetErrorString(status)[1] or b"unknown error"
        self.reason = f"{text.decode()} ({status.name})"
        message = f"the GPU reports: {self.reason}"
        if suspect:
            message += (
                f", after the launch of `{suspect.name}` or an earlier one; `--sanitize` finds the line"
            )
        super().__init__(Fault("hardware-fault", message, suspect.location if suspect else None))


def checked(outcome: tuple[Any, ...], suspect: Kernel | None = None) -> Any:
    """The result of a driver call."""
    if outcome[0]:
        raise DriverError(outcome[0], suspect)
    return outcome[-1]


def _attribute(device: object, name: str) -> int:
    attribute = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(checked(cu.cuDeviceGetAttribute(attribute, device)))


def architecture(device: object) -> int:
    return 10 * _attribute(device, "COMPUTE_CAPABILITY_MAJOR") + _attribute(
        device, "COMPUTE_CAPABILITY_MINOR"
    )


def is_capturing(stream: int) -> bool:
    return bool(checked(cu.cuStreamIsCapturing(stream)))


class Context:
    """One of the program's contexts."""

    def __init__(self, handle: int) -> None:
        self.handle = handle
        with self.at_work():
            self.ordinal = int(checked(cu.cuCtxGetDevice()))
            self.arch = architecture(self.ordinal)
            self.multiprocessors = _attribute(self.ordinal, "MULTIPROCESSOR_COUNT")
            self.own_stream = int(checked(cu.cuStreamCreate(cu.CUstream_flags.CU_STREAM_NON_BLOCKING)))

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Makes the context current, and lets it load and allocate while a graph is being captured."""
        checked(cu.cuCtxPushCurrent(self.handle))
        mode = checked(
            cu.cuThreadExchangeStreamCaptureMode(cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
        )
        try:
            yield
        finally:
            cu.cuThreadExchangeStreamCaptureMode(mode)
            cu.cuCtxPopCurrent()


def _free(context: Context, pointer: int) -> None:
    cu.cuCtxPushCurrent(context.handle)
    mode = cu.cuThreadExchangeStreamCaptureMode(cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)[1]
    cu.cuMemFree(pointer)  # This waits for the kernels that may be using it.
    if mode is not None:
        cu.cuThreadExchangeStreamCaptureMode(mode)
    cu.cuCtxPopCurrent()


class Memory:
    """Device memory that starts with `data`, and lives as long as this object."""

    def __init__(self, context: Context, data: bytes, size: int = 0) -> None:
        self.context = context
        self.size = max(size, len(data))
        with context.at_work():
            self.pointer = int(checked(cu.cuMemAlloc(max(self.size, 1))))
        weakref.finalize(self, _free, context, self.pointer).atexit = False
        self.write(data)

    def write(self, data: bytes, offset: int = 0) -> None:
        with self.context.at_work():
            checked(cu.cuMemcpyHtoDAsync(self.pointer + offset, data, len(data), self.context.own_stream))
            checked(cu.cuStreamSynchronize(self.context.own_stream))

    def fetch(self, offset: int, size: int, stream: int) -> bytes:
        """Waits for the work on `stream`. The context must be current."""
        data = ctypes.create_string_buffer(size)
        checked(cu.cuStreamSynchronize(stream))
        checked(cu.cuMemcpyDtoHAsync(ctypes.addressof(data), self.pointer + offset, size, stream))
        checked(cu.cuStreamSynchronize(stream))
        return data.raw

    def read(self) -> bytes:
        with self.context.at_work():
            checked(cu.cuCtxSynchronize())
            return self.fetch(0, self.size, self.context.own_stream)
