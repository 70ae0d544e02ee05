"""What the evaluator sees at a launch, frozen into plain data that is still in the host's own symbols."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterator
from enum import Enum
from itertools import combinations
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from tile_analyzer.host import containers, factories, tensors
from tile_analyzer.host.combinations import MAX_PER_SITE, Combination, explore, is_murky, most_varied
from tile_analyzer.host.knowledge import names_in, subject_of
from tile_analyzer.host.values import (
    CONTIGUOUS,
    MURKY,
    NUMBERS,
    Choice,
    Closure,
    Extent,
    Items,
    Object,
    Open,
    Storage,
    Table,
    Tensor,
    Term,
    alternatives,
    same,
)
from tile_analyzer.scopes.objects import Kernel
from tile_compiler.dtypes import DType
from tile_compiler.hints import DEFAULT_HINTS
from tile_compiler.locations import Location
from tile_compiler.signatures import Annotation
from tile_compiler.symbols import Kind, Sym, is_power_of_two, kind_of, symbol
from tile_compiler.values import UNKNOWN, Foreign, Function, Instance

if TYPE_CHECKING:
    from tile_analyzer.host.evaluator import Evaluator

_AS_IS = (*NUMBERS, str, type(None), DType, Enum)


class Array(NamedTuple):
    dtype: DType | Sym | None
    shape: tuple[Any, ...] | Extent | None
    strides: Any  # `CONTIGUOUS`, a tuple, or None.
    device: str | None
    storage: int | None  # Numbers the memory within this launch.
    part: int  # 0 for all of that memory; otherwise it numbers the view.
    allocation: Location | None  # Set if it is still uninitialised.


class Untyped(NamedTuple):
    """A value from out of sight, in both of its readings."""

    number: Sym
    array: Array | None  # None: it is known to be a number.


class Sighting:
    """One combination at one launch. It equals no other."""

    def __init__(self, run: Evaluator, location: Location, kernel: Any, grid: Any, arguments: Any) -> None:
        self.location = location
        self.kernel = kernel  # A `Kernel`, a `Function` that is none, or `UNKNOWN`.
        self.grid = grid
        self.arguments = arguments
        self.conditions = list(run.knowledge.path)
        self.equal = dict(run.knowledge.equal)
        self.names = dict(run.names)
        self.counters = run.counters
        self.certain = False
        self.inevitable = False  # No decision went into which kernel gets how many arguments.
        self.doubts_caller = False  # It is uncertain, and might not be if its function were taken alone.
        self.tuning = False  # It has a candidate of a search.
        self.searching = False  # It is the search itself.

    def fits(self) -> bool:
        """Whether it gives a known kernel one argument for each parameter."""
        known = isinstance(self.kernel, Kernel) and type(self.arguments) is tuple
        return known and len(self.arguments) == len(self.kernel.parameters)

    def constants(self) -> dict[str, Any]:
        pairs = zip(self.kernel.parameters, self.arguments, strict=True) if self.fits() else ()
        annotations = getattr(self.kernel, "annotations", {})
        return {name: value for name, value in pairs if name in annotations and annotations[name].constant}

    def memory(self) -> Hashable:
        """Which arguments overlap or are uninitialised, and whether a loop is counted."""
        arrays = [each.array if type(each) is Untyped else each for each in self.arguments]
        places = [getattr(each, "storage", None) or -at for at, each in enumerate(arrays)]
        blank = [getattr(each, "allocation", None) is not None for each in arrays]
        return *map(places.index, places), *blank, bool(self.counters)


def launch(
    run: Evaluator, node: ast.AST, stream: Any, grid: Any, kernel: Any, args: Any, /, **_: Any
) -> None:
    run.launch_count += 1
    run.launched_at = run.steps
    seen: list[tuple[Any, ...]] = []

    def visit(combination: Combination) -> bool:
        run.step(4)
        freezer = _Freezer(run, combination)
        traits = freezer.decide(kernel, args)
        if any(same(traits, each) for each in seen):
            return False
        certain = freezer.is_certain()
        if not certain and any(same(traits[:2], each[:2]) for each in seen):
            return False
        seen.append(traits)
        run.sightings.append(freezer.sighting(run.at(node), grid, certain))
        return True

    explore(run.knowledge, kernel, visit)
    for leaf in alternatives(args):
        for each in [value for _, value in leaf.entries] if type(leaf) is Items else [leaf]:
            run.touch(each)


def search(
    run: Evaluator,
    node: ast.AST,
    search_space: Any,
    stream: Any,
    grid_fn: Any,
    kernel: Any,
    args_fn: Any,
    hints_fn: Any = None,
    **options: Any,
) -> Object:
    candidates = [(each, _settings(each[1])) for each in containers.entries(run, search_space) or []]
    candidates.sort(key=lambda pair: -prod([each for each in pair[1].values() if _is_extent(each)]))
    chosen = most_varied(candidates, lambda pair: _traits(pair[1]), MAX_PER_SITE)
    config = run.pick([entry for entry, _ in chosen], tuning=True)
    if (type(kernel) is Closure and not kernel.kernel) or isinstance(kernel, Function):
        kernel = run.call(kernel, (config,), {}, node)
    grid, args = (run.call(each, (config,), {}, node) for each in (grid_fn, args_fn))
    before = len(run.sightings)
    launch(run, node, stream, grid, kernel, args)
    for each in run.sightings[before:]:
        each.searching = True
    if type(config) is Choice:
        config.selector.searched = kernel
    best = Object(None, {"config": config}, run.birth(), exact=False)
    return Object(None, {"best": best}, run.birth(), exact=False)


def _settings(config: Any) -> dict[Any, Any]:
    """The parts of a configuration that may change the kernel's code."""
    parts = config.fields if type(config) is Object else config.entries if type(config) is Table else None
    if parts is None:
        parts = dict(enumerate(config if type(config) is tuple else [config]))
    return {name: part for name, part in parts.items() if name not in DEFAULT_HINTS}


def _is_extent(value: Any) -> bool:
    return type(value) is int and value > 1 and value.bit_count() == 1


def _traits(settings: dict[Any, Any]) -> Iterator[Hashable]:
    """What can make one candidate fail where another compiles."""
    extents = [(name, value) for name, value in settings.items() if _is_extent(value)]
    for (name, value), (other_name, other) in combinations(extents, 2):
        if value != other:
            yield name, other_name
    for name, value in settings.items():
        if type(value) is int:
            if not _is_extent(value):
                yield name, min(value, 2) if value <= 10 else value  # A small one is a latency or a count.
        elif isinstance(value, _AS_IS):
            yield name, type(value), value
        elif type(value) is tuple:
            yield from ((name, each) for each in _traits(dict(enumerate(value))))


class _Freezer:
    def __init__(self, run: Evaluator, combination: Combination) -> None:
        self.run = run
        self.knowledge = run.knowledge
        self.combination = combination
        self.kernel: Any = UNKNOWN
        self.arguments: Any = UNKNOWN
        self.placeholder = False  # A decision led to a value that may only stand for "not set".
        self.inevitable = False
        self.numbers: dict[Any, int] = {}  # Of storages, views, and values that stayed undecided.

    def decide(self, kernel: Any, arguments: Any) -> tuple[Any, ...]:
        """Makes the decisions that the kernel's code depends on. The result tells combinations apart."""
        combination = self.combination
        kernel = combination.force(kernel)
        if type(kernel) is Closure:
            kernel = factories.export(self.run, combination, kernel)
        self.kernel = kernel if isinstance(kernel, Kernel | Function) else UNKNOWN
        self.arguments = arguments = self.sequence(combination.force(arguments))
        self.inevitable = not combination.tests and all(pick.exact for pick in combination.picks)
        traits = [self.kernel, len(arguments) if type(arguments) is tuple else None]
        if isinstance(kernel, Kernel) and type(arguments) is tuple:
            values = []
            for name, argument in zip(kernel.parameters, arguments, strict=False):
                annotation = kernel.annotations.get(name, Annotation())
                if annotation.constant is not False or annotation.items is not None:
                    values.append(self.value(argument, split=True))
                    self.placeholder |= _is_placeholder(values[-1], argument)
            dtypes = [each.dtype for each in self.tensors(arguments)]
            traits += [*values, *self.split_memberships([*values, *dtypes])]
        combination.check()
        return tuple([self.knowledge.simplify(each) for each in traits if type(each) is not Untyped])

    def tensors(self, arguments: tuple[Any, ...]) -> list[Tensor]:
        forced = [self.combination.force(each, split=False) for each in arguments]
        found = [each.tensor if type(each) is Open else each for each in forced]
        return [each for each in found if type(each) is Tensor]

    def split_memberships(self, values: list[Any]) -> list[Sym]:
        """After `assert size in (64, 128)`, each of those is a combination. One such assert is followed."""
        knowledge = self.knowledge
        for condition in knowledge.path:
            if type(condition.test) is Sym and (tests := _equalities(condition.test, condition.holds))[1:]:
                subject = knowledge.simplify(subject_of(tests[0]))
                used = (knowledge.simplify(getattr(each, "number", each)) for each in values)
                if type(subject) is Sym and any(subject.text in names_in(each) for each in used):
                    test = tests[self.combination.decide(len(tests))]
                    self.combination.tests.append(test)
                    self.combination.assume(test)
                    return [subject]
        return []

    def sequence(self, value: Any) -> Any:
        """Decides which entries are there."""
        if type(value) is not Items:
            return value
        if not value.exact:
            return UNKNOWN
        return (
            value.kind(each for guard, each in value.entries if self.combination.holds(guard))
            if value.kind is not set
            else UNKNOWN
        )

    def is_direct(self) -> bool:
        run = self.run
        return run.frame.location.caller is None and not run.unrolled and not run.assuming_defaults

    def is_certain(self) -> bool:
        run, combination = self.run, self.combination
        if run.tolerant or (self.placeholder and combination.tests):
            return False
        if run.assuming_defaults and (combination.tests or combination.way):
            return False
        return combination.is_certain(direct=self.is_direct())

    def sighting(self, location: Location, grid: Any, certain: bool) -> Sighting:
        run, combination = self.run, self.combination
        grid = self.value(grid)
        if type(grid) is tuple:
            grid = tuple([self.knowledge.simplify(extent) for extent in grid])
        sighting = Sighting(run, location, self.kernel, grid, self.value(self.arguments))
        sighting.certain = certain
        sighting.inevitable = self.inevitable and not run.tolerant and self.is_direct()
        sighting.tuning = any(pick.tuning for pick in combination.picks)
        if not certain and location.caller is not None:
            before = (each for each in combination.way if each.clock <= run.called_at)
            sighting.doubts_caller = bool(run.tolerant) or any(is_murky(each.test) for each in before)
        return sighting

    def number(self, key: Any) -> int:
        return self.numbers.setdefault(key, len(self.numbers) + 1)

    def value(self, value: Any, *, split: bool = False) -> Any:
        value = self.combination.force(value, split)
        kind = type(value)
        if kind is Sym:
            holds = self.knowledge.decide(value) if value.kind is Kind.BOOL else None
            return value if holds is None else holds
        if isinstance(value, _AS_IS):
            return value
        if kind is Tensor:
            return self.array(value)
        if kind is Open:
            return self.open(value)
        if (
            kind is Items
            and (items := containers.exactly(self.run, value)) is not None
            and value.kind is not set
        ):
            value = value.kind(items)
        if type(value) in (tuple, list):
            return type(value)([self.value(each, split=split) for each in value])
        if kind is Object and value.cls is not None and value.cls.dataclass and not value.cls.dataclass.flaw:
            return Instance(
                value.cls, {name: self.value(each, split=split) for name, each in value.fields.items()}
            )
        if kind is Table:
            return Foreign("dict")
        return self.blend(value) if kind in (Choice, Term) else UNKNOWN

    def open(self, value: Open) -> Any:
        known = self.knowledge.simplify(value.sym)
        if type(known) is not Sym and type(known) not in NUMBERS:
            return known
        if tensors.is_array(self.run, value):
            return self.array(tensors.tensor_of(self.run, value, proved=False))
        if value.scalar:
            return Untyped(value.sym, None)
        return Untyped(value.sym, self.array(tensors.tensor_of(self.run, value, proved=False)))

    def size(self, value: Any) -> Any:
        value = self.value(value)
        value = value.number if type(value) is Untyped else value
        return value if kind_of(value) is Kind.INT else None

    def array(self, tensor: Tensor) -> Array:
        force = self.combination.force
        dtype, device = force(tensor.dtype, split=False), force(tensor.device, split=False)
        shape, strides = tensor.shape, tensor.strides
        return Array(
            symbol(f"dtype{MURKY}u{self.number(dtype)}", Kind.ANY) if type(dtype) is Choice else dtype,
            shape if type(shape) is Extent else tuple([self.size(size) for size in shape]),
            strides
            if strides is None or strides is CONTIGUOUS
            else tuple([self.size(each) for each in strides]),
            getattr(device, "kind", None),
            self.number(tensor.storage),
            0 if tensor.whole else self.number(tensor),
            self.allocation(tensor.storage.origin()),
        )

    def allocation(self, storage: Storage) -> Location | None:
        run, decide = self.run, self.knowledge.decide
        if storage.birth is None:
            return None
        if len(run.loops) > storage.birth.loops:  # Unless this is surely the first turn, a later one may do.
            start = run.loops[storage.birth.loops]
            if any(each.clock > start for each in self.combination.way):
                return None
        elsewhere = (any(decide(each.test) is (not each.holds) for each in write) for write in storage.writes)
        return storage.allocation if all(elsewhere) else None

    def blend(self, value: Choice | Term) -> Any:
        """What all the alternatives of a value have in common."""
        if type(value) is Choice:
            options = [self.value(option) for option in value.options]
            first = options[0]
            if all(type(each) is Array for each in options):
                return _blend_arrays(options)
            if all(same(first, each) for each in options):
                return first
            kinds = {kind_of(each) for each in options}
            kind = kinds.pop() if len(kinds) == 1 else Kind.ANY
            if kind is Kind.ANY and not all(
                kind_of(each) < Kind.ANY or type(each) is Untyped for each in options
            ):
                return UNKNOWN
            if kind is not Kind.ANY:
                power_of_two = kind is Kind.INT and all(map(is_power_of_two, options))
                return symbol(f"value{MURKY}u{self.number(value)}", kind, power_of_two=power_of_two)
        return Untyped(
            symbol(f"value{MURKY}u{self.number(value)}"), Array(None, None, None, None, None, 0, None)
        )


def _is_placeholder(value: Any, argument: Any) -> bool:
    """As in `tile = 0`, before an `if` and an `elif` that the author knows to cover every case."""
    if type(argument) not in (Choice, Term) or not (value is None or (type(value) is int and value <= 0)):
        return False
    return value is None or not all(type(each) is int and each in (0, 1) for each in alternatives(argument))


def _blend_arrays(arrays: list[Array]) -> Array:
    def common(values: Any) -> Any:
        first, *others = values
        return first if all(same(first, each) for each in others) else None

    shapes = [each.shape for each in arrays]
    shape = common(shapes)
    if shape is None and all(type(each) is tuple and len(each) == len(shapes[0]) for each in shapes):  # type: ignore[arg-type]
        shape = tuple(map(common, zip(*shapes, strict=True)))
    dtype, device = common(each.dtype for each in arrays), common(each.device for each in arrays)
    return Array(dtype, shape, None, device, None, 0, None)


def _equalities(test: Sym, holds: bool) -> list[Sym]:
    """The tests of which one must hold, if each of them compares the same symbol with a constant."""
    atom = test.atom
    if atom is None or atom.op not in ("not", "==" if holds else "&", "|" if holds else "&"):
        return []
    if atom.op == "==":
        return [test] if subject_of(test) is not test else []
    parts = [_equalities(part, holds != (atom.op == "not")) for part in atom.args]
    tests = [each for part in parts for each in part]
    return tests if all(parts) and len(set(map(subject_of, tests))) == 1 else []
