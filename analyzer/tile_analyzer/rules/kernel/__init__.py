"""The rules that judge a kernel's body, a module for each."""

from __future__ import annotations

from tile_analyzer.rules.analysis import Analysis
from tile_analyzer.rules.rule import Rule

KERNEL_RULES: tuple[Rule[[Analysis]], ...] = ()
