"""The functions of Python and of libraries that host code uses on the way to a launch."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable
from enum import Enum, EnumType
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

from tile_analyzer.host import arrays, containers, launching, objects, operators, tensors
from tile_analyzer.host.arithmetic import compute, conjoin, negate, number
from tile_analyzer.host.values import (
    CAPABILITY,
    NUMBERS,
    Choice,
    Closure,
    Counted,
    Device,
    Extent,
    Items,
    Method,
    Object,
    Open,
    Partial,
    Table,
    Tensor,
    may_compute,
    over,
)
from tile_analyzer.scopes import HOOKS
from tile_compiler import pyeval
from tile_compiler.dtypes import DType
from tile_compiler.symbols import Kind, Sym, kind_of, symbol
from tile_compiler.values import MISSING, Builtin, Function

if TYPE_CHECKING:
    from tile_analyzer.host.evaluator import Evaluator

_CAPABILITY = symbol(f"{CAPABILITY}.major"), symbol(f"{CAPABILITY}.minor")
_STATIC = (*NUMBERS, str, type(None), DType, Enum, EnumType)
_MAX_REPEAT = 8
_ITERATORS = {"enumerate", "iter", "map", "reversed", "zip", "itertools.chain", "itertools.product"}
_TYPES = {"int": (int, bool), "float": (float,), "bool": (bool,), "str": (str,), "tuple": (tuple, Extent)}


class _Unfit(Exception):
    """The arguments are of a form that we do not model."""


def call(run: Evaluator, name: str, args: tuple[Any, ...], named: dict[str, Any], node: ast.AST) -> Any:
    """`MISSING` if nothing is known of the result, nor of what happens to the arguments."""
    if name in _CALLERS:
        function = partial(_CALLERS[name], run, node)
    elif name in _FUNCTIONS:
        function = partial(_FUNCTIONS[name], run)
    elif name.startswith(("torch.", "numpy.", "cupy.")):
        return arrays.call(run, name, args, named, node)
    else:
        return call_static(run, Builtin(name), args, named)
    try:
        result = function(*args, **named)
        return containers.as_iterator(result) if name in _ITERATORS else result
    except _Unfit:
        return call_static(run, Builtin(name), args, named)
    except TypeError as error:
        if error.__traceback__ is not None and error.__traceback__.tb_next is None:  # The call itself failed.
            return MISSING
        raise


def knows(name: str) -> bool:
    return name in _FUNCTIONS


def _is_static(value: Any) -> bool:
    return all(map(_is_static, value)) if type(value) is tuple else isinstance(value, _STATIC)


def call_static(run: Evaluator, callee: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """Leaves a call on known values to the evaluator of compile-time Python."""
    if not _is_static((*args, *named.values())):
        return MISSING
    if type(callee) is Method:
        callee, args = callee.function, (callee.receiver, *args)
    try:
        result = pyeval.call(callee, args, named, HOOKS)
    except pyeval.Raised:
        return MISSING
    items = pyeval.iterate(result) if type(result) is pyeval.objects.Stream else None
    return objects.adopt(run, result if items is None else list(items))


def static_attribute(run: Evaluator, owner: Any, name: str) -> Any:
    try:
        return objects.adopt(
            run, pyeval.attribute(owner, name, HOOKS) if _is_static(owner) else MISSING, name
        )
    except pyeval.Raised:
        return run.unknown(name)


def _numeric(op: str, run: Evaluator, *args: Any) -> Any:
    if all(map(may_compute, args)):
        return compute(op, *args)
    if len(args) == 1 and type(args[0]) is Choice:
        return over(args[0], lambda leaf: compute(op, leaf) if may_compute(leaf) else run.unknown())
    if op in ("int", "float") and not _is_static(args):
        return run.unknown_symbol(op, Kind.INT if op == "int" else Kind.FLOAT)
    raise _Unfit


def _numpy_ceiling(run: Evaluator, value: Any) -> Any:
    if kind_of(value) is not Kind.FLOAT:
        raise _Unfit
    return compute("float", compute("ceil", value))


def _items(run: Evaluator, value: Any) -> list[Any]:
    items = containers.exactly(run, value)
    if items is None:
        raise _Unfit
    return items


def _extreme(op: str, run: Evaluator, *args: Any, key: Any = None, default: Any = None) -> Any:
    items = list(args) if len(args) != 1 else containers.exactly(run, args[0])
    if items and key is None and all(map(may_compute, items)):
        return reduce(partial(compute, op), items)
    found = containers.entries(run, args[0] if len(args) == 1 else args)
    return run.pick(found, exact=False) if found else run.unknown()


def _sorted(run: Evaluator, values: Any, *, key: Any = None, reverse: Any = False) -> Any:
    found = containers.entries(run, values)
    if found is None or key is not None or type(reverse) is not bool:
        raise _Unfit
    if not all(type(each) in NUMBERS for _, each in found):
        raise _Unfit
    return Items(sorted(found, key=lambda entry: entry[1], reverse=reverse), run.birth())


def _reversed(run: Evaluator, values: Any) -> Any:
    items = containers.convert(run, values, list)
    items.entries.reverse()
    return items


def _fold(op: str, empty: int, run: Evaluator, values: Any, start: Any = None) -> Any:
    if op == "*" and type(values) is Extent and start is None:
        return tensors.count(run, values)
    return reduce(partial(operators.binary, run, op), _items(run, values), empty if start is None else start)


def _quantify(every: bool, run: Evaluator, values: Any) -> Any:
    found = containers.entries(run, values)
    if found is None:
        return run.unknown_symbol("test", Kind.BOOL)
    witnesses = [
        conjoin([guard, negate(run.truth(each)) if every else run.truth(each)]) for guard, each in found
    ]
    return containers.first(run, [(test, not every) for test in witnesses], every)


def _enumerate(run: Evaluator, values: Any, start: Any = 0) -> Any:
    items = containers.exactly(run, values)
    if items is None or type(start) is not int:
        return Counted(values, number(start) if may_compute(start) else 0)
    return run.new_items(enumerate(items, start))


def _product(run: Evaluator, *iterables: Any, repeat: Any = 1) -> Any:
    columns = [containers.entries(run, each) for each in iterables]
    if None in columns or type(repeat) is not int or not 0 <= repeat <= _MAX_REPEAT:
        raise _Unfit
    result = run.new_items(())
    for row in itertools.islice(itertools.product(*columns * repeat), containers.MAX_ITEMS):  # type: ignore[arg-type]
        containers.append(run, result, tuple(each for _, each in row), conjoin([guard for guard, _ in row]))
    return result


def _chain(run: Evaluator, *iterables: Any) -> Items:
    result = run.new_items(())
    for each in iterables:
        containers.extend(run, result, each)
    return result


def _next(run: Evaluator, values: Any, default: Any = MISSING) -> Any:
    found = containers.entries(run, values)
    run.escape(values)  # It has moved on.
    return containers.first(run, found, default) if found is not None else run.unknown()


def _dict(run: Evaluator, source: Any = MISSING, /, **named: Any) -> Table:
    table = Table({}, run.birth())
    for other in (source, Table(named, run.birth()))[source is MISSING :]:
        containers.update(run, table, other)
    return table


def _getattr(run: Evaluator, owner: Any, name: Any, default: Any = MISSING) -> Any:
    if type(name) is not str:
        return run.unknown()
    if type(owner) is Choice:
        return over(owner, lambda option: _getattr(run, option, name, default))
    if default is MISSING:
        return run.attribute(owner, name)
    if type(owner) not in (Object, type(None)):
        return run.unknown(name)
    return run.branch(objects.has(run, owner, name), lambda: run.attribute(owner, name), lambda: default)


def _setattr(run: Evaluator, owner: Any, name: Any, value: Any) -> Any:
    return objects.write(run, owner, name, value) if type(name) is str else MISSING


def _isinstance(run: Evaluator, value: Any, cls: Any) -> Any:
    if type(value) is Choice:
        return over(value, lambda option: _isinstance(run, option, cls))
    if type(cls) is tuple:
        return containers.first(run, [(_isinstance(run, value, each), True) for each in cls], False)
    name = cls.name if type(cls) is Builtin else ""
    if name == "torch.Tensor" and type(value) is Open:
        return tensors.array_test(value)
    if name == "torch.Tensor" and (_is_static(value) or type(value) in (Sym, tuple, Items)):
        return False
    if name in _TYPES and (_is_static(value) or type(value) in (Tensor, tuple, Extent)):
        return isinstance(value, _TYPES[name])
    if name in ("int", "float") and type(value) is Sym and value.kind in (Kind.INT, Kind.FLOAT):
        return (value.kind is Kind.INT) is (name == "int")
    return run.open_test("isinstance") if type(value) is Open else run.unknown_symbol("isinstance", Kind.BOOL)


def _replace(run: Evaluator, value: Any, /, **changes: Any) -> Any:
    def changed(one: Any) -> Any:
        plain = type(one) is Object and (
            one.cls is None or one.cls.members.lookup("__post_init__") is MISSING
        )
        return Object(one.cls, one.fields | changes, run.birth(), exact=one.exact) if plain else run.unknown()

    return over(value, changed)


def attributes_of(run: Evaluator, value: Any) -> Any:
    def table(one: Any) -> Any:
        return Table(one.fields, one.birth, exact=one.exact) if type(one) is Object else run.unknown()

    return over(value, table)


def _parameter_set(run: Evaluator, *values: Any, marks: Any = None, **options: Any) -> Any:
    """One that has marks may be meant to fail."""
    return Object(None, {"values": values if marks is None else None}, run.birth())


def _kernel(run: Evaluator, function: Any = MISSING, **hints: Any) -> Any:
    run.note_hints(Table(hints, run.birth()))

    def wrap(one: Any) -> Any:
        if isinstance(one, Function):
            return objects.adopt(run, pyeval.call(Builtin("ct.kernel"), [one], {}, HOOKS))
        return one._replace(kernel=True) if type(one) is Closure else one

    return Builtin("ct.kernel") if function is MISSING else over(function, wrap)


def _decorator(run: Evaluator, function: Any = None, /, **options: Any) -> Any:
    """One that changes no result, with or without arguments."""
    return Builtin("functools.cache") if function is None or type(function) is int else function


def _device(run: Evaluator, kind: Any = None, index: Any = None, **named: Any) -> Any:
    return tensors.device_of(named.get("type", kind))


def _properties(run: Evaluator, *args: Any, **named: Any) -> Object:
    fields = {"major": _CAPABILITY[0], "minor": _CAPABILITY[1]}
    return Object(
        None,
        fields | {"multi_processor_count": symbol("device.multi_processor_count")},
        run.birth(),
        exact=False,
    )


def _harmless(run: Evaluator, *args: Any, **named: Any) -> Any:
    followed = any(type(each) not in (Open, Device) for each in args)
    return run.unknown() if followed else Open(run.fresh_name("value"))


def _reduce(run: Evaluator, node: ast.AST, function: Any, values: Any, *start: Any) -> Any:
    items = [*start, *_items(run, values)]
    return reduce(lambda *pair: run.call(function, pair, {}, node), items) if items else MISSING


def _map(run: Evaluator, node: ast.AST, function: Any, values: Any) -> Any:
    return run.new_items([run.call(function, (each,), {}, node) for each in _items(run, values)])


def _operator(op: str, run: Evaluator, left: Any, right: Any) -> Any:
    return operators.binary(run, op, left, right)


_MATH = ("ceil", "floor", "log2", "log", "exp", "sqrt", "gcd")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(_numeric, name) for name in ("int", "float", "abs", "round")},
    **{f"math.{name}": partial(_numeric, name) for name in _MATH},
    **dict.fromkeys(["ct.cdiv", "triton.cdiv"], partial(_numeric, "cdiv")),
    "triton.next_power_of_2": partial(_numeric, "next_power_of_two"),
    **{
        kind.__name__: partial(lambda kind, run, of=(): containers.convert(run, of, kind), kind)
        for kind in (tuple, list, set)
    },
    **dict.fromkeys(["print", "id", "repr", "type", "hash", "torch.cuda.current_stream"], _harmless),
    **dict.fromkeys(["functools.cache", "functools.lru_cache", "ct.function", "torch.compile"], _decorator),
    "all": partial(_quantify, True),
    "any": partial(_quantify, False),
    "bool": lambda run, value=False: run.truth(value),
    "dict": _dict,
    "divmod": lambda run, left, right: (_operator("//", run, left, right), _operator("%", run, left, right)),
    "enumerate": _enumerate,
    "getattr": _getattr,
    "hasattr": lambda run, owner, name: objects.has(run, owner, name) if type(name) is str else MISSING,
    "isinstance": _isinstance,
    "iter": lambda run, values: containers.convert(run, values, list),
    "len": lambda run, value: over(value, partial(containers.length, run)),
    "max": partial(_extreme, "max"),
    "min": partial(_extreme, "min"),
    "next": _next,
    "pow": partial(_operator, "**"),
    "range": lambda run, *bounds: containers.make_range(*bounds) or run.unknown(),
    "reversed": _reversed,
    "setattr": _setattr,
    "sorted": _sorted,
    "str": lambda run, value: (
        str(value) if type(value) in (int, str) else _harmless(run) if type(value) is Open else run.unknown()
    ),
    "super": lambda run, *args: objects.parent(run),
    "sum": partial(_fold, "+", 0),
    "vars": attributes_of,
    "zip": lambda run, *columns, strict=False: run.new_items(
        zip(*[_items(run, each) for each in columns], strict=False)
    ),
    "copy.copy": _replace,
    "ct.kernel": _kernel,
    "dataclasses.asdict": lambda run, value: _dict(run, attributes_of(run, value)),
    "pytest.param": _parameter_set,
    "dataclasses.replace": _replace,
    "functools.partial": lambda run, function, /, *args, **named: Partial(function, args, named),
    "functools.wraps": lambda run, wrapped: Builtin("functools.cache"),
    "itertools.chain": _chain,
    "itertools.count": lambda run, start=0: Counted(None, number(start)),
    "itertools.product": _product,
    "math.prod": partial(_fold, "*", 1),
    "numpy.ceil": _numpy_ceiling,
    "operator.add": partial(_operator, "+"),
    "operator.mul": partial(_operator, "*"),
    "torch.Size": lambda run, sizes: containers.convert(run, sizes, tuple),
    "torch.cuda.current_device": lambda run: Device("cuda"),
    "torch.cuda.get_device_capability": lambda run, device=None: _CAPABILITY,
    "torch.cuda.get_device_properties": _properties,
    "torch.cuda.is_available": lambda run: True,
    "torch.device": _device,
    "torch.is_tensor": lambda run, value: _isinstance(run, value, Builtin("torch.Tensor")),
    "tqdm.tqdm": lambda run, values, **options: values,
    "types.SimpleNamespace": lambda run, **fields: Object(None, fields, run.birth()),
    "typing.cast": lambda run, kind, value: value,
}
# These take the call's node too.
_CALLERS: dict[str, Callable[..., Any]] = {
    "ct.launch": launching.call,
    "ct.tune.exhaustive_search": launching.search,
    "cuda.tile_experimental.autotune_launch": launching.tune_and_launch,
    "functools.reduce": _reduce,
    "map": _map,
}
