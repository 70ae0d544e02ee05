"""What holds at one point of the host code: the conditions on the way there, and what follows from them."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, NamedTuple

from tile_analyzer.host.arithmetic import conjoin, negate
from tile_analyzer.host.values import Choice, Pick, Term, negation
from tile_compiler.symbols import Kind, Sym, substitute

_ABSENT = object()
_MAX_SUBSTITUTIONS = 8


class Condition(NamedTuple):
    test: Any
    holds: bool
    required: bool  # The program raises otherwise. If not, this is only one of the ways on.
    clock: int

    def as_test(self) -> Any:
        return self.test if self.holds else negate(self.test)


class Knowledge:
    def __init__(self) -> None:
        self.path: list[Condition] = []
        self.clock = 0
        self.decided: dict[Any, Any] = {}  # By test, whether it holds; by pick, the option taken.
        self.equal: dict[str, Any] = {}  # By the name of a symbol.
        self.bounds: dict[str, tuple[float, float]] = {}
        self._worked_out: dict[Sym, bool | None] = {}  # Since the last change.
        self._trail: list[tuple[dict[Any, Any], Any, Any]] = []

    def mark(self) -> tuple[int, int]:
        return len(self.path), len(self._trail)

    def undo(self, mark: tuple[int, int]) -> None:
        """Forgets the conditions assumed since the mark."""
        del self.path[mark[0] :]
        for _ in range(len(self._trail) - mark[1]):
            self._worked_out.clear()
            table, key, old = self._trail.pop()
            if old is _ABSENT:
                del table[key]
            else:
                table[key] = old

    def since(self, clock: int) -> Any:
        """The test of having come this way, from that time on."""
        if not self.path or self.path[-1].clock <= clock:
            return True
        return conjoin([each.as_test() for each in self.path if each.clock > clock and not each.required])

    def settle(self, value: Any) -> Any:
        """Makes the choices that are decided."""
        while type(value) is Choice:
            if type(value.selector) is Pick:
                index = self.decided.get(value.selector)
            else:
                holds = self.decide(value.selector)
                index = None if holds is None else 1 - holds
            if index is None:
                break
            value = value.options[index]
        return value

    def simplify(self, value: Any) -> Any:
        """Replaces the symbols that are known to equal something else."""
        equal = self.equal
        for _ in range(_MAX_SUBSTITUTIONS if equal else 0):
            if type(value) is not Sym or equal.keys().isdisjoint(value.mentions):
                break
            try:
                before, value = value, substitute(value, equal)
            except TypeError:
                break
            if before == value:
                break
        return value

    def decide(self, test: Any) -> bool | None:
        if type(test) is bool:
            return test
        if type(test) is not Sym:
            holds: bool | None = self.decided.get(test)
            if holds is not None or type(test) is Term:
                return holds
            settled = self.settle(test)
            return None if settled is test else self.decide(settled)
        known: bool | None = self.decided.get(test.text)
        if known is not None:
            return known
        if test not in self._worked_out:
            self._worked_out[test] = self._work_out(test)
        return self._worked_out[test]

    def _work_out(self, test: Sym) -> bool | None:
        atom = test.atom
        if atom is None:
            return None
        if atom.op == "not":
            holds = self.decide(negation(test))
            return None if holds is None else not holds
        if atom.op == "&" or atom.op == "|":
            decisive, first = atom.op == "|", self.decide(atom.args[0])
            second = first if first is decisive else self.decide(atom.args[1])
            return second if second is decisive or second is first else None
        simplified = self.simplify(test)
        if simplified is not test and simplified != test:
            return self.decide(simplified if type(simplified) is Sym else bool(simplified))
        if interval := _interval(test):
            subject, low, high = interval
            least, most = self._bounds_of(subject)
            return True if low <= least and most <= high else False if most < low or high < least else None
        return None

    def _bounds_of(self, subject: Sym) -> tuple[float, float]:
        is_size = subject.atom is not None and subject.atom.op == "name" and ".shape[" in subject.text
        return self.bounds.get(subject.text, (0 if is_size else -math.inf, math.inf))

    def assume(self, test: Any, holds: bool = True, *, required: bool = False) -> bool:
        """Adds a condition to the path. False if that contradicts what is known."""
        decided = self.decide(test)
        if decided is not None:
            return decided is holds
        test = self.settle(test)
        parts = self._implied(test, holds)
        if parts:
            return all(self.assume(part, value, required=required) for part, value in parts)
        self.clock += 1
        self.path.append(Condition(test, holds, required, self.clock))
        if type(test) is not Sym:
            self._set(self.decided, test, holds)
            return True
        self._set(self.decided, test.text, holds)
        if not is_compound(test) and type(simplified := self.simplify(test)) is Sym:
            if simplified is not test:
                self._set(self.decided, simplified.text, holds)
            self._learn(simplified, holds)
        return True

    def revisit(self, condition: Condition) -> bool:
        """Draws what follows from a condition now that more is known. False if it cannot hold."""
        test, holds = condition.test, condition.holds
        if self._work_out(test) is (not holds):
            return False
        return all(self.assume(part, value, required=True) for part, value in self._implied(test, holds))

    def _implied(self, test: Any, holds: bool) -> list[tuple[Any, bool]]:
        """Simpler conditions that say the same, if there are any."""
        if type(test) is Choice:
            options = [index for index, each in enumerate(test.options) if each is not (not holds)]
            if len(options) == 1 and type(test.selector) is not Pick:
                return [(test.selector, options[0] == 0), (test.options[options[0]], holds)]
            if len(options) == 1:
                self.take(test.selector, options[0])
        elif type(test) is Sym and (atom := test.atom) is not None:
            if atom.op == "not":
                return [(negation(test), not holds)]
            if atom.op == ("&" if holds else "|"):
                return [(part, holds) for part in atom.args]
            if atom.op in ("&", "|"):
                left = [(part, holds) for part in atom.args if self.decide(part) is not (not holds)]
                return left if len(left) == 1 else []
        return []

    def take(self, pick: Pick, index: int) -> None:
        self._set(self.decided, pick, index)

    def _learn(self, test: Sym, holds: bool) -> None:
        atom = test.atom
        if atom is None:
            return
        if holds and atom.op in ("==", "is"):
            # The second comes first, so that `K == KB` keeps the name that sorts first.
            for side, other in (atom.args[::-1], atom.args):
                if _is_variable(side) and type(other) is not float and side.text not in names_in(other):
                    self._set(self.equal, side.text, other)
                    break
        if (interval := _interval(test)) is None:
            return
        subject, low, high = interval
        if not holds:
            if low == high:
                return
            low, high = (high + 1, math.inf) if low == -math.inf else (-math.inf, low - 1)
        least, most = self._bounds_of(subject)
        self._set(self.bounds, subject.text, (max(least, low), min(most, high)))

    def _set(self, table: dict[Any, Any], key: Any, value: Any) -> None:
        self._worked_out.clear()
        self._trail.append((table, key, table.get(key, _ABSENT)))
        table[key] = value


def names_in(value: Any) -> frozenset[str]:
    """The named symbols in a value of host code, where a text has one meaning."""
    return _names(value) if type(value) is Sym else frozenset()


@lru_cache(maxsize=2048)
def _names(value: Sym) -> frozenset[str]:
    parts = [atom for monomial in value.terms for atom in monomial]
    own = frozenset([atom.text for atom in parts if atom.op == "name"])
    return own.union(*[names_in(arg) for atom in parts for arg in atom.args])


def is_compound(test: Sym) -> bool:
    return test.atom is not None and test.atom.op in ("&", "|", "not")


def _is_variable(value: Any) -> bool:
    """Whether it may be replaced by what it equals. A float may equal an int and yet has another dtype."""
    if type(value) is not Sym or value.atom is None:
        return False
    return value.atom.op == "name" and value.kind in (Kind.INT, Kind.ANY)


@lru_cache(maxsize=2048)
def _interval(test: Sym) -> tuple[Sym, float, float] | None:
    """A comparison of an integer with a known one, as the closed interval in which it holds."""
    atom = test.atom
    if atom is None or atom.op not in ("<", "=="):
        return None
    left, right = atom.args
    if type(right) is int and left.kind is Kind.INT:
        return (left, right, right) if atom.op == "==" else (left, -math.inf, right - 1)
    if type(left) is int and right.kind is Kind.INT:
        return right, left + 1, math.inf
    return None


def subject_of(test: Sym) -> Sym:
    """What a test compares with a constant, or else the test itself."""
    atom = test.atom
    if atom is not None and atom.op == "not":
        return subject_of(atom.args[0])
    if atom is not None and atom.op in ("<", "==", "is", "bool"):
        symbolic = [arg for arg in atom.args if type(arg) is Sym]
        if len(symbolic) == 1:
            return symbolic[0]
    return test


def equalities(test: Sym, holds: bool) -> list[Sym]:
    """The tests of which one must hold, if each of them compares the same symbol with a constant."""
    atom = test.atom
    if atom is None or atom.op not in ("not", "==" if holds else "&", "|" if holds else "&"):
        return []
    if atom.op == "==":
        return [test] if subject_of(test) is not test else []
    parts = [equalities(part, holds != (atom.op == "not")) for part in atom.args]
    tests = [each for part in parts for each in part]
    return tests if all(parts) and len(set(map(subject_of, tests))) == 1 else []
