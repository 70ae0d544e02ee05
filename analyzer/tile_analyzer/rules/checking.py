"""Runs the rules. Each function is pure, so its result can be cached with its arguments."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tile_analyzer.rules.analysis import Analysis
from tile_analyzer.rules.kernel import KERNEL_RULES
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
    return [*body, *(finding for checked in known for finding in checked.findings)]
