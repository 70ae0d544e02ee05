"""All that is found in one kernel, over all its signatures. Nothing in here holds a position."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from tile_analyzer import host, rules
from tile_analyzer.scopes import Kernel
from tile_analyzer.scopes.definitions import Definition
from tile_analyzer.workspace import compiling
from tile_analyzer.workspace.merging import Pass, from_launch, merge, place
from tile_analyzer.workspace.results import Coverage, Origin
from tile_compiler.diagnostics import Finding
from tile_compiler.signatures import Signature

if TYPE_CHECKING:
    from tile_analyzer.workspace.workspace import Workspace


class Verdict:
    def __init__(self) -> None:
        self.passes: list[Pass] = []  # The body's, those of the comments in their order, then of launches.
        self.findings: list[Finding] = []
        self.functions: set[ast.AST] = set()  # The global functions that it uses.
        self.coverage: Coverage = "none"


class _Request(NamedTuple):
    origin: Origin
    kernel: Kernel
    signature: Signature
    premises: rules.Premises
    launch: host.Launch | None = None


def judge(workspace: Workspace, definition: Definition) -> Verdict:
    """Call it through the memo."""
    verdict = Verdict()
    if not definition.readable:
        return verdict
    kernel = definition.kernel
    requests = [_Request("body", kernel, {}, rules.Premises())]
    for origin, signature in workspace.memo(_declared, kernel):
        requests.append(_Request(origin, kernel, signature, rules.Premises("declared")))
    try:
        launches = () if definition.helper else workspace.memo(_launches, kernel)
    except Exception as error:
        launches = ()
        verdict.findings.append(
            compiling.failure(error, compiling.location_of(kernel), "inferring its launches")
        )
    requests += (_Request("launch", each.kernel, each.signature, each.premises, each) for each in launches)

    hazards = []
    for request in requests:
        compilation, functions = compiling.compiled(
            workspace, request.kernel, request.signature, definition.helper
        )
        verdict.passes.append(Pass(request.origin, request.signature, request.launch, compilation))
        verdict.functions |= functions
        hazards.append(workspace.memo(compiling.hazards, compilation, request.premises))
    body, *known = verdict.passes
    verdict.findings += merge(body.compilation, known)
    try:
        verdict.findings += _conclude(verdict.passes, hazards)
    except Exception as error:
        verdict.findings.append(
            compiling.failure(error, compiling.location_of(kernel), "looking for hazards")
        )
    if any(each.compilation.complete for each in verdict.passes):
        verdict.coverage = "full"
    elif not all(_gave_up(each) for each in verdict.passes):
        verdict.coverage = "partial"
    return verdict


def _gave_up(each: Pass) -> bool:
    return any(finding.rule in ("too-large", "internal-error") for finding in each.compilation.findings)


def _declared(workspace: Workspace, kernel: Kernel) -> list[tuple[Origin, Signature]]:
    comments = workspace.comments(kernel).signatures
    return [("contract" if comment.contract else "sig", comment.signature) for comment in comments]


def _launches(workspace: Workspace, kernel: Kernel) -> Sequence[host.Launch]:
    return host.find_launches(workspace, kernel, compiling.written_at(kernel)[0])


def _conclude(passes: Sequence[Pass], hazards: Sequence[Sequence[Finding]]) -> list[Finding]:
    known = [
        rules.Checked(each.signature, found) for each, found in zip(passes[1:], hazards[1:], strict=True)
    ]
    launches = {
        id(finding): each.launch for each, found in zip(passes, hazards, strict=True) for finding in found
    }
    merged: dict[object, Finding] = {}
    for finding in rules.conclude(hazards[0], passes[0].compilation.equalities, known):
        merged.setdefault(
            (finding.rule, place(finding.location)), from_launch(finding, launches.get(id(finding)))
        )
    return list(merged.values())
