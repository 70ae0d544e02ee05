"""Finds the code that leads to a launch, by going up through the statements that mention a name."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from tile_analyzer.host import roots, selection
from tile_analyzer.host.launch import Launch
from tile_analyzer.host.loops import assigned
from tile_analyzer.host.sightings import Sighting
from tile_analyzer.host.signatures import complete
from tile_analyzer.scopes import Kernel, Module, Statement

if TYPE_CHECKING:
    from tile_analyzer.workspace import Workspace

MAX_LEVELS = 3  # Of callers, above the function that launches.
MAX_STATEMENTS = 12  # That are followed up from any one function.
MAX_USERS = 64  # Of a kernel.
_SITE = re.compile(r"\b(?:launch|exhaustive_search)\s*\(")


def find_launches(workspace: Workspace, kernel: Kernel, statement: Statement) -> list[Launch]:
    """`statement` is the top-level one that holds the kernel's definition."""

    def key(sighting: Sighting) -> Hashable:
        return sighting.fits() and sighting.kernel.definition == kernel.definition

    is_own = kernel.definition is statement.source
    users = _users(workspace, statement)[:MAX_USERS] if is_own else [statement]
    found = {each: None for user in users for each in _Climb(workspace, key, 1).up(user)}
    return [workspace.memo(launch_of, each) for each in selection.select(workspace, list(found))]


def sightings_in(workspace: Workspace, statement: Statement) -> list[Sighting]:
    """What is known of the launches that are written in a statement."""

    def key(sighting: Sighting) -> Hashable:
        return sighting.location.source is statement.source and sighting.location.node

    sites = len(_SITE.findall(statement.code))
    return list(dict.fromkeys(_Climb(workspace, key, sites).up(statement))) if sites else []


def launch_of(workspace: Workspace, sighting: Sighting) -> Launch:
    """Apart from the sighting, because this reads the kernel's body, for the ranks of its arrays."""
    return complete(sighting, workspace.memo(selection.ranks, sighting.kernel))


class _Climb:
    """Callers know more than the function that they call, so that is evaluated only for what they miss."""

    def __init__(self, workspace: Workspace, key: Callable[[Sighting], Hashable], wanted: int) -> None:
        self.workspace = workspace
        self.key = key  # What a sighting tells of, or something false if it is of no interest.
        self.wanted = wanted
        self.visited: dict[Statement, list[Sighting]] = {}

    def up(self, statement: Statement, level: int = 0) -> list[Sighting]:
        if statement in self.visited:
            return self.visited[statement]
        found: list[Sighting] = []
        self.visited[statement] = []
        for user in _users(self.workspace, statement) if level < MAX_LEVELS else ():
            if len(self.visited) <= MAX_STATEMENTS:
                found += self.up(user, level + 1)
        for root in self.workspace.memo(_roots, statement):
            covered = {self.key(each) for each in found if not each.doubts_caller}
            if len(covered) < self.wanted:
                own = self.workspace.memo(roots.sight, root)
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
    simple = isinstance(
        node, ast.Assign | ast.AnnAssign | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    )
    if simple or "def" in statement.words:
        return [name for name in assigned([node]) if name != "__all__"]
    return []


def _roots(workspace: Workspace, statement: Statement) -> list[Statement | Module]:
    node = statement.node
    return [statement.module] * roots.is_script(node) + [statement] * any(roots.definitions(node))  # type: ignore[operator]
