"""Looks for guesses that compile: it makes the likeliest, then changes those that the first error blames."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from tile_analyzer.trial.choosing import EQUAL_TILES, RAGGED, Chooser, Problem
from tile_analyzer.trial.result import Trial, filled
from tile_compiler import dtypes
from tile_compiler.comments.printing import format_signature
from tile_compiler.compilation import Compilation
from tile_compiler.dtypes import DType
from tile_compiler.enums import MemoryOrder, MemoryScope, PaddingMode, RoundingMode
from tile_compiler.signatures import Annotation, Signature
from tile_compiler.symbols import Dim, Sym, substitute
from tile_compiler.values import Function, Unknown

_MAX_ATTEMPTS = 80
_DTYPE_RULES = ("dtype-mismatch", "unsupported-dtype", "implicit-cast", "constant-range")
_USUAL_DTYPES = (
    dtypes.float16,
    dtypes.float32,
    dtypes.int32,
    dtypes.uint8,
    dtypes.float8_e4m3fn,
    dtypes.float8_e8m0fnu,
)
_USUAL_NUMBERS = (128, 32, 1, 2, 16)
_NOT_AN_OPTION = re.compile(r"(.* must be (?:True or False|a member of \S+)), not \d+")
_OPTIONS = {
    type(member).__name__: member
    for member in (PaddingMode.ZERO, RoundingMode.RN, MemoryOrder.RELAXED, MemoryScope.DEVICE)
}

Guesses = Mapping[str, object]


class _Attempt(NamedTuple):
    chooser: Chooser
    compilation: Compilation
    broken: list[Sym]  # What the launch asserts, or a count needs, and the guesses make false.
    typed: bool = True  # Its dtypes and tile shapes compile, whatever the other numbers do.

    @property
    def merit(self) -> tuple[object, ...]:
        """The further the kernel compiles, the better."""
        findings = self.compilation.findings
        places = ([frame.span[1:3] for frame in reversed(each.location.stack())] for each in findings)
        reached = min(places, default=[])
        return not findings, self.typed, reached, -len(findings), self.compilation.complete, -len(self.broken)

    @property
    def complaint(self) -> str | None:
        """The first error, if it is about a number that stands for an option."""
        messages = (each.message for each in self.compilation.findings[:1])
        return next((found[1] for text in messages if (found := _NOT_AN_OPTION.fullmatch(text))), None)

    def beats(self, other: _Attempt) -> bool:
        """One call may have several options, which are put right one by one."""
        if self.merit == other.merit and self.complaint and other.complaint:
            return self.complaint != other.complaint
        return self.merit > other.merit


def complete(
    function: Function,
    annotations: Mapping[str, Annotation],
    signature: Signature,
    values: Mapping[str, object] | None = None,
    grid: Sequence[Dim | None] | None = None,
    facts: Collection[Sym] = (),
) -> Trial:
    """`values` and `grid` are a run's or a launch's, and `facts` is what a launch asserts of its symbols."""
    values = dict(values or {})
    given = {name: value for name, value in function.defaults.items() if format_signature({name: value})}
    given |= {name: value for name, value in signature.items() if not isinstance(value, Unknown)}
    given |= {
        name: each for name, each in values.items() if name in annotations and not isinstance(each, Sym)
    }
    problem = Problem(function, annotations, given, values, grid, facts)

    def attempt(guesses: Guesses) -> _Attempt:
        chooser = Chooser(problem, guesses)
        compilation = problem.compile(chooser.typed)
        if compilation.findings:
            return _Attempt(chooser, compilation, [], typed=False)
        compilation = problem.compile(chooser.trial.arguments)
        broken = [need for need in chooser.needs if substitute(need, chooser.known) is False]
        return _Attempt(chooser, compilation, broken)

    best = attempt({})
    certain = problem.compile({name: filled(each, values) for name, each in given.items()})
    if any(not finding.assumptions for finding in certain.findings):
        return best.chooser.trial._replace(failure=certain)
    changes = _changes(best)
    for _ in range(_MAX_ATTEMPTS):
        if (best.compilation.complete and not best.broken) or (change := next(changes, None)) is None:
            break
        if (other := attempt({**best.chooser.guesses, **change})).beats(best):
            best, changes = other, _changes(other)
    trial = best.chooser.trial
    if best.compilation.complete:
        return trial._replace(missing=("grid",) * (trial.blocks is None))
    return trial._replace(missing=tuple(best.chooser.guessed), failure=best.compilation)


def _changes(attempt: _Attempt) -> Iterator[Guesses]:
    made, findings = attempt.chooser.made, attempt.compilation.findings
    numbers = {key: value for key, value in made.items() if not isinstance(value, DType)}
    if not findings:
        blamed = {name for fact in attempt.broken for name in fact.mentions}
        return _number_changes({key: value for key, value in numbers.items() if key in blamed | {RAGGED}})
    words = re.findall(r"\w+", findings[0].message)
    named = [dtypes.BY_NAME[word] for word in words if word in dtypes.BY_NAME]
    numbers = dict(sorted(numbers.items(), key=lambda item: str(item[1]) not in words))
    groups = [_number_changes(numbers), _dtype_changes(attempt.chooser, named)]
    ordered = reversed(groups) if findings[0].rule in _DTYPE_RULES else groups
    return itertools.chain(_option_changes(numbers, words), *ordered)


def _option_changes(made: Guesses, words: Sequence[str]) -> Iterator[Guesses]:
    """A bare `ct.Constant` is taken for a number, until an error asks for a flag or a member of an enum."""
    options = [False] * ("True" in words) + [_OPTIONS[word] for word in words if word in _OPTIONS]
    suspects = [key for key, value in made.items() if type(value) is int and str(value) in words]
    return ({key: option} for option in options for key in suspects)


def _number_changes(made: Guesses) -> Iterator[Guesses]:
    yield from ({key: not made[key]} for key in (EQUAL_TILES, RAGGED) if key in made)
    flags = {
        key: value for key, value in made.items() if type(value) is bool and key not in (EQUAL_TILES, RAGGED)
    }
    yield from ({key: not value} for key, value in flags.items())
    for number in _USUAL_NUMBERS:
        yield from ({key: number} for key, value in made.items() if type(value) is int and value != number)


def _dtype_changes(chooser: Chooser, named: Sequence[DType]) -> Iterator[Guesses]:
    """All arrays of a dtype that the error names; those of them that are only read; then each alone."""
    made = {key: value for key, value in chooser.made.items() if isinstance(value, DType)}
    suspects = [key for key, dtype in made.items() if dtype in named] or list(made)
    read = [key for key in suspects if key not in chooser.written]
    groups = dict.fromkeys(map(tuple, [read, suspects, read[:2], *([key] for key in suspects)]))
    for dtype in dict.fromkeys([*named, *_USUAL_DTYPES]):
        for group in groups:
            if any(made[key] is not dtype for key in group):
                yield dict.fromkeys(group, dtype)
