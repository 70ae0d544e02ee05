"""Witnesses: plausible values for the symbols, which satisfy everything known about them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from tile_analyzer.rules.analysis.algebra import all_atoms, integral, names
from tile_analyzer.rules.analysis.indices import GRID_SIZES, Indices
from tile_analyzer.rules.analysis.structure import shape_of
from tile_compiler.ir.core import Kind, Op
from tile_compiler.symbols import OPERATORS, Atom, Dim, Sym, apply

RAGGED_SIZES = (1000, 100, 200, 24, 3, 3000, 10001)
ROUND_SIZES = (4096, 24576, 512)
_TILE_EXTENT = 128
_MAX_TRIALS = 300
_ROUNDINGS = frozenset(["next_power_of_two", "cdiv", "<<", "**"])


class Point:
    """A value for every symbol, and for the variables that have been given one."""

    def __init__(self, indices: Indices, size: int, fixed: dict[str, int]) -> None:
        self.indices = indices
        self.size = size  # The value of each symbol that is not in `values`.
        self.values = dict(fixed)

    def copy(self) -> Point:
        return Point(self.indices, self.size, self.values)

    def __call__(self, dim: Any) -> Any:
        """None where a variable has no value, or the arithmetic no result."""
        try:
            return self._evaluate(dim)
        except (LookupError, ArithmeticError, TypeError, ValueError):
            return None

    def _evaluate(self, dim: Any) -> Any:
        if type(dim) is not Sym:
            return dim
        if dim.atom is not None:
            return self._atom(dim.atom)
        total = 0
        for monomial, product in dim.terms.items():
            for atom in monomial:
                product *= self._atom(atom)
            total += product
        return total

    def _atom(self, atom: Atom) -> Any:
        if atom.text in self.values:
            return self.values[atom.text]
        if atom.op in OPERATORS:
            return OPERATORS[atom.op](*map(self._evaluate, atom.args))
        if atom.text in self.indices.variables:
            raise KeyError(atom.text)
        return _TILE_EXTENT if atom.power_of_two else self.size

    def range(self, name: str) -> range | None:
        """The values of a variable. One without a known end gets a long run of them."""
        variable = self.indices.variables[name]
        start, step = self(variable.start), self(variable.step)
        stop = 1 << 62 if variable.stop is None else self(variable.stop)
        if not all(isinstance(bound, int) for bound in (start, stop, step)) or not step:
            return None
        return range(start, stop, step)

    def begin(self, *dims: Dim | None) -> bool:
        """Gives the first value to each block id, lane and counter that these need and that has none yet."""
        needed = self.indices.closure(*dims)
        for name, variable in self.indices.variables.items():
            if name in needed and name not in self.values and variable.kind != "data":
                if not (values := self.range(name)):
                    return False
                self.values[name] = values[0]
        return True

    def describe(self, *dims: Dim | None) -> str:
        """ "with N=1000 and TILE=128, ", for the symbols in some expressions; nothing if there are none."""
        atoms = {
            atom.text: self(Sym({(atom,): 1}, atom.kind))
            for dim in dims
            for atom in all_atoms(dim)
            if atom.text not in self.indices.variables and (atom.op == "name" or atom.text.isidentifier())
        }
        *others, last = [f"{name}={value}" for name, value in atoms.items()] or [""]
        return last and f"with {', '.join(others)}{' and ' if others else ''}{last}, "


class Arithmetic:
    def __init__(self, indices: Indices, facts: Iterable[Sym]) -> None:
        self.indices = indices
        self._given = facts
        self._fuel = _MAX_TRIALS
        self._samples: dict[int, tuple[Point, set[str]]] = {}

    @cached_property
    def facts(self) -> list[Sym]:
        """From the host's asserts and conditions, and the kernel's own asserts and promises."""
        structure, indices = self.indices.structure, self.indices
        facts = sorted(self._given, key=str)
        for op in structure.ops(Kind.ASSERT, Kind.ASSUME):
            if shape_of(op.operands[0]) == ():
                fact = indices.of(op.operands[0])
                if op.kind is Kind.ASSUME:
                    fact = apply("==", apply("%", fact, op.attributes["divisor"] or 1), 0)
                if isinstance(fact, Sym) and not indices.varying(fact):
                    facts.append(fact)
        return [part for fact in facts for part in _conjuncts(fact)]

    @cached_property
    def extents(self) -> frozenset[str]:
        """The symbols that make tile shapes, and so are powers of two."""
        found: set[str] = set()
        kinds = Kind.LOAD, Kind.IOTA, Kind.RESHAPE
        pending = list(
            {dim for op in self.indices.structure.ops(*kinds) for dim in shape_of(op.results[0]) or ()}
        )
        while pending:
            if isinstance(dim := pending.pop(), Sym):
                for atom in (atom for monomial in dim.terms for atom in monomial):
                    if atom.op not in OPERATORS:
                        found.add(atom.text)
                    elif atom.op not in _ROUNDINGS:
                        pending += atom.args
        return frozenset(found)

    def points(self, about: Iterable[str], sizes: Iterable[int]) -> Iterator[Point]:
        """A point near each size, unless the facts on the symbols in question rule it out."""
        for size in sizes:
            if size not in self._samples:
                self._samples[size] = self._sample(size)
            point, unsatisfied = self._samples[size]
            if unsatisfied.isdisjoint(about):
                yield point.copy()

    def _sample(self, size: int) -> tuple[Point, set[str]]:
        fixed = dict.fromkeys(self.extents, _TILE_EXTENT) | {str(blocks): 1 for blocks in GRID_SIZES}
        point = Point(self.indices, size, fixed)
        for fact in self.facts:
            if self._fuel > 0 and point(fact) in (False, 0):
                self._repair(point, fact)
        return point, {name for fact in self.facts if point(fact) in (False, 0) for name in names(fact)}

    def _repair(self, point: Point, fact: Sym) -> None:
        """Moves one symbol to a nearby value at which the fact holds, and no other one is lost."""
        numbers = {abs(n) for atom in all_atoms(fact) for n in map(point, atom.args) if isinstance(n, int)}
        candidates = {0, 1, 2, *(n + offset for n in numbers for offset in (-1, 0, 1))}
        candidates |= {-(-point.size // n) * n for n in numbers if n} | {n // 2 for n in numbers}
        for name in sorted(names(fact), key=lambda name: (name in self.extents, name)):
            kept = [fact, *(other for other in self.facts if name in names(other) and point(other))]
            trial = point.copy()
            for value in sorted(candidates, key=lambda value: (abs(value - point.size), value)):
                trial.values[name] = value
                self._fuel -= 1
                if not (name in self.extents and value.bit_count() != 1) and all(map(trial, kept)):
                    point.values[name] = value
                    return

    def runs(self, op: Op, point: Point) -> bool | None:
        """Whether the branches on the way let an operation run at that point."""
        verdict: bool | None = True
        for condition, holds in self.indices.structure.guards(op):
            test = self.indices.of(condition)
            value = point(test) if point.begin(test) else None
            if value is None or holds is None:
                verdict = None
            elif bool(value) != holds:
                return False
        return verdict

    def conditions(self, op: Op) -> list[Dim]:
        return [self.indices.of(condition) for condition, _ in self.indices.structure.guards(op)]

    def example(self, dims: Sequence[Dim], test: Callable[..., bool]) -> Point | None:
        """A point at which the test passes for the values of `dims`."""
        dims = [integral(dim) for dim in dims]
        for point in self.points(self.indices.closure(*dims), RAGGED_SIZES + ROUND_SIZES):
            values = [point(dim) for dim in dims]
            if None not in values and test(*values):
                return point
        return None


def _conjuncts(fact: Sym) -> Iterator[Sym]:
    if fact.atom is not None and fact.atom.op == "&":
        for part in fact.atom.args:
            if isinstance(part, Sym):
                yield from _conjuncts(part)
    else:
        yield fact
