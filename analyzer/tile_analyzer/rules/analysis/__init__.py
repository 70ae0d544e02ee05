"""What the rules know about one compilation. Each part is worked out when a rule first asks for it."""

from __future__ import annotations

from tile_analyzer.rules.premises import Premises
from tile_compiler.compilation import Compilation


class Analysis:
    def __init__(self, compilation: Compilation, premises: Premises) -> None:
        self.compilation = compilation
        self.premises = premises
