"""The GPU device: generated CUDA, built by NVRTC and launched through the driver. See `docs/gpu.md`."""

from __future__ import annotations

import ctypes
import sys

from tile_runtime.device import Device, DeviceUnavailable, RunOptions


def open_device(options: RunOptions) -> Device:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        raise DeviceUnavailable("no GPU: NVIDIA's driver is not installed") from None
    try:
        from tile_runtime.gpu.device import GpuDevice
    except ImportError as error:
        raise DeviceUnavailable(f"the GPU device needs {error.name}: pip install 'tilescope[cuda]'") from None
    return GpuDevice(options)
