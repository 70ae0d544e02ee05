"""The properties. Each takes calls and yields a `Fault` for every one that breaks it."""

from __future__ import annotations

import random
from typing import NamedTuple

from ops import compilers, vague
from ops.compilers import BACK_END
from ops.terms import Kernel, Tile, code, replace, walk
from tile_compiler import symbols
from tile_compiler.dtypes import DType, SymbolicDType
from tile_compiler.ir.core import Value
from tile_compiler.ir.verifier import verify
from tile_compiler.semantics.objects import Choice, alternatives, describe, is_constant
from tile_compiler.types import TileType
from tile_compiler.values import Typed, Unknown

_EVERY_FEATURE = 107  # The one target that has every dtype, and multicast.
_TARGETS = [None] * 12 + [80, 89, 90, 100, 120]
_BATCH = 12


class Fault(NamedTuple):
    call: object
    found: object
    expected: object

    def __str__(self):
        return f"{self.call}\n    found:    {self.found}\n    expected: {self.expected}"


def front_end(calls):
    """Verdict, exception class, result type and constant value are NVIDIA's, and what passes verifies."""
    for call in calls:
        arch = random.Random(str(call)).choice(_TARGETS)
        outcome, compiled, live = compilers.ours(call, arch)
        expected = compilers.theirs(Kernel().evaluate(call, live), arch)
        if (None if outcome.error == BACK_END else outcome.error, outcome.result) != expected[:2]:
            yield Fault(f"{call} for {arch}", outcome, expected)
        elif not outcome.error and not compiled.complete:
            yield Fault(call, [label.message for label in compiled.unknowns], "complete IR")
        elif not outcome.error:
            verify(compiled.kernel)


def _built(batch):
    kernel = Kernel()
    for call, live in batch:
        kernel.evaluate(call, live)
    return compilers.theirs(kernel, _EVERY_FEATURE, back_end=True)


def _unbuildable(batch):
    if (expected := _built(batch)).error:
        if len(batch) == 1:
            yield Fault(batch[0][0], "accepted", expected)
        else:
            yield from _unbuildable(batch[: len(batch) // 2])
            yield from _unbuildable(batch[len(batch) // 2 :])


def back_end(calls):
    """We blame the back end exactly where NVIDIA's fails. It is slow to start, so calls go in batches."""
    sound = []
    for call in calls:
        outcome, _, live = compilers.ours(call)
        if outcome.error is None:
            sound.append((call, live))
        elif outcome.error == BACK_END and (expected := _built([(call, live)])).error != BACK_END:
            yield Fault(call, outcome, expected)
    for start in range(0, len(sound), _BATCH):
        yield from _unbuildable(sound[start : start + _BATCH])


def _analysed(call):
    kernel = Kernel().evaluate(call)
    compiled, result = compilers.compile_ours(kernel)
    errors = [finding.message for finding in compiled.findings if not finding.assumptions]
    return errors, result, kernel.values


def _allows_extent(general, concrete, values):
    """A parameter that stands for an extent may also be passed as a tuple of one, or as -1 to `reshape`."""
    general = symbols.substitute(general, values)
    return isinstance(general, symbols.Sym) or general in (concrete, (concrete,), -1)


def _allows(general, concrete, values):
    """Whether what was inferred of a result is true of the real one."""
    if isinstance(general, Choice):
        return any(_allows(item, concrete, values) for item in alternatives(general))
    if is_constant(concrete) and is_constant(general) is False:
        return False
    if type(general) is tuple:
        pairs = zip(general, concrete, strict=False) if type(concrete) is tuple else [(None, concrete)]
        return len(general) == len(concrete) and all(_allows(*pair, values) for pair in pairs)
    if isinstance(general, DType | SymbolicDType):
        return concrete in general.options or concrete.pointee is not None
    if not isinstance(general, Value | Typed) or not isinstance(concrete, Value | Typed):
        return True
    inferred, real = (
        side.type if isinstance(side, Value) else TileType(side.dtype) for side in (general, concrete)
    )
    if type(inferred) is not type(real) or (inferred.dtype.name == "?" and inferred.shape is None):
        return inferred.shape is None
    if real.dtype not in inferred.dtype.options and not real.dtype.pointee:
        return False
    if inferred.shape is None or len(inferred.shape) != len(real.shape):
        return inferred.shape is None
    pairs = zip(inferred.shape, real.shape, strict=True)
    return all(dim is None or _allows_extent(dim, size, values) for dim, size in pairs)


def _accepted(calls):
    """Each sound call, and then the same with earlier calls in place of some of its tiles."""
    makers = {}
    for call in calls:
        errors, result, _ = _analysed(call)
        if errors:
            continue
        yield call, result
        nested = call
        for path, node in walk(call):
            if isinstance(node, Tile) and (maker := makers.get(node) or makers.get(node.shape)):
                spelt = maker if node in makers else code("({}).astype({})", maker, node.dtype)
                nested = replace(nested, path, spelt)
        if nested is not call and "f'" not in str(call) and not _analysed(nested)[0]:
            yield nested, result
        if isinstance(result, Value) and isinstance(result.type, TileType):
            makers[Tile(*result.type)] = makers[result.type.shape] = call


def no_false_errors(calls, rounds=4):
    """What is sound stays so when less is known of it, and nothing untrue is inferred."""
    for call, concrete in _accepted(calls):
        for seed in range(rounds):
            errors, result, values = _analysed(general := vague.blurred(call, seed))
            if errors or not _allows(result, concrete, values):
                yield Fault(general, errors or describe(result), describe(concrete))


def _is_spelt_out(result):
    if type(result) is tuple:
        return all(map(_is_spelt_out, result))
    if isinstance(result, Value):
        return result.type.shape is not None and "?" not in str(result.type.shape)
    return not isinstance(result, Unknown)


def shapes_survive(calls):
    """With symbolic dtypes and extents, the result has its rank, and extents in terms of those symbols."""
    for call, concrete in _accepted(calls):
        errors, result, values = _analysed(general := vague.with_symbols(call, 0))
        if errors or not _allows(result, concrete, values) or not _is_spelt_out(result):
            yield Fault(general, errors or describe(result), describe(concrete))


def certain_errors_stay(calls):
    """What is wrong for every dtype, or for every extent, is wrong with a symbol in its place."""
    for call in calls:
        if (errors := _analysed(call)[0]) and (found := vague.generalised(call, 0)):
            general, instances = found
            if not _analysed(general)[0] and all(_analysed(instance)[0] for instance in instances):
                yield Fault(general, "accepted", errors[0])


ALL = {
    check.__name__: check
    for check in (front_end, back_end, no_false_errors, shapes_survive, certain_errors_stay)
}
