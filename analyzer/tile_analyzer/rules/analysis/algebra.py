"""Small questions about polynomials over symbols."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tile_compiler.symbols import OPERATORS, Atom, Dim, Kind, Sym, apply


def add(left: Dim, right: Dim) -> Dim:
    total: Dim = right if left == 0 else left if right == 0 else apply("+", left, right)
    return total


def subtract(left: Dim, right: Dim) -> Dim:
    difference: Dim = left if right == 0 else apply("-", left, right)
    return difference


def multiply(left: Dim, right: Dim) -> Dim:
    product: Dim = right if left == 1 else left if right == 1 else apply("*", left, right)
    return product


def integral(value: Any) -> Any:
    """The same expression with each symbol taken for an integer, as its use in an index shows it to be."""
    return _integral(value) if type(value) is Sym and value.kind > Kind.INT else value


@lru_cache(maxsize=1024)
def _integral(value: Sym) -> Dim:
    total: Dim = 0
    for monomial, factor in value.terms.items():
        total = add(
            total, term(tuple(atom._replace(kind=min(atom.kind, Kind.INT)) for atom in monomial), factor)
        )
    return total


def term(monomial: tuple[Atom, ...], factor: int) -> Dim:
    return Sym({monomial: factor}, Kind.INT) if monomial else factor


def terms(value: Dim) -> Iterator[Dim]:
    if isinstance(value, Sym):
        yield from (term(monomial, factor) for monomial, factor in value.terms.items())
    elif value:
        yield value


def all_atoms(value: object) -> Iterator[Atom]:
    """Operations included, each before its arguments."""
    if isinstance(value, Sym):
        for monomial in value.terms:
            for atom in monomial:
                yield atom
                for argument in atom.args:
                    yield from all_atoms(argument)


def names(value: object) -> frozenset[str]:
    """The symbols that must be given values to compute this."""
    return _names(value) if type(value) is Sym else frozenset()


@lru_cache(maxsize=4096)
def _names(value: Sym) -> frozenset[str]:
    found: set[str] = set()
    for monomial in value.terms:
        for atom in monomial:
            if atom.op in OPERATORS:
                found.update(*map(names, atom.args))
            else:
                found.add(atom.text)
    return frozenset(found)


@lru_cache(maxsize=4096)
def slope(value: Dim, name: str) -> Dim | None:
    """How much `value` grows with that symbol; None unless it does so linearly."""
    total: Dim = 0
    if isinstance(value, Sym) and name in names(value):
        for monomial, factor in value.terms.items():
            rest = tuple(atom for atom in monomial if atom.text != name)
            if len(rest) < len(monomial) - 1 or any(name in names(arg) for atom in rest for arg in atom.args):
                return None
            if len(rest) < len(monomial):
                total = add(total, term(rest, factor))
    return total


def upper_limits(test: Dim) -> Iterator[tuple[Dim, Dim]]:
    """The pairs for which a mask requires `first < second`."""
    if not isinstance(test, Sym) or (atom := test.atom) is None:
        return
    if atom.op == "&":
        for part in atom.args:
            yield from upper_limits(part)
    elif atom.op == "<":
        yield atom.args[0], atom.args[1]
    elif atom.op == "not" and (inner := atom.args[0].atom) and inner.op == "<":
        yield inner.args[1], add(inner.args[0], 1)


def sign(value: Dim) -> int | None:
    """Given that no symbol is negative."""
    factors = value.terms.values() if isinstance(value, Sym) else (value,)
    return 0 if value == 0 else 1 if min(factors) > 0 else -1 if max(factors) < 0 else None
