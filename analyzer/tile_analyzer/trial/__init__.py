"""A trial run of one kernel: its arguments and its grid, from comments, launch sites or the body alone."""

from tile_analyzer.trial.planning import BadComment, assert_stack, find_kernel, plan
from tile_analyzer.trial.result import Trial
from tile_analyzer.trial.searching import complete

__all__ = ["BadComment", "Trial", "assert_stack", "complete", "find_kernel", "plan"]
