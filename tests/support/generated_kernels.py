"""Seeded whole kernels with control flow and helpers. Most are valid, and the rest are broken by a slip.

Each expression is drawn from the forms of the sort that is wanted. A slip takes another sort, a name that is
not in scope, or a form from the lists of mistakes. Only the oracle knows whether the outcome is an error.
"""

import random
import re
from typing import NamedTuple

PRELUDE = """\
import contextlib
import dataclasses
import enum
import math
import cuda.tile as ct

SCALE = 1 / math.log(2)
SIZES = (4, 8)
TABLE = {"wide": 8, "narrow": 2}

class Mode(enum.Enum):
    FAST = 1
    EXACT = 2

@dataclasses.dataclass(frozen=True)
class Pair:
    tile: ct.Tile
    count: int = 2

    def scaled(self, by):
        return self.tile * by

    @property
    def twice(self):
        return self.count * 2

    def __add__(self, other):
        return Pair(self.tile + other.tile, self.count)

@contextlib.contextmanager
def guarded(value):
    ct.assert_(value > -100)
    yield value + 1
    ct.assert_(value < 100)

def power(value, times):
    return value if times <= 1 else value * power(value, times - 1)

def first(*values, **options):
    return values[0] * options.get("by", 1)
"""
HEADER = "x, h, v, n, alpha, M: ct.Constant[int], N: ct.Constant[int], FLAG: ct.Constant[bool]"
_PARAMETERS = {"n": "int", "alpha": "float", "M": "const", "N": "const", "FLAG": "flag"}

# By sort: its literals, its compound forms, and mistakes. `<sort>` stands for an expression of that sort.
_FORMS = {
    "const": (
        "1; 2; 4; 8; M; N; SIZES[0]; x.ndim",
        """<const> * 2; min(<const>, <const>); max(<const>, 4); <tile>.shape[1]; len(<tuple>); int(<const>)
        (<const> if <flag> else <const>); ct.cdiv(<const>, 2); 1 << <const> % 3; <mode>.value
        ct.static_eval(TABLE['wide']); ct.static_eval((M - 1).bit_length()); ct.static_eval(max(SIZES))
        power(2, 2); abs(-<const>); <const> ** 2; divmod(<const>, 1)[0]; ct.static_eval(math.gcd(M, N))""",
        """<const> / 2; TABLE['wide']; (<const>).bit_length(); math.ceil(<const>); <const> // 0; SIZES[2]
        min(1, 2, 3); ct.static_eval(TABLE['other']); ct.static_eval(n + 1); 2 ** 70; round(<const>)""",
    ),
    "flag": (
        "FLAG; FLAG; True; False; M > 4; M == N",
        """not <flag>; (<flag> and <flag>); (<flag> or <flag>); <const> < <const>; <mode> == <mode>
        <dtype> == ct.float32; <const> in SIZES; <tile> is None; <tuple> is not None; 1 < <const> <= 8
        <tile>.shape == (M, N); bool(<const>); 'a' != 'b'; h.dtype != x.dtype""",
        "<mode> is Mode.FAST; isinstance(<tile>, ct.Tile); <tile> == None; <mode> < <mode>; ~<flag>",
    ),
    "int": (
        "n; ct.bid(0); ct.bid(1); x.shape[0]; ct.num_blocks(0); 3",
        """<int> + <const>; <int> * <int>; <int> // <const>; <int> % <int>; min(<int>, <int>); -<int>
        ct.cdiv(<int>, <const>); (<int> if <bool> else <int>); <pair>.count; <pair>.twice; <tuple>[1]
        ct.num_tiles(x, 1, (M, N)); ct.int32(<float>); ct.argmax(<row>); <int> & 7; first(<int>, by=2)""",
        "int(<int>); <int> / 2; ct.bid(3); x.shape[2]; x[0]; len(x); <tuple>[<int>]; <int> + 2 ** 40",
    ),
    "float": (
        "alpha; 0.5; SCALE; math.pi",
        """<float> * <float>; <float> + <int>; ct.sum(<tile>); ct.max(<row>); ct.sqrt(<float>); <const> ** 0.5
        (<float> if <bool> else <float>); ct.load(v, <int>, ()); ct.gather(v, <int>); float('inf')
        ct.extract(<row>, (0,), (1,)).item(); ct.float32(<int>); -math.inf""",
        "math.sqrt(<float>); float(<float>); <tile>.item(); <tile>.sum(); <float> & 1; sum(<row>)",
    ),
    "bool": (
        "n > 2; ct.bid(0) == 0; alpha < 1.0",
        """<int> < <int>; (<bool> and <bool>); (<flag> or <bool>); not <bool>; 0 <= <int> < <int>; <flag>
        <int> in (1, 2); (<bool>) & (<bool>); bool(<int>); (<int>, <int>) == (0, 1); <float> != <float>""",
        "(<mask> and <mask>); 0 < <tile> < 1; <int> is <int>; <int> in <row>",
    ),
    "tile": (
        "ct.load(x, (0, 0), (M, N)); ct.zeros((M, N), ct.float32); ct.full((M, N), 2, x.dtype)",
        """<tile> + <tile>; <tile> * <float>; <tile> - <row>; <tile> / <column>; ct.exp(<tile>); -<tile>
        ct.where(<mask>, <tile>, <float>); <half>.astype(ct.float32); <half> + <tile>; <pair>.tile
        (<tile> if <bool> else <tile>); (<tile> if <flag> else <tile>); <tuple>[0]; <pair>.scaled(<float>)
        ct.load(x, (<int>, <int>), shape=(M, N), padding_mode=ct.PaddingMode.ZERO); power(<tile>, 3)
        ct.mma(<tile>, ct.ones((N, N), ct.float32), <tile>); ct.broadcast_to(<row>, (M, N)); first(*<tuple>)
        ct.reshape(ct.transpose(<tile>), (M, N)); (lambda t, s=2: t * s)(<tile>); ct.cumsum(<tile>, 1)
        ct.gather(x, (ct.arange(M, dtype=ct.int32)[:, None], <int> + ct.arange(N, dtype=ct.int32)))
        x.tiled_view((M, N)).load((<int>, 0)); ct.load(x.slice(0, 0, <int>), (0, 0), <tile>.shape)
        ct.scan(<tile>, 0, lambda a, b: a + b, 0); <tile>.astype(<dtype>).astype(x.dtype)""",
        """<tile>.T; ct.transpose(<tile>); <tile>[0]; ct.load(x, (0,), (M, N)); ct.zeros((M, 3), ct.float32)
        ct.zeros((M, <int>), ct.float32); ct.sigmoid(<tile>); ct.zeros([M, N], ct.float32); x * 2
        ct.sum(<tile>, dim=0); ct.mma(<half>, <tile>, <tile>); <tile>.reshape((M, 2 * N)); power(<tile>, n)
        <pair>.missing; <pair>.scaled(); <tile> @ <tile>; ct.load(n, (0, 0), (M, N)); first()""",
    ),
    "half": (
        "ct.load(h, (0, 0), (M, N))",
        "<tile>.astype(h.dtype); <half> * 2.0; ct.maximum(<half>, <half>); <half> + <int>; <half> * <const>",
        "<half> * alpha; <half> + <tile>.astype(ct.bfloat16); <half>.to(ct.float32)",
    ),
    "row": (
        "ct.load(v, 0, N); ct.ones((N,), ct.float32)",
        """ct.sum(<tile>, 0); <row> * <float>; ct.gather(v, ct.arange(N, dtype=ct.int32) + <int>)
        ct.reduce(<tile>, 0, lambda a, b: ct.maximum(a, b), 0.0)
        ct.extract(<tile>, (0, 0), (1, N)).reshape((N,))""",
        """ct.sum(<tile>, 1); ct.sum(<tile>, 2); ct.arange(N); ct.cat((<row>, <row>), 0)
        ct.reduce(<tile>, 0, lambda a, b: a if a > b else b, 0.0)""",
    ),
    "column": (
        "ct.ones((M, 1), ct.float32)",
        "ct.max(<tile>, axis=1, keepdims=True); ct.sum(<tile>, -1)[:, None]; <column> + <float>",
        "ct.max(<tile>, axis=1); <row>[:, None]",
    ),
    "mask": (
        "ct.full((M, N), True, ct.bool_)",
        "(<tile> > <float>); (<mask> & <mask>); ~<mask>; ct.isnan(<tile>); (<mask> | (<bool>))",
        "(<mask> + <mask>); (<mask> or <mask>); (<tile> & <mask>)",
    ),
    "tuple": (
        "(ct.ones((M, N), ct.float32), n)",
        """(<tile>, <int>); (<tile>,) + (<int>,); (*<tuple>[:1], <int>); (<tuple> if <bool> else <tuple>)
        tuple(item for item in ct.static_iter(((<tile>), 1))); (<tuple> + <tuple>)[2:]""",
        "<tuple> * 2; [<tile>, <int>]; (<tile>, <int>, <int>); (<int>, <tile>); tuple(i for i in range(2))",
    ),
    "pair": (
        "Pair(ct.ones((M, N), ct.float32))",
        """Pair(<tile>, <int>); Pair(count=<int>, tile=<tile>); (<pair> + <pair>)
        (<pair> if <bool> else <pair>)
        dataclasses.replace(<pair>, count=<int>)""",
        "Pair(); (<pair> - <pair>); Pair(<tile>, size=1); dataclasses.replace(<pair>, size=1)",
    ),
    "mode": (
        "Mode.FAST; Mode.EXACT",
        "(<mode> if <flag> else <mode>); Mode(2)",
        "Mode.SLOW; Mode(7); Mode(n)",
    ),
    "dtype": (
        "ct.float32; ct.float16; x.dtype",
        "<tile>.dtype; (<dtype> if <flag> else <dtype>); <half>.dtype",
        "ct.half; 'float32'; float; (<dtype> if <bool> else <dtype>)",
    ),
}
_EFFECTS = (
    """ct.store(x, (<int>, 0), <tile>); ct.store(h, index=(0, <int>), tile=<half>); ct.store(v, <int>, <row>)
    ct.scatter(v, <int>, <float>); ct.atomic_add(v, <int>, <float>); ct.assert_(<bool>, 'never')
    ct.print(f"{<int>} and {<float>:.2f}"); ct.printf('%d', <int>); print(<const>, <row>); pass
    ct.static_assert(M > 0); ct.static_assert(M * N >= M, f'{M} is odd'); ct.ensure_constant(<const>)""",
    """ct.store(h, (0, 0), <tile>); assert <bool>; x[0, 0] = <float>; raise ValueError; del n
        global TABLE_SIZE
    ct.static_assert(M > 100); ct.static_assert(n > 0); import os; <pair>.count = 1; <tile>[0] = 1
    raise ct.static_exception(ValueError('no')); ct.print(f"{<int>!r}"); (walrus := 1); ct.store(x, <tile>)
    ct.assert_(<int>); one, *rest = <tuple>; one, two, three = <tuple>; one, two = <tile>""",
)
_SORTS = [*_FORMS, "tile", "tile", "tile", "int", "int", "float", "const"]
_HOLE = re.compile(r"<([a-z]+)>")


def _split(text):
    return [form.strip() for form in re.split(r"[;\n]", text)]


class Generated(NamedTuple):
    source: str  # It defines `kernel`.
    signatures: list[str]


class _Place(NamedTuple):
    names: dict  # The sort of each variable that surely has a value.
    returns: str | None = None
    in_loop: bool = False
    unrolled: bool = False  # No jump may leave it.
    depth: int = 0

    def inside(self, **changes):
        return self._replace(names=dict(self.names), depth=self.depth + 1, **changes)


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.slip_rate = self.random.choice([0, 0.004, 0.01, 0.02])
        self.helpers = []  # Of (name, sorts of the parameters, sort of the result).
        self.all_names = ["missing"]

    def slips(self):
        return self.random.random() < self.slip_rate

    def fill(self, form, place, depth):
        def operand(hole):
            text = self.expression(hole[1], place, depth - 1)
            return text if re.fullmatch(r"[A-Za-z_][\w.]*", text) else f"({text})"

        return _HOLE.sub(operand, form)

    def expression(self, sort, place, depth=2):
        choose = self.random.choice
        if self.slips():
            if self.random.random() < 0.2:
                return choose(self.all_names)
            if self.random.random() < 0.5:
                return self.fill(choose(_split(_FORMS[sort][2])), place, depth)
            sort = choose(_SORTS)
        names = [name for name, own in place.names.items() if own == sort]
        if depth <= 0 or self.random.random() < 0.3:
            return choose(names if names and self.random.random() < 0.8 else _split(_FORMS[sort][0]))
        callable_ = [helper for helper in self.helpers if helper[2] == sort and helper[0] in place.names]
        if callable_ and self.random.random() < 0.6:
            return self.call(choose(callable_), place, depth)
        return self.fill(choose(_split(_FORMS[sort][1])), place, depth)

    def call(self, helper, place, depth):
        name, sorts, _ = helper
        given = [self.expression(sort, place, depth - 1) for sort in sorts]
        if given and self.random.random() < 0.3:
            given[-1] = f"{name}_{len(given) - 1}={given[-1]}"
        shared = "x, h, v, n, alpha, M, N, FLAG, " if name.startswith("helper") else ""
        return f"{name}({shared}{', '.join(given[self.slips() :])})"

    def target(self, sort, place):
        """Mostly a name of that sort. Constants get new names, since a loop would make them vary."""
        reusable = [name for name, own in place.names.items() if own == sort or self.slips()]
        fixed = sort in ("const", "flag", "mode", "dtype") and not self.slips()
        if reusable and not fixed and self.random.random() < 0.6:
            name = self.random.choice(reusable)
        else:
            name = f"{sort}{len(self.all_names)}"
            self.all_names.append(name)
        place.names[name] = sort
        return name

    def block(self, place, count=None):
        lines = []
        for _ in range(count or self.random.randint(1, 3)):
            compound = place.depth < 3 and self.random.random() < 0.35
            kinds = [self.branch] * 4 + [self.loop] * 3 + [self.unrolled, self.context, self.nested]
            lines += self.random.choice(kinds if compound else [self.assignment] * 3 + [self.effect])(place)
        return [f"    {line}" for line in lines]

    def assignment(self, place):
        sort, draw = self.random.choice(_SORTS), self.random.random()
        value = self.expression(sort, place)
        existing = [name for name, own in place.names.items() if own == sort]
        if draw < 0.25 and existing and sort in ("tile", "int", "float", "row", "half"):
            return [f"{self.random.choice(existing)} {self.random.choice('+-*')}= {value}"]
        if draw < 0.6 and sort == "tuple":
            return [f"{self.target('tile', place)}, {self.target('int', place)} = {value}"]
        return [f"{self.target(sort, place)}{': object' * (draw > 0.95)} = {value}"]

    def effect(self, place):
        return [self.fill(self.random.choice(_split(_EFFECTS[self.slips()])), place, 2)]

    def jump(self, place):
        options = ["break", "continue"] * 2 * place.in_loop
        options.append(f"return {self.expression(place.returns, place, 1)}" if place.returns else "return")
        if self.slips():
            options.append(f"return {self.expression('int', place, 0)}")
        allowed = self.random.random() < 0.25 and (not place.unrolled or self.slips())
        return [f"    {self.random.choice(options)}"] * allowed

    def branch(self, place):
        lines, shared = [], self.random.choice([None, None, "tile", "int", "float", "tuple"])
        name = shared and self.target(shared, place.inside())
        words = self.random.choice([["if"], ["if"], ["if", "else"], ["if", "else"], ["if", "elif", "else"]])
        for word in words:
            test = (
                "" if word == "else" else " " + self.expression(self.random.choice(["bool", "flag"]), place)
            )
            arm = place.inside()
            lines += [f"{word}{test}:", *self.block(arm)]
            lines += [f"    {name} = {self.expression(shared, arm)}"] if shared else []
            lines += self.jump(arm)
        if shared and (len(words) > 1 or self.slips()):
            place.names[name] = shared
        return lines

    def loop(self, place):
        body = place.inside(in_loop=True, unrolled=False)
        if self.random.random() < 0.3:
            test = self.random.choice(["True", "<int> < n", "n > 0 and <bool>", "<flag> and alpha > 1"])
            header = f"while {self.fill('<bool>' if self.slips() else test, place, 2)}:"
        else:
            forms = ["range(<int>)", "range(<const>)", "range(<int>, <int>)", "range(0, <int>, <const>)"]
            slipped = ["range(<float>)", "<tuple>", "range(4, 0, -1)", "enumerate(range(2))", "<row>"]
            bounds = self.fill(self.random.choice(slipped if self.slips() else forms), place, 2)
            header = f"for {self.target('int', body)} in {bounds}:"
        lines = [header, *self.block(body)]
        if header == "while True:":
            lines += [f"    if {self.expression('bool', body)}:", "        break"]
        return lines + ["else:", "    pass"] * self.slips()

    def unrolled(self, place):
        body = place.inside(unrolled=True)
        items = self.random.choice(["range(1, 3)", "SIZES", "[2, 4]", "TABLE.values()", "range(1, M // 4)"])
        items = "range(n)" if self.slips() else items
        return [f"for {self.target('const', body)} in ct.static_iter({items}):", *self.block(body)]

    def context(self, place):
        manager = self.fill("<tile>" if self.slips() else "guarded(<int>)", place, 1)
        header = f"with {manager} as {self.target('int', place)}:"
        return [header, *self.block(place._replace(depth=place.depth + 1))]

    def function(self, name, shared, place):
        sorts = [self.random.choice(_SORTS) for _ in range(self.random.randint(0, 2))]
        own = {f"{name}_{index}": sort for index, sort in enumerate(sorts)}
        result = self.random.choice(["tile", "tile", "int", "float", "tuple", "pair"])
        body = _Place(place.names | own, result, depth=place.depth + 1)
        lines = [f"def {name}({shared}{', '.join(own)}):", *self.block(body)]
        lines += [f"    return {self.expression(result, body)}"][self.slips() :]
        self.helpers.append((name, sorts, result))
        return lines

    def nested(self, place):
        # Without the variables around it: assigning to one would make it a local that has no value yet.
        name = f"inner{len(self.all_names)}"
        self.all_names.append(name)
        fixed = {key: sort for key, sort in place.names.items() if sort in ("const", "flag", "function")}
        lines = self.function(name, "", place._replace(names=place.names if self.slips() else fixed))
        place.names[name] = "function"
        return lines

    def module(self):
        lines, names = [], dict(_PARAMETERS)
        for index in range(self.random.randint(0, 2)):
            lines += self.function(f"helper{index}", "x, h, v, n, alpha, M, N, FLAG, ", _Place(names))
            names[f"helper{index}"] = "function"
        place = _Place(names)
        lines += ["@ct.kernel", f"def kernel({HEADER}):", *self.block(place, self.random.randint(2, 5))]
        live = [name for name, sort in place.names.items() if sort not in ("function", "mode", "pair")]
        lines += [f"    unused = {name}" for name in live if name not in _PARAMETERS]
        return PRELUDE + "\n".join(lines) + "\n"


def generate(seed):
    writer = _Writer(seed)
    source, signatures = writer.module(), []
    for flag in writer.random.sample([True, False], 2):
        rows, columns = writer.random.choice([(8, 16), (16, 4), (8, 8), (4, 32), (1, 8)])
        half = writer.random.choice(["float16", "float16", "float16", "bfloat16", "float32"])
        signatures.append(
            f"x: float32[A, B], h: {half}[A, B], v: float32[B], n: int32, alpha: float32, "
            f"M={rows}, N={columns}, FLAG={flag}"
        )
    return Generated(source, signatures)
