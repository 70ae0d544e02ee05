"""What the rules know about one compilation. Each part is worked out when a rule first asks for it."""

from __future__ import annotations

from functools import cached_property

from tile_analyzer.rules.analysis.arithmetic import Arithmetic
from tile_analyzer.rules.analysis.indices import Indices
from tile_analyzer.rules.analysis.padding.leaks import Padding
from tile_analyzer.rules.analysis.structure import Structure
from tile_analyzer.rules.premises import Premises
from tile_compiler.compilation import Compilation


class Analysis:
    def __init__(self, compilation: Compilation, premises: Premises) -> None:
        self.compilation = compilation
        self.premises = premises

    @cached_property
    def structure(self) -> Structure:
        return Structure(self.compilation.kernel)

    @cached_property
    def indices(self) -> Indices:
        return Indices(self.structure, self.premises)

    @cached_property
    def arithmetic(self) -> Arithmetic:
        return Arithmetic(self.indices, self.premises.facts.union(self.compilation.facts))

    @cached_property
    def padding(self) -> Padding:
        return Padding(self.arithmetic, self.premises)
