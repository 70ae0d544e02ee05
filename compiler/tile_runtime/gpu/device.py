"""The GPU behind the interface that every device has."""

from __future__ import annotations

from collections.abc import Callable

from cuda.bindings import driver as cu

from tile_compiler.ir.core import Kernel
from tile_runtime.device import Buffer, DeviceUnavailable, Hints, Launchable, RunOptions
from tile_runtime.errors import TileCompilerExecutionError
from tile_runtime.gpu import nvrtc
from tile_runtime.gpu.contexts import Contexts
from tile_runtime.gpu.driver import DriverError, Memory, architecture, checked
from tile_runtime.gpu.launcher import Launcher

_OLDEST_ARCH = 80
_OLDEST_DRIVER = 13000


class GpuDevice:
    kind = "cuda"

    def __init__(self, options: RunOptions) -> None:
        try:
            checked(cu.cuInit(0))
            has_context = int(checked(cu.cuCtxGetCurrent()))
            device = checked(cu.cuCtxGetDevice() if has_context else cu.cuDeviceGet(0))
            name = checked(cu.cuDeviceGetName(256, device)).split(b"\0")[0].decode()
            arch, driver = architecture(device), checked(cu.cuDriverGetVersion())
            nvrtc.version()
        except DriverError as error:
            raise DeviceUnavailable(f"no GPU: {error.reason}") from None
        except TileCompilerExecutionError as error:
            raise DeviceUnavailable(error.message) from None
        self.arch: int | None = arch
        self.description = f"{name} (sm_{arch})"
        if arch < _OLDEST_ARCH:
            raise DeviceUnavailable(f"{self.description} is too old: kernels need sm_{_OLDEST_ARCH} or later")
        if driver < _OLDEST_DRIVER:
            raise DeviceUnavailable(
                f"the driver has CUDA {driver // 1000}.{driver % 1000 // 10}; kernels need 13.0"
            )
        self._options = options
        self._contexts = Contexts()

    def load(self, kernel: Kernel, hints: Hints) -> Launchable:
        """The hints steer choices that NVIDIA's compiler makes and ours does not."""
        return Launcher(self._contexts, kernel, self._options)

    def upload(self, data: bytes) -> Buffer:
        return Memory(self._contexts.find(0)[0].context, data)

    def wait(self, stream: int, other: int) -> None:
        with self._contexts.find(other)[0].context.at_work():
            event = checked(cu.cuEventCreate(cu.CUevent_flags.CU_EVENT_DISABLE_TIMING))
            try:
                checked(cu.cuEventRecord(event, other))
                checked(cu.cuStreamWaitEvent(stream, event, 0))
            finally:
                cu.cuEventDestroy(event)

    def time(self, stream: int, work: Callable[[], None]) -> float:
        with self._contexts.find(stream)[0].context.at_work():
            start, end = (checked(cu.cuEventCreate(0)) for _ in range(2))
            try:
                checked(cu.cuEventRecord(start, stream))
                work()
                checked(cu.cuEventRecord(end, stream))
                checked(cu.cuEventSynchronize(end))
                return float(checked(cu.cuEventElapsedTime(start, end))) / 1000
            finally:
                cu.cuEventDestroy(start)
                cu.cuEventDestroy(end)

    def finish(self) -> None:
        for place in self._contexts.known.values():
            if not place.failed:
                with place.context.at_work():
                    checked(cu.cuCtxSynchronize(), place.latest)
                    place.collect_from_graphs(place.context.own_stream)
