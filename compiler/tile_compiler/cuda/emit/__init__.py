"""Writes the CUDA for a planned kernel. Each module adds the emitters of one family of operations."""

from tile_compiler.cuda.emit import arrays, checks, control, elementwise, matrix, memory, merging, shapes
from tile_compiler.cuda.emit.kernel import emit_program

__all__ = [
    "arrays",
    "checks",
    "control",
    "elementwise",
    "emit_program",
    "matrix",
    "memory",
    "merging",
    "shapes",
]
