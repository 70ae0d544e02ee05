"""What may happen to a value once code that we cannot see has it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tile_analyzer.host.values import Choice, Closure, Items, Method, Object, Partial, Table, Tensor

if TYPE_CHECKING:
    from tile_analyzer.host.evaluator import Evaluator


def escape(run: Evaluator, value: Any) -> None:
    pending, seen = [value], set()
    for each in pending:
        kind = type(each)
        if kind is Tensor:
            run.touch(each)
        elif kind is tuple:
            pending += each
        elif kind in _HOLDERS and id(each) not in seen:
            seen.add(id(each))
            pending += _HOLDERS[kind](run, each)


def _of_items(run: Evaluator, items: Items) -> list[Any]:
    items.exact = items.exact and items.kind is tuple
    return [items.ends, *(item for _, item in items.entries)]


def _of_parts(run: Evaluator, owner: Table | Object) -> list[Any]:
    parts = owner.entries if isinstance(owner, Table) else owner.fields
    held = list(parts.values())
    if isinstance(owner, Table) or not _is_frozen(owner):
        parts.update((key, run.unknown()) for key in parts)
        owner.exact = False
    return held


def _is_frozen(value: Object) -> bool:
    dataclass = value.cls and value.cls.dataclass
    return bool(value.order) or (dataclass is not None and dataclass.flaw is None)


def _of_closure(run: Evaluator, closure: Closure) -> list[Any]:
    if not closure.kernel and closure.node not in run.stack:
        parameters = closure.node.args
        names = [each.arg for each in (*parameters.posonlyargs, *parameters.args, *parameters.kwonlyargs)]
        names += [each.arg for each in (parameters.vararg, parameters.kwarg) if each]
        unknowns = {name: run.unknown(name) for name in names}
        run.sometime(lambda: run.enter(closure, unknowns, closure.frame.location.caller))
    return []


_HOLDERS: dict[type, Any] = {
    Choice: lambda run, choice: choice.options,
    Closure: _of_closure,
    Items: _of_items,
    Method: lambda run, method: [method.receiver],
    Object: _of_parts,
    Partial: lambda run, partial: [*partial.args, *partial.keywords.values()],
    Table: _of_parts,
}
