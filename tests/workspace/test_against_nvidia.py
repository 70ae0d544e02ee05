"""Globals, declarations, annotations and hints mean to us what they mean to NVIDIA's compiler."""

import re
import sys

import pytest

from support import oracle
from support.idioms import IDIOMS, files_of
from support.project import HEADER, Project


@pytest.fixture
def verdicts(tmp_path, monkeypatch):
    """NVIDIA's error and ours, each as a list of (kind, path, line)."""

    def judge(files, signature="X: int32[M]"):
        project = Project(tmp_path, files)
        found = [each for name in files for each in project.check(name).diagnostics]
        ours = sorted({(each.kind, *each.span[:2]) for each in found if each.severity == "error"}, key=str)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        try:
            verdict = oracle.judge_source(project.texts["main.py"], "k", signature, project.path("main.py"))
        finally:
            for name in files:
                sys.modules.pop(name.removesuffix(".py").removesuffix("/__init__").replace("/", "."), None)
        return (
            [] if verdict.accepted else [verdict[:3]],
            ours,
            (verdict.message, [each.message for each in found]),
        )

    return judge


@pytest.mark.parametrize(
    ("title", "size"),
    [
        (title, size)
        for title, text in IDIOMS.items()
        for size in ("8", "3")[: 1 + bool(re.search(r"\bSIZE\b", text))]
    ],
)
def test_idioms(verdicts, title, size):
    theirs, ours, messages = verdicts(files_of(title, size))
    assert bool(theirs) == (size == "3") or "SIZE" not in IDIOMS[title], messages
    assert ours == theirs or (title.endswith("(unknown)") and not ours), messages


PRELUDE = f"""{HEADER}import typing, numpy as np
from typing import Annotated, Any, Final, Optional, Tuple, TypeAlias, TypeVar, Union
from cuda.tile import Constant, Constant as Fixed
T = TypeVar("T")
ConstInt: TypeAlias = ct.Constant[int]
Alias = ConstInt
Quoted = "ct.Constant[int]"
Any1 = ct.Constant[T]
Pair = tuple[T, T]
class Types:
    Size = ct.Constant[int]
def constant(kind):
    return ct.Constant[kind]
def static(*axes):
    return Annotated[ct.Array, ct.ArrayAnnotation(static_shape_dims=axes)]
"""
ANNOTATIONS = """
    ct.Constant; ct.Constant[int]; Constant[float]; Fixed[bool]; ConstInt; Alias; Quoted; Any1[int]
    Types.Size; "ConstInt"; "'ConstInt'"; constant(int); ct.Constant["int"]; ct.Constant[ct.DType]
    ct.Constant[int | None]; ct.Constant[Optional[int]]; ct.Constant[Any]; ct.Constant[ct.PaddingMode]
    ConstInt | None; Optional[ConstInt]; Union[ConstInt, float]; Union[ConstInt]; list[ConstInt]
    Annotated[ConstInt, "why"]; Annotated[int, "why"]; Annotated[int, ct.ConstantAnnotation()]
    Annotated[int, ct.ConstantAnnotation]; Annotated[int, ct.Constant]
    int; float; bool; None; Any; ct.Array; ct.Tile; ct.int32; np.ndarray; tuple; Tuple; T
    tuple[int, int]; tuple[ConstInt, ct.Array]; Tuple[ConstInt, ...]; tuple[()]; tuple["ConstInt", int]
    ct.Constant[tuple]; ct.Constant[tuple[int, int]]; ct.Constant[Tuple[int, ...]]; Pair[ConstInt]
    tuple[tuple[ConstInt, int], ...]; ct.Constant[tuple[tuple[int, int], int]]; ct.Constant[list[int]]
    ct.IndexedWithInt64; ct.IndexedWithInt64[ct.Array]; ct.ScalarInt64; tuple[ct.IndexedWithInt64, ...]
    static(0); static(0, -1); Annotated[ct.Array, ct.ArrayAnnotation(index_dtype=ct.int64)]
    Annotated[ct.Array, ct.ArrayAnnotation(static_stride_dims=(1,))]
    Annotated[ct.IndexedWithInt64, ct.ArrayAnnotation(static_shape_dims=(0,))]
    Annotated[list, ct.ListAnnotation(element=ct.IndexedWithInt64)]
    Annotated[list, ct.ListAnnotation(element=ct.ArrayAnnotation(static_shape_dims=(0,)))]
    ct.Constant[ct.IndexedWithInt64]; ct.Constant[ct.ScalarInt64]
    ct.Constnat[int]; ct.constexpr; ConstantInt; "ConstantInt"; tl.constexpr; ct.Constant[Int]
"""
UNRESOLVED = {"T", "Pair[ConstInt]", 'tuple["ConstInt", int]'}


def their_meaning(node):
    if node.KIND != "leaf":
        return tuple(map(their_meaning, node.items)) if hasattr(node, "items") else [their_meaning(node.each)]
    marker = next((name for name in ("array", "list", "scalar") if getattr(node, name)), None)
    array = node.list.element if node.list else node.array
    if array:
        return marker, array.index_dtype.name, array.static_shape_dims, array.static_stride_dims
    return (marker, node.scalar.dtype.name, (), ()) if marker else node.constant


def our_meaning(annotation):
    if annotation.items is not None or annotation.each:
        return (
            [our_meaning(annotation.each)] if annotation.each else tuple(map(our_meaning, annotation.items))
        )
    if annotation.marker:
        return annotation.marker, annotation.index_dtype.name, *annotation[4:6]
    return annotation.constant


def analysed(tmp_path, text):
    project = Project(tmp_path, {"main.py": text})
    return project, [each.kind for each in project.check().diagnostics]


@pytest.mark.parametrize("future", ["", "from __future__ import annotations\n"], ids=["eager", "postponed"])
@pytest.mark.parametrize("annotation", re.split(r"; |\n +", ANNOTATIONS.strip()))
def test_annotations(tmp_path, annotation, future):
    text = f"{future}{PRELUDE}@ct.kernel\ndef k(p: {annotation}): pass\n"
    project, errors = analysed(tmp_path, text)
    try:
        with oracle.module_of(text) as module:
            [theirs] = module.k._annotated_function.parameter_annotations
            if theirs.KIND == "leaf":
                theirs.validate()
    except (AttributeError, NameError, TypeError) as error:
        assert errors == [type(error).__name__]
        return
    ours = our_meaning(project.lookup("k").annotations["p"])
    assert not errors
    assert "None" in repr(ours) if annotation in UNRESOLVED else ours == their_meaning(theirs)


HINT_VALUES = ["None", "True", "-1", "0", "1", "2", "3", "4", "16", "32", "33", "2.0", "2.5", "'2'", "(1, 2)"]
HINT_VALUES += ["ct.ByTarget(sm_90=2, default=64)", "ct.ByTarget(sm_100=3)", "ct.ByTarget(sm_90a=2)"]
HINT_VALUES += ["ct.ByTarget()", "ct.ByTarget(2)", "ct.ByTarget[int](default=99)"]


@pytest.mark.parametrize("name", ["num_ctas", "occupancy", "opt_level", "num_worker_warps", "num_warps"])
@pytest.mark.parametrize(
    "form", ["@ct.kernel({})\ndef k(): pass", "@ct.kernel\ndef k(): pass\nk.replace_hints({})"]
)
def test_hints(tmp_path, name, form):
    for value in HINT_VALUES:
        text = HEADER + form.format(f"{name}={value}")
        try:
            with oracle.module_of(text):
                expected = []
        except (TypeError, ValueError) as error:
            expected = [type(error).__name__]
        assert analysed(tmp_path, text)[1] == expected, text


@pytest.mark.parametrize("line", ["@ct.kernal", "@ct.jit()", "from cuda.tile import load, sigmoid"])
def test_names_that_cutile_lacks(tmp_path, line):
    text = f"{HEADER}{line}\ndef k(): pass"
    with pytest.raises((AttributeError, ImportError)) as raised, oracle.module_of(text):
        pass
    assert analysed(tmp_path, text)[1] == [raised.type.__name__]
