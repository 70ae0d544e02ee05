"""Runs the launch rules on the launches that are written in a file."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tile_analyzer.host.refusals import refusals
from tile_analyzer.host.search import Inference, launches_in, select
from tile_analyzer.rules import Analysis
from tile_analyzer.rules.launch import HAZARD_RULES, launch_arguments
from tile_analyzer.scopes import Kernel, Module, Statement
from tile_compiler.diagnostics import Finding, Label
from tile_compiler.locations import Location
from tile_compiler.signatures import Signature

if TYPE_CHECKING:
    from tile_analyzer.workspace import Workspace


def check_launches(workspace: Workspace, module: Module) -> list[Finding]:
    statements = dict.fromkeys(module.mentioning("launch") + module.mentioning("exhaustive_search"))
    return [finding for each in statements for finding in workspace.memo(_check, each)]


def _check(workspace: Workspace, statement: Statement) -> list[Finding]:
    sites: dict[ast.AST, list[Inference]] = {}
    for each in workspace.memo(launches_in, statement):
        sites.setdefault(each.sighting.location.node, []).append(each)
    found: dict[tuple[str, ast.AST], Finding] = {}
    for node, inferences in sites.items():
        for finding in sorted(_check_site(workspace, inferences), key=lambda each: each.severity != "error"):
            found.setdefault((finding.rule, node), _at_launch(finding))
    return list(found.values())


def _check_site(workspace: Workspace, inferences: list[Inference]) -> Iterator[Finding]:
    for sighting, launch in inferences:
        contracts = workspace.memo(_contracts, launch.kernel) if launch else []
        faults = refusals(sighting, launch, contracts, workspace.compile)
        for finding in launch_arguments.run(sighting.location, faults):
            yield finding if any(fault.fatal for fault in faults) else finding._replace(severity="warning")
    launches = [launch for _, launch in inferences if launch is not None and launch.certain]
    # Two callers may pass the same types in different memory.
    remarkable = [each for each in launches if each.counters or each.is_memory_remarkable()]
    for launch in select(launches) + remarkable[:1]:
        analysis = Analysis(workspace.compile(launch.kernel, launch.signature), launch.premises)
        if not analysis.compilation.findings:
            for rule in HAZARD_RULES:
                yield from rule.run(analysis, launch)


def _contracts(workspace: Workspace, kernel: Kernel) -> list[Signature]:
    return [comment.signature for comment in workspace.comments(kernel).signatures if comment.contract]


def _at_launch(finding: Finding) -> Finding:
    """One finding stands for every caller, so the calls that led to it become notes."""
    launch, *callers = finding.location.chain()
    notes = [
        Label(Location(each.source, each.node, each.function), "reached through this call")
        for each in callers
    ]
    return finding._replace(
        location=Location(launch.source, launch.node, launch.function), labels=(*finding.labels, *notes)
    )
