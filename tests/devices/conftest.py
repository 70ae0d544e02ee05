import pytest

from tile_compiler.ir.verifier import verify
from tile_runtime.cpu.device import CpuDevice


@pytest.fixture(autouse=True)
def every_kernel_is_verified(monkeypatch):
    load = CpuDevice.load

    def verified_load(self, kernel, hints):
        verify(kernel)
        return load(self, kernel, hints)

    monkeypatch.setattr(CpuDevice, "load", verified_load)
