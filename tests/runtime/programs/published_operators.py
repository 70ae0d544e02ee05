"""Calls operators of tilegym and liger-kernel through their own host code, and compares them with torch.

    tile-run published_operators.py [NAME...]     with both packages on PYTHONPATH

Prints a line of JSON for each operator. Gradients are compared wherever the inputs ask for them.
"""

import importlib
import importlib.util
import json
import sys
import time
import traceback
from pathlib import Path
from unittest import mock

import cuda.tile as ct
import torch
from operator_table import OPERATORS

launches = 0
real_launch = ct.launch


def counting_launch(*arguments):
    global launches
    launches += 1
    real_launch(*arguments)


def import_liger_without_triton():
    """Its `__init__` files load every Triton kernel, and its cuTile operators use none of them."""
    root = Path(importlib.util.find_spec("liger_kernel").origin).parent
    for package in ("", ".ops", ".ops.cutile", ".ops.cutile.ops"):
        spec = importlib.util.spec_from_loader(f"liger_kernel{package}", None, is_package=True)
        spec.submodule_search_locations = [str(root.joinpath(*package.split(".")))]
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    missing = [] if importlib.util.find_spec("triton") else ["triton", "triton.language"]
    stubs = {name: mock.MagicMock(__version__="3.6.0") for name in missing}
    importlib.import_module("liger_kernel.utils")
    sys.modules.update(stubs)
    importlib.import_module("liger_kernel.ops.utils")
    for name in stubs:
        del sys.modules[name]


def resolve(target):
    module, _, name = target.partition(":")
    found = getattr(importlib.import_module(module), name)
    return found.apply if isinstance(found, type) else found


def results_of(function, inputs):
    """The outputs, then the gradients under fixed random weights."""
    outputs = function(*inputs)
    outputs = [
        each for each in (outputs if isinstance(outputs, tuple | list) else [outputs]) if each is not None
    ]
    kept = [each.detach().clone() for each in outputs]
    leaves = [each for each in inputs if getattr(each, "requires_grad", False)]
    if leaves:
        torch.manual_seed(1)
        weights = [torch.randn(each.shape, device="cuda") for each in outputs]
        sum((each * weight).sum() for each, weight in zip(outputs, weights, strict=True)).backward()
    return kept + [each.grad for each in leaves]


def check(operator):
    torch.manual_seed(0)
    inputs = operator.inputs()
    exact = [
        each.detach().float().clone().requires_grad_(each.requires_grad)
        if isinstance(each, torch.Tensor) and each.is_floating_point()
        else each
        for each in inputs
    ]
    expected = results_of(operator.reference, exact)
    target, before = resolve(operator.target), launches
    actual = results_of(lambda *inputs: operator.call(target, *inputs), inputs)
    assert launches > before, "no kernel was launched"
    for ours, theirs in zip(actual, expected, strict=True):
        limit = operator.tolerance * float(theirs.float().abs().max())
        torch.testing.assert_close(ours.float(), theirs.float(), atol=limit, rtol=0)


if __name__ == "__main__":
    ct.launch = counting_launch
    import_liger_without_triton()
    for name in sys.argv[1:] or OPERATORS:
        error, start = None, time.process_time()
        try:
            check(OPERATORS[name])
        except Exception:
            error = traceback.format_exc(-4)
        print(json.dumps({"name": name, "error": error, "seconds": time.process_time() - start}), flush=True)
