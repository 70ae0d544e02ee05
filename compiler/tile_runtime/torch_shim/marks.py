"""Every tensor lives in host memory. A mark on its storage says that the program put it on the GPU."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

CUDA = torch.device("cuda", 0)
CPU = torch.device("cpu")
_MARK = "_tilescope_on_cuda"


def storage_of(thing: Any) -> Any:
    """What carries the mark. Whatever has no storage, such as a sparse tensor, carries it itself."""
    if not isinstance(thing, torch.Tensor):
        return thing
    while torch._C._functorch.is_functorch_wrapped_tensor(thing):
        thing = torch._C._functorch.get_unwrapped(thing)
    try:
        with torch._C.DisableTorchFunction():
            return thing.untyped_storage()
    except (NotImplementedError, RuntimeError):
        return thing


def on_cuda(thing: Any) -> bool:
    return hasattr(storage_of(thing), _MARK)


def mark(thing: Any) -> Any:
    setattr(storage_of(thing), _MARK, True)
    return thing


def tensors_in(thing: Any) -> Iterator[Any]:
    if isinstance(thing, torch.Tensor):
        yield thing
    elif isinstance(thing, tuple | list):
        for item in thing:
            yield from tensors_in(item)


def names_cuda(device: Any) -> bool:
    """Raises for a GPU other than the one that the shim pretends to have."""
    if isinstance(device, bool) or not isinstance(device, int | str | torch.device):
        return False
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if device.type == "cuda" and device.index:
        raise RuntimeError(f"tile-run's CPU device stands in for one GPU, cuda:0, and not for {device}")
    return bool(device.type == "cuda")
