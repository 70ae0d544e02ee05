"""The arms of `if` statements that no known signature enters."""

from __future__ import annotations

import ast

from tile_analyzer.ide.file import File
from tile_compiler.compilation import Branch
from tile_compiler.locations import Span


def skipped_branches(file: File) -> list[Span]:
    visits: dict[ast.AST, Branch] = {}
    for kernel in file.visitors():
        # The body alone may enter any arm, so it speaks only where there is no signature.
        for instantiation in kernel.instantiations[1:] or kernel.instantiations:
            for branch in instantiation.compilation.branches:
                if branch.location.source.path == file.path:
                    seen = visits.get(branch.location.node, branch)
                    visits[branch.location.node] = Branch(
                        branch.location, branch.body or seen.body, branch.orelse or seen.orelse
                    )
    spans = []
    for node, (location, body, orelse) in visits.items():
        if isinstance(node, ast.If) and body != orelse and (arm := node.orelse if body else node.body):
            first, last = location.source.span(arm[0]), location.source.span(arm[-1])
            spans.append(first._replace(end_line=last.end_line, end_column=last.end_column))
    return sorted(spans)
