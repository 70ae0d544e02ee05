import ast
import math
import os
import random
import re

import pytest

from tile_compiler.comments.kernels import read_comments, read_text
from tile_compiler.comments.printing import comment_lines, format_signature
from tile_compiler.comments.suppressions import find_suppressions, suppressing_edit
from tile_compiler.dtypes import bool_, float16, float32, int32, int64, symbolic_dtype
from tile_compiler.enums import PaddingMode
from tile_compiler.locations import Source
from tile_compiler.signatures import Annotation
from tile_compiler.symbols import apply, symbol
from tile_compiler.types import ArrayType, ListType, TileType
from tile_compiler.values import UNKNOWN

M, N = symbol("M"), symbol("N")
CONSTANT = Annotation(constant=True)
ANNOTATIONS = {
    **dict.fromkeys(["x", "y", "K", "n"], Annotation()),
    **dict.fromkeys(["tm", "D"], CONSTANT),
    "big": Annotation(marker="scalar", index_dtype=int64),
    "pair": Annotation(items=(Annotation(), CONSTANT)),
}
DEFINITION = f"@ct.kernel\ndef kernel({', '.join(ANNOTATIONS)}): pass"
[FUNCTION] = ast.parse(DEFINITION).body


def read(comments):
    text = f"import cuda.tile as ct\n{comments}\n{DEFINITION}"
    return read_comments(Source("k.py", text.split("\n")), ast.parse(text).body[-1], ANNOTATIONS)


def signature(text):
    comments = read(f"# tile-sig: {text}")
    assert not comments.errors
    return comments.signatures[0].signature


FORMS = [
    ("x: float32[M, 64, _]", {"x": ArrayType(float32, (M, 64, None), (None, None, 1))}),
    ("x: float32[()]", {"x": ArrayType(float32, (), ())}),
    ("x: float32[M, N] @ (1, M)", {"x": ArrayType(float32, (M, N), (1, M))}),
    ("x: float32[M] @ (2,)", {"x": ArrayType(float32, (M,), (2,))}),
    ("x: float16[2 * N]", {"x": ArrayType(float16, (apply("*", 2, N),), (1,))}),
    ("x: bool_, y: float32, n: int32", {"x": TileType(bool_), "y": TileType(float32), "n": TileType(int32)}),
    ("x=0.5, y=None, n=-3, tm=128, D=True", {"x": 0.5, "y": None, "n": -3, "tm": 128, "D": True}),
    ("tm=float16, D=(4, (8,))", {"tm": float16, "D": (4, (8,))}),
    ("tm=PaddingMode.ZERO, D='a, #b', x=-inf", {"tm": PaddingMode.ZERO, "D": "a, #b", "x": -math.inf}),
    ("x: list[float32[N]]", {"x": ListType(ArrayType(float32, (N,), (1,)))}),
    ("x: tuple[float32[N], int32]", {"x": (ArrayType(float32, (N,), (1,)), TileType(int32))}),
    ("pair: tuple[int32, 4], big=4294967296", {"pair": (TileType(int32), 4), "big": 2**32}),
]


@pytest.mark.parametrize(("text", "expected"), FORMS)
def test_each_form_is_read_and_printed_back(text, expected):
    assert signature(text) == expected
    assert format_signature(expected) == text


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("x: ct.float16[4], y: torch.float32[4], n: int", "x: float16[4], y: float32[4], n: int32"),
        ("x: float32[M, D], D=2 * tm, tm=32", "x: float32[M, 64], D=64, tm=32"),
        ("x: float32 = 1,  # the scale", "x=1.0"),
        ("tm=ct.cdiv(100, 32), D=-math.inf", "tm=4, D=-inf"),
    ],
)
def test_other_spellings(text, same):
    assert repr(signature(text)) == repr(signature(same))


def test_a_size_named_like_a_constant_is_that_constant_but_never_an_array():
    assert signature("x: float32[K, D]").keys() == {"x", "D"}
    assert signature("x: float32[K, D]")["D"] == symbol("D")
    assert signature("x: float32[K], K: float32[K]")["K"].shape == (symbol("K"),)


def test_a_contract_takes_any_strides_and_lines_continue_after_a_comma():
    comments = read(
        "# Prose.\n# tile-contract: x: float32[M,\n#   N],  # rows\n#\ttm=4\n# More prose, D=1\n"
        "# tile-sig: tm=8,\n# tile-sig: tm=16"
    )
    assert [comment.signature for comment in comments.signatures] == [
        {"x": ArrayType(float32, (M, N)), "tm": 4},
        {"tm": 8},
        {"tm": 16},
    ]
    assert [contract.span for contract in comments.contracts] == [("k.py", 3, 1, 5, 7)]


def test_a_run_line_waits_for_the_names_that_it_lacks():
    [run] = read(
        "# tile-sig: x: float32[M, N]\n# tile-run: grid=(cdiv(M, tm), x.shape[1]), M=300, y=0.5"
    ).runs
    assert run.values == {"M": 300, "y": 0.5}
    assert run.given({"tm": 128, "x.shape[1]": 7}).grid == (3, 7)
    assert read("# tile-run: grid=4, rows=9").runs[0].grid == (4,)


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("sig: x: «fp16»[M]", "did you mean `float16`"),
        ("sig: D='é😀', «tn»=4", "no parameter `tn`"),
        ("sig: x: float32[M], «M»=4", "tile-run"),
        ("sig: tm=«true»", "did you mean `True`"),
        ("sig: tm=1, «tm»=2", "twice"),
        ("sig: «x»", "needs a type or a value"),
        ("sig: tm: «int32»", "takes a value"),
        ("sig: tm: «128»", "follows `=`"),
        ("sig: x=«float16»", "not a constant"),
        ("sig: n=«2**31»", "does not fit"),
        ("sig: pair=«(1, 2, 3)»", "tuple of 2"),
        ("sig: x: float32[«-1»]", "not negative"),
        ("sig: x: float32[M,\n# «N / 2»]", "whole number"),
        ("sig: x: float32[M, N] @ «(1,)»", "as many strides"),
        ("sig: x: list[«int32»]", "expected an array"),
        ("sig: tm=«9 ** 9 ** 9»", "no value"),
        ("sig: tm=«1 // 0»", "no value"),
        ("sig: tm=«tm + 1»", "depends on itself"),
        ("sig: tm=«open('f', 'w')»", "cannot compute"),
        ("sig: tm=«[4]»", "tuple"),
        ("sig: tm=4, «$»", "invalid syntax"),
        ("run: grid=«(N / 2,)»", "cdiv"),
        ("run: grid=«(1, 1, 1, 1)»", "one to three"),
        ("run: «x: float32[4]»", "types belong"),
        ("sig: x: float32[rows]\n# tile-run: «row»=4", "did you mean `rows`"),
    ],
)
def test_a_fault_is_marked_exactly(marked, words):
    before, fault, after = re.split("[«»]", f"# tile-{marked}")
    [error] = read(before + fault + after).errors
    line, column = 2 + before.count("\n"), len(before.rpartition("\n")[2]) + 1
    assert (error.rule, error.span) == ("bad-signature", ("k.py", line, column, line, column + len(fault)))
    assert words in f"{error.message} {error.help}"


@pytest.mark.parametrize("text", ["x: float32[M", "tm=4) -> (1", "**x", "tm=4): pass,\n# def g(", "tm='"])
def test_one_malformed_comment_leaves_the_others(text):
    comments = read(f"# tile-sig: {text}\n# tile-sig: tm=8")
    assert [error.rule for error in comments.errors] == ["bad-signature"]
    assert [comment.signature for comment in comments.signatures] == [{"tm": 8}]


@pytest.mark.parametrize("value", ["1+" * 5000 + "1", "-" * 5000 + "1", "(" + "1, " * 50_000 + ")"], ids=len)
def test_limits(value):
    assert [error.rule for error in read(f"# tile-sig: tm={value}").errors] == ["too-large"]


def test_printing_leaves_out_what_a_comment_cannot_say_and_wraps():
    known = {
        "x": ArrayType(float32, (symbol("a.shape[0]"), N)),
        "y": ArrayType(symbolic_dtype("a.dtype"), (N,)),
        "tm": UNKNOWN,
        "D": 64,
    }
    assert comment_lines(known, "  ", width=36) == ["  # tile-sig: x: float32[_, N],", "  #   D=64"]


def test_suppressions_are_comments_not_strings():
    text = "a = '# tile-lint: ignore[x]'\n'''\n# tile-lint: ignore[y]'''\n"
    text += "é = 1  # noqa # tile-lint: ignore[a, b]\n"
    [found] = find_suppressions("k.py", text)
    assert found.rules == (("a", ("k.py", 4, 35, 4, 36)), ("b", ("k.py", 4, 38, 4, 39)))
    lines = text.split("\n")
    assert suppressing_edit("k.py", lines, 4, "c") == (("k.py", 4, 39, 4, 39), ", c")
    assert suppressing_edit("k.py", lines, 1, "c").text == "  # tile-lint: ignore[c]"
    assert suppressing_edit("k.py", lines, 2, "c") is None


TOKENS = re.findall(
    r"\S+",
    r"""( ) [ ] , : = @ * ** // / % << - + _ . ... ' " # \ 0 1 -1 2**63 1e999 0j 1_0 None True inf nan
    é 😀 x tm D M N grid cdiv min list tuple lambda if for await yield := f'{x}' b'' float32 bool ct.
    .shape[0] (M,N) [()] *x""",
)


def test_mutated_comments_never_crash_and_print_back():
    """TILESCOPE_FUZZ=100000 makes a long run."""
    rng = random.Random(7)
    seeds = [text for text, _ in FORMS] + ["grid=(cdiv(M, tm), x.shape[0] // 2), M=300, tm=max(M, 4) ** 2"]
    accepted = 0
    for _ in range(int(os.environ.get("TILESCOPE_FUZZ", 4000))):
        parts = re.findall(r"\w+|.", rng.choice(seeds))
        for _ in range(rng.choice([1, 1, 2, 5])):
            at = rng.randrange(len(parts) + 1)
            parts[at : at + rng.randrange(3)] = rng.choices(
                [*TOKENS, *parts, "\n# ", "\0", "\t"], k=rng.randrange(3)
            )
        text = f"# tile-{rng.choice(['sig', 'sig', 'contract', 'run'])}: {''.join(parts)}"
        comments = read_text(text, FUNCTION, ANNOTATIONS, "k.py")
        assert bool(comments.errors) != bool(comments.signatures or comments.runs), text
        lines = text.split("\n")
        for _, line, column, end_line, end_column in (error.span for error in comments.errors):
            assert (1, 1) <= (line, column) < (end_line, end_column), text
            assert end_column <= len(lines[end_line - 1]) + 1, text
        for run in comments.runs:
            run.given({"M": 0, "tm": 0, "x.shape[0]": 3})
        for comment in comments.signatures:
            accepted += 1
            printed = format_signature(comment.signature)
            assert format_signature(signature(printed)) == printed, text
    assert accepted > 100
