"""The CPU device: an interpreter of the IR over NumPy. `docs/cpu.md` says what it promises."""

from __future__ import annotations

from tile_runtime.device import Device, DeviceUnavailable, RunOptions


def open_device(options: RunOptions) -> Device:
    try:
        from tile_runtime.cpu.device import CpuDevice
    except ModuleNotFoundError as error:
        if error.name not in ("numpy", "ml_dtypes"):
            raise
        raise DeviceUnavailable(f"the CPU device needs {error.name}: pip install 'tilescope[run]'") from None
    return CpuDevice(options)
