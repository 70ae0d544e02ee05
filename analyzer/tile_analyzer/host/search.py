"""Finds the code that leads to a launch, by going up through the statements that mention a name."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from tile_analyzer.host import roots
from tile_analyzer.host.combinations import most_varied
from tile_analyzer.host.launch import Launch
from tile_analyzer.host.loops import assigned
from tile_analyzer.host.sightings import Sighting
from tile_analyzer.host.signatures import complete
from tile_analyzer.rules.launch.accesses import array_ranks
from tile_analyzer.scopes import Kernel, Module, Statement

if TYPE_CHECKING:
    from tile_analyzer.workspace import Workspace

MAX_LEVELS = 3  # Of callers, above the function that launches.
MAX_STATEMENTS = 12  # That are followed up from any one function.
MAX_USERS = 64  # Of a kernel.
MAX_SIGNATURES = 4
_SITE = re.compile(r"\b(?:launch|exhaustive_search)\s*\(")


class Inference(NamedTuple):
    sighting: Sighting
    launch: Launch | None  # None if the kernel is not known, or does not take these arguments.


def find_launches(workspace: Workspace, kernel: Kernel, statement: Statement) -> list[Launch]:
    """`statement` is the top-level one that holds the kernel's definition."""

    def key(inference: Inference) -> Hashable:
        return inference.launch is not None and inference.launch.kernel.definition == kernel.definition

    is_own = kernel.definition is statement.source
    users = _users(workspace, statement)[:MAX_USERS] if is_own else [statement]
    found = [each for user in users for each in _Climb(workspace, key, 1).up(user)]
    return select([each.launch for each in found if each.launch is not None])


def select(launches: list[Launch]) -> list[Launch]:
    def traits(launch: Launch) -> Iterator[tuple[Any, Any]]:
        yield "kernel", launch.kernel
        yield "grid", launch.premises.grid
        for name, value in launch.signature.items():
            yield (name, type(value)), value

    return most_varied(sorted(launches, key=lambda launch: not launch.certain), traits, MAX_SIGNATURES)


def launches_in(workspace: Workspace, statement: Statement) -> list[Inference]:
    """What is known of the launches that are written in a statement."""

    def key(inference: Inference) -> Hashable:
        location = inference.sighting.location
        return location.source is statement.source and location.node

    sites = len(_SITE.findall(statement.text))
    return _Climb(workspace, key, sites).up(statement) if sites else []


class _Climb:
    """Callers know more than the function that they call, so that is evaluated only for what they miss."""

    def __init__(self, workspace: Workspace, key: Callable[[Inference], Hashable], wanted: int) -> None:
        self.workspace = workspace
        self.key = key  # What an inference tells of, or something false if it is of no interest.
        self.wanted = wanted
        self.visited: dict[Statement, list[Inference]] = {}

    def up(self, statement: Statement, level: int = 0) -> list[Inference]:
        if statement in self.visited:
            return self.visited[statement]
        found: list[Inference] = []
        self.visited[statement] = []
        for user in _users(self.workspace, statement) if level < MAX_LEVELS else ():
            if len(self.visited) <= MAX_STATEMENTS:
                found += self.up(user, level + 1)
        for root in self.workspace.memo(_roots, statement):
            covered = set(map(self.key, found))
            if len(covered) < self.wanted:
                own = self.workspace.memo(_infer, root)
                found += [each for each in own if (key := self.key(each)) and key not in covered]
        self.visited[statement] = found
        return found


def _users(workspace: Workspace, statement: Statement) -> list[Statement]:
    found = {
        user: None
        for name in workspace.memo(_exports, statement)
        for user in workspace.references(name, statement.module)
        if user is not statement
        and (isinstance(user.node, ast.Assign | ast.AnnAssign) or workspace.memo(_roots, user))
    }
    return list(found)


def _exports(workspace: Workspace, statement: Statement) -> list[str]:
    """The globals through which other code can reach this statement's kernels and functions."""
    node = statement.node
    simple = isinstance(node, ast.Assign | ast.AnnAssign | ast.FunctionDef | ast.ClassDef)
    if simple or "def" in statement.words:
        return [name for name in assigned([node]) if name != "__all__"]
    return []


def _roots(workspace: Workspace, statement: Statement) -> list[Statement | Module]:
    node = statement.node
    return [statement.module] * roots.is_script(node) + [statement] * any(roots.definitions(node))  # type: ignore[operator]


def _infer(workspace: Workspace, root: Statement | Module) -> list[Inference]:
    """Apart from `sight`, because this reads the kernels' bodies, for the ranks of their arrays."""
    return [
        Inference(each, complete(each, workspace.memo(_ranks, each.kernel)) if each.fits() else None)
        for each in workspace.memo(roots.sight, root)
    ]


def _ranks(workspace: Workspace, kernel: Kernel) -> dict[str, int]:
    return array_ranks(workspace.compile(kernel, {}).kernel)
