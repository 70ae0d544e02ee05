"""Where Python gives a random expression a value, the evaluator gives the same or does not know."""

import ast
import os
import random
import re
import warnings

from tile_analyzer.scopes.libraries import library
from tile_compiler import pyeval
from tile_compiler.locations import Source
from tile_compiler.pyeval.run import parts
from tile_compiler.values import MISSING, UNKNOWN

COUNT = int(os.environ.get("TILESCOPE_EXPRESSIONS", 5000))
SOURCE = Source("f.py", [])
MODULES = ("functools", "itertools", "math", "operator")
LEAVES = """
    0; 1; 2; 3; -1; 7; True; False; None; 0.5; -0.0; 2.0; math.inf; ''; 'ab'; '3'; '%d'; '{}'; b'a'; ()
    (1, 2); (3, 1, 2); [2, 0]; []; {}; {1: 2}; {'a': 1}; {1, 2}; range(3); ((1, 2), (3, 4)); int; abs; len
    str; tuple
"""
FORMS = """
    ? + ?; ? - ?; ? * ?; ? / ?; ? // ?; ? % ?; ? ** 2; 2 ** -1 * ?; ? << 2; ? >> ?; ? & ?; ? | ?; ? ^ ?; -?
    ~?; not ?; ? == ?; ? != ?; ? < ?; ? <= ? < ?; ? in ?; ? is None; ? and ?; ? or ?; ? if ? else ?; (?, ?)
    [?]; (*?, ?); {?: ?}; {**?}; {?}; ?[?]; ?[?:]; ?[::?]; ?(?); ?(); f'{?}'.upper(); [a for a in ? if a]
    {a: ? for a in ?}; tuple(b for a, b in ?); (lambda a, b=?: (a, b))(?); (lambda *a, **k: (a, k))(*?, c=?)
    abs(?); all(?); any(?); bool(?); dict(?); divmod(?, ?); float(?); int(?); int(?, ?); len(?); list(?)
    str(?); max(?); max(?, ?); min(?, default=?); min(?, key=?); round(?); round(?, ?); sorted(?)
    sorted(?, key=?); sum(?); sum(?, ?); tuple(?); range(?); range(?, ?, ?); repr(?); set(?)
    isinstance(?, ?); callable(?); list(zip(?, ?)); list(enumerate(?)); list(reversed(?)); list(map(?, ?))
    list(filter(?, ?)); next(iter(?), ?); type(?) is int; hasattr(?, 'real'); getattr(?, 'real', ?); ?.real
    ?.bit_length(); ?.count(?); ?.index(?); ?.get(?); ?.get(?, ?); list(?.items()); ?.join(?); ?.split()
    ?.format(?); ?.startswith(?); ?.pop(); ?.copy(); math.ceil(?); math.log2(?); math.sqrt(?)
    math.gcd(?, ?); math.prod(?); math.isnan(?); math.fsum(?); operator.add(?, ?); operator.index(?)
    operator.itemgetter(?)(?); functools.reduce(operator.mul, ?); functools.partial(?, ?)()
    list(itertools.product(?, ?)); list(itertools.chain(?, ?)); list(itertools.accumulate(?))
    list(itertools.islice(?, ?)); list(itertools.combinations(?, 2))
"""
LEAVES, FORMS = (re.split(r"; |\n +", text.strip()) for text in (LEAVES, FORMS))


def expression(generator, depth):
    if not depth or generator.random() < 0.3:
        return generator.choice(LEAVES)
    return re.sub(r"\?", lambda _: f"({expression(generator, depth - 1)})", generator.choice(FORMS))


def ours(tree):
    try:
        value = pyeval.evaluate(tree.body, lambda name: library(name) if name in MODULES else MISSING, SOURCE)
    except pyeval.Raised as raised:
        return "raises", raised.name
    plain = all(type(each).__module__ == "builtins" for each in parts(value))
    return ("gives", repr(value)) if plain else UNKNOWN


def pythons(tree):
    try:
        with warnings.catch_warnings(action="ignore"):
            return "gives", repr(
                eval(compile(tree, "", "eval"), {name: __import__(name) for name in MODULES})
            )
    except Exception as error:
        return "raises", type(error).__name__


def test_random_expressions():
    generator = random.Random(0)
    answered, wrong = 0, []
    for _ in range(COUNT):
        text = expression(generator, generator.choice([1, 2, 2, 3]))
        try:
            tree = ast.parse(text, mode="eval")
        except SyntaxError:  # Quotes inside an f-string.
            continue
        mine, theirs = ours(tree), pythons(tree)
        answered += mine is not UNKNOWN
        # The order of a set and the name of a function are left open.
        if theirs[0] == "gives" and mine not in (UNKNOWN, theirs):
            wrong += [] if mine[0] == "gives" and re.search("[{<]", theirs[1]) else [(text, mine, theirs)]
    assert not sorted(wrong, key=lambda each: len(each[0]))[:20]
    assert answered > 0.75 * COUNT
