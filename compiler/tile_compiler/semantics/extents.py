"""Comparing and combining tile shapes whose extents may be symbolic. Only a certain mismatch is a failure."""

from __future__ import annotations

from itertools import zip_longest

from tile_compiler.compilation import Equality
from tile_compiler.semantics.builder import Builder
from tile_compiler.semantics.rejection import Rejection
from tile_compiler.symbols import Dim, Sym, apply, divide_exactly, is_power_of_two, known_factor
from tile_compiler.types import Shape


def show(shape: tuple[object, ...] | None) -> str:
    if shape is None:
        return "(...)"
    return f"({', '.join(map(str, shape))}{',' if len(shape) == 1 else ''})"


def same(b: Builder, left: Dim, right: Dim) -> bool | None:
    """Whether two positive extents are equal."""
    if left == right:
        return True
    if isinstance(left, int) and isinstance(right, int):
        return False
    test = apply("==", left, right)
    known = b.facts.truth(test) if isinstance(test, Sym) else bool(test)
    if known is not None:
        return known
    for one, other in ((left, right), (right, left)):
        if isinstance(one, Sym):
            if isinstance(other, int) and other % known_factor(one):
                return False
            if isinstance(divide_exactly(one, other), int):
                return False  # A multiple other than 1.
    return None


def unify(b: Builder, left: Dim, right: Dim) -> Dim | None:
    """The extent that both must be, or None if they differ."""
    known = same(b, left, right)
    if known is None:
        _note(b, left, right, broadcast=False)
        b.facts.learn(apply("==", left, right))
    return None if known is False else right if isinstance(right, int) else left


def unify_shapes(b: Builder, left: Shape, right: Shape) -> Shape | None:
    if left == right:
        return left
    if same_shape(b, left, right) is False:
        return None
    dims = [unify(b, one, other) for one, other in zip(left, right, strict=True)]
    return None if None in dims else tuple(dim for dim in dims if dim is not None)


def same_shape(b: Builder, left: Shape | None, right: Shape | None) -> bool | None:
    if left is None or right is None:
        return None
    if len(left) != len(right):
        return False
    answers = {same(b, one, other) for one, other in zip(left, right, strict=True)}
    return False if False in answers else None if None in answers else True


def _note(b: Builder, left: Dim, right: Dim, *, broadcast: bool) -> None:
    b.result.equalities.append(Equality(left, right, b.location, broadcast, b.facts.assumptions()))


def _broadcast_extent(b: Builder, left: Dim, right: Dim) -> Dim | None:
    equal, left_is_one, right_is_one = same(b, left, right), same(b, left, 1), same(b, right, 1)
    if equal or right_is_one:
        return left
    if left_is_one:
        return right
    if left_is_one is False and right_is_one is False:
        return unify(b, left, right)
    for part, whole in ((left, right), (right, left)):
        if isinstance(whole, Sym) and whole.atom and whole.atom.op == "max" and part in whole.atom.args:
            return whole  # The two have met before.
    _note(b, left, right, broadcast=True)
    if left_is_one is False or right_is_one is False:
        return left if left_is_one is False else right
    widest: Dim = apply("max", *sorted((left, right), key=str))
    return widest


def broadcast_shapes(b: Builder, left: Shape | None, right: Shape | None, *subjects: object) -> Shape | None:
    if left == right or right == ():
        return left
    if left == ():
        return right
    if left is None or right is None:
        return None
    dims = []
    for one, other in zip_longest(reversed(left), reversed(right), fillvalue=1):
        dim = one if other == 1 or one == other else other if one == 1 else _broadcast_extent(b, one, other)
        if dim is None:
            message = f"shapes {show(left)} and {show(right)} do not broadcast: {one} meets {other}"
            raise Rejection("shape-mismatch", message, *subjects)
        dims.append(dim)
    return tuple(reversed(dims))


def stretches_to(b: Builder, source: Shape | None, target: Shape | None) -> bool:
    """Whether `source` may broadcast to exactly `target`."""
    if not source or target is None or source == target:
        return True
    if len(source) > len(target):
        return False
    for one, other in zip(reversed(source), reversed(target), strict=False):
        if one == 1 or one == other:
            continue
        is_one, equal = same(b, one, 1), same(b, one, other)
        if is_one is False and unify(b, one, other) is None:
            return False
        if is_one is None and not equal:
            _note(b, one, other, broadcast=True)
    return True


def check_extent(b: Builder, extent: Dim, shape: Shape) -> None:
    if isinstance(extent, Sym) and extent in b.facts.extents:
        return
    if is_power_of_two(b.facts.simplified(extent)) is False or _never_power_of_two(b, extent):
        help = None
        if isinstance(extent, int) and extent > 0:
            help = f"round it up to {1 << extent.bit_length()}, and mask or pad the rest"
        message = f"tile extents must be positive powers of two, but {show(shape)} has {extent}"
        raise Rejection("tile-size", message, help=help, cause=extent)
    if isinstance(extent, Sym):
        b.facts.extents.add(extent)


def _never_power_of_two(b: Builder, extent: Dim) -> bool:
    """Decides `T + c`, where T is known to be a power of two."""
    if isinstance(extent, int) or not (offset := extent.terms.get(())):
        return False
    base = apply("-", extent, offset)
    if base not in b.facts.extents and not is_power_of_two(base):
        return False
    solutions = [1 << bits for bits in range(64) if is_power_of_two((1 << bits) + offset)]
    if solutions and same(b, base, solutions[0]) is None:
        _note(b, base, solutions[0], broadcast=False)
    return not solutions
