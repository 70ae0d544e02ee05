"""What the names of a file mean, worked out on demand and without running anything."""

from tile_analyzer.scopes.hooks import HOOKS
from tile_analyzer.scopes.module import Module, module_of
from tile_analyzer.scopes.objects import Kernel
from tile_analyzer.syntax.document import Statement

__all__ = ["HOOKS", "Kernel", "Module", "Statement", "module_of"]
