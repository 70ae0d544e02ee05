"""Finds the kernel that `file.py::kernel` names, in the module or inside one of its functions."""

from __future__ import annotations
import __future__

import ast
import sys
from collections.abc import Iterator
from types import CodeType, ModuleType

from tile_compiler.comments.expressions import did_you_mean
from tile_runtime.commands import WrongCall
from tile_runtime.commands.program import compile_file, read_file
from tile_runtime.kernel import DECLARED, kernel


def find_kernel(module: ModuleType, name: str) -> kernel:
    found: object = module
    for part in name.split("."):
        found = getattr(found, part, None)
    if isinstance(found, kernel):
        return found
    bound = {key: value for key, value in vars(module).items() if isinstance(value, kernel)}
    # Those that a factory made while the module ran.
    made = [each for each in DECLARED if each._pyfunc.__globals__ is vars(module)]
    made = [each for each in made if each._pyfunc.__name__ == name]
    if len(made) == 1:
        return made[0]
    if first := next((key for key, value in bound.items() if value in made), None):
        print(f"tile-run: the file makes {len(made)} kernels `{name}`; this is `{first}`", file=sys.stderr)
        return bound[first]
    if defined := _define(module, name):
        return defined
    names = sorted(bound)
    advice = did_you_mean(name, names) or (f"it has {', '.join(names)}" if names else "it has none at all")
    raise WrongCall(f"{module.__file__} has no kernel `{name}` once it is imported; {advice}")


def _define(module: ModuleType, name: str) -> kernel | None:
    """Runs a `def` that the import did not reach, if it needs nothing from the code around it."""
    path = str(module.__file__)
    nodes = {
        node.decorator_list[0].lineno: node
        for node in ast.walk(ast.parse(read_file(path)))
        if isinstance(node, ast.FunctionDef) and node.name == name and node.decorator_list
    }
    codes = _nested(compile_file(path))
    places = [each for each in codes if each[-1].co_name == name and each[-1].co_firstlineno in nodes]
    if not places:
        return None
    if len(places) > 1:
        lines = ", ".join(str(nodes[each[-1].co_firstlineno].lineno) for each in places)
        raise WrongCall(
            f"`{name}` is defined at lines {lines}; give each its own name, or run the whole file"
        )
    *around, code = places[0]
    node = nodes[code.co_firstlineno]
    heading = {
        each.id
        for part in (node.args, *node.decorator_list)
        for each in ast.walk(part)
        if isinstance(each, ast.Name)
    }
    local = {variable for each in around for variable in (*each.co_varnames, *each.co_cellvars)}
    if needed := sorted({*code.co_freevars, *(heading & local)}):
        maker = around[-1].co_name
        names = ", ".join(f"`{each}`" for each in needed[:3]) + " and more" * (len(needed) > 3)
        raise WrongCall(
            f"`{name}` is made inside `{maker}` (line {node.lineno}), which gives it {names}. Run the whole "
            f"file, or call `{maker}` at its top level, as in `my_{name.lstrip('_')} = {maker}(...)`"
        )
    flags, scope = code.co_flags & __future__.annotations.compiler_flag, dict[str, object]()
    exec(compile(ast.Module([node], []), path, "exec", flags, dont_inherit=True), vars(module), scope)
    return found if isinstance(found := scope[name], kernel) else None


def _nested(code: CodeType) -> Iterator[tuple[CodeType, ...]]:
    """Each function in this code, after those that enclose it."""
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield (inner,)
            yield from ((inner, *rest) for rest in _nested(inner))
