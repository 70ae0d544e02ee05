"""The rules that judge a launch, a module for each."""

from tile_analyzer.rules.launch.aliased_arguments import aliased_arguments
from tile_analyzer.rules.launch.grid_too_small import grid_too_small
from tile_analyzer.rules.launch.launch_arguments import launch_arguments
from tile_analyzer.rules.launch.needless_recompile import needless_recompile
from tile_analyzer.rules.launch.uninitialized_read import uninitialized_read
from tile_analyzer.rules.launch.unused_grid_axis import unused_grid_axis

# These take the analysis of the compiled kernel, and the launch.
HAZARD_RULES = (grid_too_small, unused_grid_axis, aliased_arguments, uninitialized_read, needless_recompile)
LAUNCH_RULES = (launch_arguments, *HAZARD_RULES)
