"""Operators and comparisons on any values."""

from __future__ import annotations

from enum import Enum
from typing import TYPE_CHECKING, Any

from tile_analyzer.host import containers, results, tensors
from tile_analyzer.host.arithmetic import compute, conjoin, negate, number
from tile_analyzer.host.identity import are_distinct
from tile_analyzer.host.values import (
    NUMBERS,
    Choice,
    Device,
    Extent,
    Items,
    Open,
    Table,
    Tensor,
    Term,
    choose,
    may_compute,
    over,
)
from tile_compiler.dtypes import DType
from tile_compiler.symbols import Kind, Sym, apply

if TYPE_CHECKING:
    from tile_analyzer.host.evaluator import Evaluator

_CONSTANTS = (*NUMBERS, str, type(None), DType, Enum)
_MAX_REPEAT = 64


def binary(run: Evaluator, op: str, left: Any, right: Any) -> Any:
    if may_compute(left) and may_compute(right) and op != "@":
        return compute(op, left, right)
    if type(left) is Choice:
        return run.each(left, lambda option: binary(run, op, option, right))
    if type(right) is Choice and type(left) is not Tensor:
        return run.each(right, lambda option: binary(run, op, left, option))
    if Tensor in (type(left), type(right)):
        return results.of_operator(run, op, left, right)
    if op == "+" and type(left) is type(right) and type(left) in (tuple, str):
        run.step(len(left) + len(right) >> 4)
        return left + right
    if type(left) in (tuple, Items):
        repeated = op == "*" and type(right) is int and right <= _MAX_REPEAT
        if op == "+" or repeated:
            parts = [left] * right if repeated else [left, right]
            return containers.concatenate(run, parts, left.kind if type(left) is Items else tuple)
    if op == "|" and type(left) is Table:
        union = Table(dict(left.entries), run.birth(), exact=left.exact)
        containers.update(run, union, right)
        return union
    return run.unknown()


def opposite(run: Evaluator, value: Any) -> Any:
    """The result of `!=`, given that of `==`."""
    if type(value) is Open:
        test = negate(run.truth(value))
        return Open(test.text, test)
    if type(value) is Term:
        return Term(lambda result: opposite(run, result), (value,))
    if type(value) is Choice:
        return over(value, lambda option: opposite(run, option))
    return value if type(value) is Tensor else negate(value)


def identical(run: Evaluator, left: Any, right: Any) -> Any:
    if type(left) is Choice:
        return over(left, lambda option: identical(run, option, right))
    if type(right) is Choice:
        return over(right, lambda option: identical(run, left, option))
    if left is right:
        return True
    if left is None:
        left, right = right, left
    if right is None:
        if type(left) is Open and left.sym.atom is not None and left.sym.atom.op == "name":
            return apply("is", left.sym, None)
        return False
    if isinstance(right, DType | Enum | bool):
        return run.truth(equal(run, left, right))
    return False if are_distinct(left, right) else run.unknown_symbol("identity", Kind.BOOL)


def equal(run: Evaluator, left: Any, right: Any) -> Any:
    if may_compute(left) and may_compute(right):
        if type(left) in NUMBERS or type(right) in NUMBERS:
            return _equal_to_number(left, right)
        return compute("==", left, right)
    if type(left) is Choice:
        return over(left, lambda option: equal(run, option, right))
    if type(right) is Choice:
        return over(right, lambda option: equal(run, left, option))
    if {type(left), type(right)} == {DType, str}:  # NumPy's dtypes equal their names, and torch's do not.
        return run.unknown_symbol("equality", Kind.BOOL)
    if isinstance(left, _CONSTANTS) and isinstance(right, _CONSTANTS):
        return bool(left == right)
    if Tensor in (type(left), type(right)):
        return results.of_operator(run, "==", left, right)
    for one, other in ((left, right), (right, left)):
        if type(one) in (Open, Sym) and isinstance(other, _CONSTANTS):
            return apply("==", number(one), other)
        if type(one) is Extent and (sizes := containers.exactly(run, other)) is not None:
            return choose(
                apply("==", one.rank, len(sizes)),
                _all_equal(run, [one.size(axis) for axis in range(len(sizes))], sizes),
                False,
            )
    if type(left) is type(right) is Extent:
        return tensors.equal_extents(left, right)
    if type(left) is type(right) and type(left) in (tuple, Items):
        lefts, rights = containers.exactly(run, left), containers.exactly(run, right)
        if lefts is not None and rights is not None:
            return len(lefts) == len(rights) and _all_equal(run, lefts, rights)
    if type(left) is type(right) is Device:
        if left.kind and right.kind and "cpu" in (left.kind, right.kind):
            return left.kind == right.kind
        return run.open_test("device")
    return run.unknown_symbol("equality", Kind.BOOL)


def _equal_to_number(left: Any, right: Any) -> Any:
    """`flag == False` says the same as `not flag`."""
    if type(left) is Open and type(right) is bool:
        test = apply("bool", left.sym)
        return test if right else negate(test)
    if type(left) is Sym and left.kind is Kind.BOOL and right in (False, True):
        return left if right else negate(left)
    return compute("==", left, right)


def _all_equal(run: Evaluator, lefts: list[Any], rights: list[Any]) -> Any:
    run.step()
    return conjoin([run.truth(equal(run, *pair)) for pair in zip(lefts, rights, strict=True)])


def order(run: Evaluator, op: str, left: Any, right: Any) -> Any:
    if type(left) is type(right) is tuple:
        result = compute(op, len(left), len(right))
        for pair in reversed(list(zip(left, right, strict=False))):
            result = choose(run.truth(equal(run, *pair)), result, run.truth(order(run, op[0], *pair)))
        return result
    return binary(run, op, left, right)
