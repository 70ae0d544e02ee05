"""Generates and compiles CUDA for a launch, with no GPU."""

import torch

from support.kernels import lower
from tile_compiler.cuda import Settings, generate
from tile_runtime.arrays import Placed
from tile_runtime.device import ArrayArgument
from tile_runtime.gpu import nvrtc
from tile_runtime.gpu.build import flags_for
from tile_runtime.gpu.specialization import Specializer
from tile_runtime.live.dtypes import as_dtype


def array(dtype, *sizes, strides=None, offset=0):
    """A tensor with no memory, which starts `offset` elements into an aligned allocation."""
    strides = strides or torch.empty(sizes, device="meta").stride()
    storage = torch.empty(1 << 40, dtype=getattr(torch, dtype), device="meta")
    return storage.as_strided(sizes, strides, offset)


def lower_with_facts(kernel, *arguments):
    """Takes meta tensors for arrays, and puts them far apart."""
    placed = []
    for number, argument in enumerate(arguments, 1):
        if isinstance(argument, torch.Tensor):
            pointer = (number << 40) + argument.storage_offset() * argument.itemsize
            described = ArrayArgument(
                pointer, tuple(argument.shape), argument.stride(), as_dtype(argument.dtype)
            )
            argument = Placed(described, "cuda")
        placed.append(argument)
    lowered, by_name = lower(kernel, *placed), dict(zip(kernel._annotations, placed, strict=True))
    given = [by_name[parameter.path[0]] for parameter in lowered.parameters]
    return lowered, Specializer(lowered)([item.array if isinstance(item, Placed) else item for item in given])


def program_for(kernel, *arguments, **settings):
    lowered, facts = lower_with_facts(kernel, *arguments)
    return generate(lowered, Settings(**settings), facts)


def compiled(program, output="cubin", *flags):
    """The output and the log."""
    return nvrtc.compile_here(nvrtc.Job(program.text, [*flags_for(program, Settings()), *flags], output))
