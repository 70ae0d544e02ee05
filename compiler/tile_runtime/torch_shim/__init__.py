"""Lets torch programs that say `device="cuda"` run on the CPU device. `docs/run.md` lists its limits."""

from tile_runtime.torch_shim import cuda_api, placement, subsystems


def install() -> None:
    cuda_api.install()
    subsystems.install()
    placement.install()
