"""Every tensor lives in host memory. A mark on its storage says that the program put it on the GPU."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.utils._device
import torch.utils.checkpoint
from torch.overrides import TorchFunctionMode

CUDA = torch.device("cuda", 0)
_CPU = torch.device("cpu")
_MARK = "_tilescope_on_cuda"
_Tensor = torch.Tensor
Handler = Callable[..., Any]


def _storage(tensor: Any) -> Any:
    try:
        return torch._C.TensorBase.untyped_storage(tensor)
    except (NotImplementedError, RuntimeError):  # Sparse tensors have none, and carry the mark themselves.
        return tensor


def _on_cuda(tensor: Any) -> bool:
    return hasattr(_storage(tensor), _MARK)


def _mark(tensor: Any) -> None:
    setattr(_storage(tensor), _MARK, True)


def _tensors(thing: Any) -> Iterator[Any]:
    if isinstance(thing, _Tensor):
        yield thing
    elif isinstance(thing, tuple | list):
        for item in thing:
            yield from _tensors(item)


def names_cuda(device: Any) -> bool:
    """Raises for a GPU other than the one that the shim pretends to have."""
    if isinstance(device, bool) or not isinstance(device, int | str | torch.device):
        return False
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if device.type == "cuda" and device.index:
        raise RuntimeError(f"tile-run's CPU device stands in for one GPU, cuda:0, and not for {device}")
    return bool(device.type == "cuda")


def _place(result: Any, inputs: list[Any], cuda: bool, *, transfer: bool) -> Any:
    """A result that shares an input's storage stays where that is, unless a transfer was asked for."""
    elsewhere = [_storage(tensor) for tensor in inputs if _on_cuda(tensor) != cuda]
    for tensor in _tensors(result):
        if any(_storage(tensor) is storage for storage in elsewhere):
            if not (transfer and tensor is result):
                continue
            result = tensor = tensor.clone()
        if cuda:
            _mark(tensor)
    return result


def _call(function: Handler, *args: Any, **kwargs: Any) -> Any:
    inputs = list(_tensors((args, tuple(kwargs.values()))))
    device = kwargs.get("device")
    if device is None and function in torch.utils._device._device_constructors():
        device = torch.utils._device.CURRENT_DEVICE  # From `set_default_device` or `with torch.device(...)`.
    cuda = any(map(_on_cuda, inputs)) if device is None else names_cuda(device)
    if cuda and device is not None:
        kwargs["device"] = _CPU
    kwargs.pop("pin_memory", None)
    result = function(*args, **kwargs)
    if cuda and not inputs and function in (torch.as_tensor, torch.asarray):
        result = result.clone()  # It may share a NumPy array's memory.
    return _place(result, inputs, cuda, transfer=device is not None)


def _to(function: Handler, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    """Also `type_as`. The first argument may be a device, a dtype or a tensor to be like."""
    if not args or isinstance(args[0], torch.dtype):
        return _call(function, tensor, *args, **kwargs)
    if isinstance(args[0], _Tensor):
        cuda = _on_cuda(args[0])
    elif args[0] is None:
        cuda = _on_cuda(tensor)
    elif cuda := names_cuda(args[0]):
        args = (_CPU, *args[1:])
    return _place(function(tensor, *args, **kwargs), [tensor], cuda, transfer=True)


def _cuda(_: Handler, tensor: Any, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
    return _to(_Tensor.to, tensor, CUDA if device is None else device, **kwargs)


def _cpu(_: Handler, tensor: Any, **kwargs: Any) -> Any:
    return _to(_Tensor.to, tensor, _CPU, **kwargs)


def _type(function: Handler, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    result = _call(function, tensor, *args, **kwargs)
    return result.replace("torch.", "torch.cuda.") if isinstance(result, str) and _on_cuda(tensor) else result


def _host_only(function: Handler, tensor: Any, *args: Any, force: bool = False, **kwargs: Any) -> Any:
    if force:
        return function(_cpu(function, tensor), force=True)
    if _on_cuda(tensor):
        raise TypeError("a tensor on cuda:0 cannot become a NumPy array; copy it with .cpu() first")
    return function(tensor, *args, **kwargs)


def _repr(function: Handler, tensor: Any, **kwargs: Any) -> Any:
    text = function(tensor, **kwargs)
    if not _on_cuda(tensor):
        return text
    head, bracket, tail = text.rpartition("]")
    values, comma, rest = tail.removesuffix(")").partition(",")
    return f"{head}{bracket}{values}, device='cuda:0'{comma}{rest})"


def _gradient(function: Handler, tensor: Any) -> Any:
    """Autograd's own operations run below this mode, so a gradient takes its place from its tensor."""
    gradient = function(tensor)
    return _place(gradient, [], True, transfer=False) if _on_cuda(tensor) else gradient


def _gradients(function: Handler, outputs: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
    gradients = function(outputs, inputs, *args, **kwargs)
    for tensor, gradient in zip(inputs, gradients, strict=False):
        if gradient is not None and isinstance(tensor, _Tensor) and _on_cuda(tensor):
            _mark(gradient)
    return gradients


def _device(function: Handler, *args: Any, **kwargs: Any) -> Any:
    """A bare index means a GPU, which a CPU build of torch would refuse."""
    return function("cuda", *args) if args and isinstance(args[0], int) else function(*args, **kwargs)


def _answer(value: object) -> Handler:
    return lambda function, tensor: value if _on_cuda(tensor) else function(tensor)


def _unchanged(function: Handler, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


_HANDLERS: dict[Any, Handler] = {
    _Tensor.to: _to,
    _Tensor.type_as: _to,
    _Tensor.cuda: _cuda,
    _Tensor.cpu: _cpu,
    _Tensor.type: _type,
    _Tensor.numpy: _host_only,
    _Tensor.__array__: _host_only,
    _Tensor.__repr__: _repr,
    _Tensor.device.__get__: _answer(CUDA),
    _Tensor.is_cuda.__get__: _answer(True),
    _Tensor.is_cpu.__get__: _answer(False),
    _Tensor.get_device: _answer(0),
    _Tensor.grad.__get__: _gradient,
    _Tensor.pin_memory: lambda _, tensor, device=None: tensor.clone(),
    _Tensor.record_stream: lambda _, tensor, stream: None,
    torch.autograd.grad: _gradients,
    torch.device: _device,
    **dict.fromkeys(
        [torch._C._nn._parse_to, _Tensor.shape.__get__, _Tensor.dtype.__get__, _Tensor.stride], _unchanged
    ),
}


class _Placement(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _HANDLERS.get(function, _call)(function, *args, **(kwargs or {}))


def _with_placement(function: Handler) -> Handler:
    @functools.wraps(function)
    def placed(*args: Any, **kwargs: Any) -> Any:
        with _Placement():
            return function(*args, **kwargs)

    return placed


def _follow_custom_functions() -> None:
    """The `backward` of an `autograd.Function` launches kernels on gradients that torch made unmarked."""
    function, node = torch.autograd.Function, torch.autograd.function.BackwardCFunction
    forward = function.apply.__func__

    def apply(cls: type, *args: Any, **kwargs: Any) -> Any:
        result = forward(cls, *args, **kwargs)
        for output in _tensors(result):
            if isinstance(output.grad_fn, node) and output.is_cuda:
                setattr(output.grad_fn, _MARK, True)
        return result

    def marking(backward: Handler) -> Handler:
        def marked(context: Any, *gradients: Any) -> Any:
            if hasattr(context, _MARK):
                with torch._C.DisableTorchFunction():
                    _place(gradients, [], True, transfer=False)
            return backward(context, *gradients)

        return marked

    function.apply = classmethod(apply)
    node.apply = marking(node.apply)


def install() -> None:
    _follow_custom_functions()
    # A mode belongs to one thread, and is off during the calls that it handles, such as `backward`.
    torch.autograd._engine_run_backward = _with_placement(torch.autograd._engine_run_backward)
    thread: Any = threading.Thread
    thread._bootstrap_inner = _with_placement(thread._bootstrap_inner)
    # Checkpointing would compare a device read while the mode is off with one read while it is on.
    checks = torch.utils.checkpoint._allowed_determinism_checks_to_fns
    checks["default"] = lambda tensor: {"shape": tensor.shape, "dtype": tensor.dtype}
    _Placement().__enter__()
