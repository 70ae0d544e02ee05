"""What torch programs expect of a GPU. It passes on a real one, and so must pass under the shim."""

import copy
import threading
from types import SimpleNamespace

import cuda.tile as ct
import numpy as np
import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

GPU = torch.device("cuda", 0)


@ct.kernel
def double(x, out):
    ct.store(out, 0, ct.load(x, 0, 8) * 2)


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        out = torch.empty_like(x)
        ct.launch(torch.cuda.current_stream(), (1,), double, (x.contiguous(), out))
        return out

    @staticmethod
    def backward(ctx, gradient):
        assert torch.zeros(1, device=gradient.device).is_cuda
        return Double.forward(ctx, gradient.contiguous())


def test_placement_follows_the_data():
    host, x = torch.ones(4), torch.ones(4, device="cuda")
    on_gpu = [
        x[1:],
        x * 2,
        x.max(0).values,
        x.new_zeros(1),
        host.cuda(),
        host.to(0),
        host.to(x),
        host.type_as(x),
    ]
    on_gpu += [torch.cat([x, x]), torch.empty(0, device=GPU), host.to(device="cuda:0", dtype=torch.half)]
    assert all(each.device == GPU and each.is_cuda and each.get_device() == 0 for each in on_gpu)
    on_host = [
        host,
        x.cpu(),
        x.to("cpu"),
        x.to(host),
        host.copy_(x),
        host.view_as(x),
        torch.ones_like(x, device="cpu"),
    ]
    assert not any(each.is_cuda for each in on_host)
    assert repr(x.half()) == "tensor([1., 1., 1., 1.], device='cuda:0', dtype=torch.float16)"


def test_transfers_copy():
    host, array = torch.zeros(2), np.zeros(2)
    x, y = host.cuda(), torch.as_tensor(array, device="cuda")
    x += 1
    y += 1
    x.cpu().add_(1)
    assert (host[0], array[0], x[0]) == (0, 0, 1)
    assert x.cuda() is x
    with pytest.raises(TypeError, match="cpu"):
        x.numpy()


def test_a_forgotten_transfer_is_caught():
    with pytest.raises(ValueError, match=r"`x` of `double`: expected an array on cuda, got one on cpu"):
        ct.launch(0, (1,), double, (torch.ones(4), torch.ones(4).cuda()))


def test_modules_and_autograd():
    model = torch.nn.Linear(5, 5).to("cuda")
    x = torch.ones(5, device="cuda", requires_grad=True)
    checkpoint(lambda x: Double.apply(model(x)) * 3, x, use_reentrant=False).sum().backward()
    assert torch.equal(model.bias.grad, torch.full((5,), 6.0, device="cuda"))
    [gradient] = torch.autograd.grad(Double.apply(x).sum(), x)
    assert gradient.is_cuda and x.grad.is_cuda and copy.deepcopy(model).weight.is_cuda
    assert not model.cpu().weight.is_cuda


def test_default_devices_and_threads():
    with torch.device("cuda"):
        assert torch.ones(1).is_cuda and not torch.ones(1, device="cpu").is_cuda
    seen = []
    thread = threading.Thread(target=lambda: seen.append(torch.ones(1, device="cuda").is_cuda))
    thread.start()
    thread.join()
    assert seen == [True] and not torch.ones(1).is_cuda


def test_streams_events_and_generators():
    stream, (start, end) = torch.cuda.Stream(), (torch.cuda.Event(enable_timing=True) for _ in range(2))
    with torch.cuda.device(0), torch.cuda.stream(stream):
        assert torch.cuda.current_stream() == stream
        start.record()
        x = torch.randn(4, device="cuda", generator=torch.Generator("cuda").manual_seed(1))
        end.record()
    torch.cuda.synchronize()
    assert start.elapsed_time(end) > 0 and torch.cuda.current_stream() != stream
    assert torch.equal(x, torch.randn(4, device="cuda", generator=torch.Generator(device=GPU).manual_seed(1)))
    assert torch.cuda.get_device_properties(x.device).multi_processor_count // 64 > 0
    with torch.autocast("cuda"):
        assert (x[None] @ x[:, None]).dtype == torch.float16


def test_training_and_saving(tmp_path):
    model = torch.nn.Linear(4, 4).to(torch.ones(1, device=0))
    optimizer, seen = torch.optim.AdamW(model.parameters()), []
    hidden = model(torch.ones(4).cuda())
    hidden.register_hook(lambda gradient: seen.append(Double.apply(gradient).tolist()))
    hidden.sum().backward()
    optimizer.step()
    assert seen == [[2.0] * 4]
    torch.save([model.bias, torch.ones(1)], tmp_path / "saved")
    for place, expected in (None, [True, False]), ("cuda", [True, True]), ("cpu", [False, False]):
        assert [each.is_cuda for each in torch.load(tmp_path / "saved", map_location=place)] == expected


def test_custom_operators():
    @torch.library.custom_op("idioms::double", mutates_args=(), device_types="cuda")
    def operator(x: torch.Tensor) -> torch.Tensor:
        return Double.forward(None, x.contiguous())

    operator.register_kernel("cpu", lambda x: x * 3)
    operator.register_autograd(lambda context, gradient: operator(gradient))
    x = torch.ones(4, device="cuda", requires_grad=True)
    operator(x).sum().backward()
    assert (x.grad.tolist(), operator(torch.ones(1)).item()) == ([2.0] * 4, 3.0)


def test_references_that_only_a_gpu_computes():
    x = torch.full((1, 1, 16, 16), 100.0, device="cuda", dtype=torch.float16)
    assert torch.mm(x[0, 0], x[0, 0], out_dtype=torch.float32).cpu().unique().tolist() == [160_000]
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        assert torch.equal(torch.nn.functional.scaled_dot_product_attention(x / 100, x / 100, x), x)
    assert torch.vmap(torch.sin)(x).is_cuda and torch.from_dlpack(x).is_cuda
    assert torch.accelerator.current_accelerator().type == "cuda" and torch.version.cuda


def test_an_array_that_has_only_the_cuda_interface():
    x, out = torch.ones(8, device="cuda"), torch.zeros(4, device="cuda")
    wrapped = [
        SimpleNamespace(__cuda_array_interface__=each.__cuda_array_interface__) for each in (x[::2], out)
    ]
    ct.launch(torch.cuda.current_stream(), (1,), double, tuple(wrapped))
    assert out.tolist() == [2] * 4


def test_what_the_cpu_cannot_stand_in_for(request):
    if request.config.option.tile_device == "cpu":
        with pytest.raises(NotImplementedError, match="cannot stand in for CUDA graphs"):
            torch.cuda.CUDAGraph()
        assert torch.cuda.get_device_capability() == (10, 3)
        assert torch.compile(Double.apply)(torch.ones(1).cuda()) == 2
        with pytest.raises(RuntimeError, match="one GPU"):
            torch.ones(1, device="cuda:1")
