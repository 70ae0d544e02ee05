"""Runs the rules. Each function is pure, so its result can be cached with its arguments."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tile_analyzer.rules.analysis import Analysis
from tile_analyzer.rules.kernel import KERNEL_RULES, SIGNATURE_FREE
from tile_analyzer.rules.kernel.equal_constants import shape_depends_on_equal_constants
from tile_compiler.compilation import Equality
from tile_compiler.diagnostics import Finding
from tile_compiler.signatures import Signature


class Checked(NamedTuple):
    """One instantiation, and what `check_kernel` found in it."""

    signature: Signature
    findings: Sequence[Finding]


def check_kernel(analysis: Analysis) -> list[Finding]:
    return [finding for rule in KERNEL_RULES for finding in rule.run(analysis)]


def conclude(
    body: Iterable[Finding], equalities: Sequence[Equality], known: Sequence[Checked]
) -> list[Finding]:
    """The verdict on a kernel, from the pass over its body alone and from its known signatures."""
    lasting = {rule.manual.name for rule in SIGNATURE_FREE}
    findings = [finding for finding in body if not known or finding.rule in lasting]
    findings += [finding for checked in known for finding in checked.findings]
    findings += shape_depends_on_equal_constants.run(equalities, [checked.signature for checked in known])
    merged: dict[object, Finding] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity == "info"):
        merged.setdefault((finding.rule, *(frame.node for frame in finding.location.chain())), finding)
    return list(merged.values())
