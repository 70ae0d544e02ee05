"""The CPU device: an interpreter of the IR over NumPy. `docs/cpu.md` says what it promises."""

from __future__ import annotations

from tile_runtime.device import Device, RunOptions


def open_device(options: RunOptions) -> Device:
    from tile_runtime.cpu.device import CpuDevice

    return CpuDevice(options)
