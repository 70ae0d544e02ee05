"""A frozen dataclass is known, unless some code goes round its `__setattr__`."""

import pytest

from support.project import Project
from tile_compiler.values import UNKNOWN

FROZEN = """
from dataclasses import dataclass
@dataclass(frozen=True)
class Plan:
    half: int
    def __post_init__(self):
        object.__setattr__(self, "whole", 2 * self.half)
    def resize(self):
        object.__setattr__(self, "half", 8)
    def area(self):
        return self.half * self.whole
PLAN, OTHER = Plan(2), Plan(3)
"""


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("object.__setattr__(PLAN, 'half', 8)", UNKNOWN),
        ("PLAN.__dict__['half'] = 8", UNKNOWN),
        ("vars(PLAN).update(half=8)", UNKNOWN),
        ("def grow(plan):\n    object.__setattr__(plan, 'half', 8)\ngrow(PLAN)", UNKNOWN),
        ("PLAN.resize()", UNKNOWN),
        ("object.__setattr__(OTHER, 'half', 8)", 2),
        ("print(vars(PLAN), PLAN.__dict__['half'], PLAN.area())", 2),
    ],
)
def test_changes_by_force(tmp_path, change, expected):
    assert Project(tmp_path, {"main.py": f"{FROZEN}{change}\nX = PLAN.half"}).lookup("X") == expected
