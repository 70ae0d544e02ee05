"""Corners of the Python that kernels admit, each judged by NVIDIA's compiler.

In python_forms.txt, `---` parts the cases. A case is a kernel's body, after any module-level code and `===`.
"""

import textwrap
from pathlib import Path

import pytest

from support import oracle
from support.generated_kernels import HEADER, PRELUDE
from support.verdicts import Checked, agrees, errors_of

CASES, LOOSE = (
    Path(__file__).with_name(name).read_text().strip().split("\n---\n")
    for name in ("python_forms.txt", "loose_annotations.txt")
)
SIGNATURE = (
    "x: float32[A, B], h: float16[A, B], v: float32[B], n: int32, alpha: float32, M=8, N=16, FLAG=True"
)


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_form(case):
    module, _, body = case.rpartition("\n===\n")
    source = f"{PRELUDE}{module}\n@ct.kernel\ndef kernel({HEADER}):\n{textwrap.indent(body, '    ')}\n"
    theirs, checked = oracle.judge_source(source, "kernel", SIGNATURE), Checked(source)
    compilation = checked.compile(SIGNATURE)
    ours = errors_of(compilation)
    if theirs.accepted:
        assert ours == []
        assert compilation.complete
        assert [each.message for each in checked.compile().findings if not each.assumptions] == []
    else:
        assert len(ours) == 1
        assert agrees(ours[0], theirs), (ours, theirs)


@pytest.mark.parametrize("case", LOOSE, ids=range(len(LOOSE)))
def test_what_some_signature_compiles_is_no_error_without_one(case):
    """Nobody checks annotations, so real ones are often wrong. A case begins `parameters | signature`."""
    first, _, body = case.partition("\n")
    parameters, signature = first.split(" | ")
    source = (
        f"import cuda.tile as ct\n@ct.kernel\ndef kernel({parameters}):\n{textwrap.indent(body, '    ')}\n"
    )
    assert oracle.judge_source(source, "kernel", signature).accepted
    assert errors_of(Checked(source).compile(signature)) == []
    assert errors_of(Checked(source).compile()) == []
