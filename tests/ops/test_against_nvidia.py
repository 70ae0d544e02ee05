"""A seeded slice of `long_run`, and the tables that are small enough to compare whole."""

from itertools import count, product

import pytest

from ops.calls import DTYPES, FLOATS, NAMES, random_call
from ops.terms import Array, Tile, code, replace, term
from tile_compiler import dtypes as dt
from tile_compiler.enums import RoundingMode

pytest.importorskip("cuda.tile")
from ops import checks, compilers


def calls(seeds):
    return [random_call(name, seed) for seed in seeds for name in NAMES]


def assert_holds(check, cases):
    assert not (faults := list(check(cases))), "\n".join(map(str, faults[:30]))


def test_the_generator_makes_sound_and_faulty_calls_of_everything():
    for name in NAMES:
        accepted = set()
        for seed in range(200):
            accepted.add(compilers.ours(random_call(name, seed))[0].error is None)
            if len(accepted) == 2:
                break
        takes_nothing = name.startswith("ct.grid_dependency_control")
        assert accepted == ({True} if takes_nothing else {True, False}), name


def test_random_calls_get_nvidias_verdict_and_type():
    assert_holds(checks.front_end, calls(range(12)))


def test_each_argument_of_a_wrong_sort():
    wrong = [None, (2, 2), "'C'", 1.5, dt.float32, Array(dt.int32, 1), Tile(dt.int32, (2,))]
    cases = []
    for name in NAMES:
        tries = (random_call(name, seed) for seed in count())
        sound = next(call for call in tries if not compilers.ours(call)[0].error and "f'" not in str(call))
        cases += [replace(sound, (n,), term(value)) for n in range(len(sound.parts)) for value in wrong]
    assert_holds(checks.front_end, cases)


def test_every_promotion():
    pairs = product(DTYPES, DTYPES)
    assert_holds(
        checks.front_end, [code("ct.where(True, {}, {})", Tile(x, (2,)), Tile(y, (2,))) for x, y in pairs]
    )


def test_every_implicit_cast():
    pairs = product(DTYPES, DTYPES)
    assert_holds(
        checks.front_end, [code("ct.store({}, 0, {})", Array(x, 1), Tile(y, (2,))) for x, y in pairs]
    )


def test_every_rounding_between_floats():
    modes = [None, *(f"ct.RoundingMode.{mode.name}" for mode in list(RoundingMode)[:5])]
    table = product(FLOATS, FLOATS, modes)
    assert_holds(
        checks.front_end,
        [code("{}.astype({}, rounding_mode={})", Tile(x, (2,)), y, mode) for x, y, mode in table],
    )


def test_constants_fold_as_nvidias_do():
    expressions = [
        "0.1 + 0.2 == 0.3",
        "ct.float64(0.1)",
        "ct.float64('0.1')",
        "ct.float64(1) * (1 / 3)",
        "ct.float16(1.00048828125 + 1e-9)",
        "ct.uint8(300)",
        "ct.uint8(300.0)",
        "ct.uint8(-0.7)",
        "ct.full((), 300.0, ct.uint8)",
        "ct.int8(1) & True",
        "divmod(ct.int32(3), 2.0)",
        "ct.minimum(ct.float32(math.nan), 16)",
        "ct.int32(2) ** 40",
        "ct.wrapping_mul(ct.int8(100), 3)",
    ]
    assert_holds(checks.front_end, [code(expression) for expression in expressions])


def test_random_calls_build_where_we_say_so():
    assert_holds(checks.back_end, calls(range(2)))


_FP4, _PAIR = dt.float4_e2m1fn, Tile(dt.int32, (2,))
_BACK_END_FAULTS = [
    code("ct.store({}, (0, 0), {})", Array(dt.int32, 2), _PAIR),
    code("ct.load({}, 0, 4, padding_mode=ct.PaddingMode.NEG_INF)", Array(dt.int32, 1)),
    code("ct.load({}, 0, 4, padding_mode=ct.PaddingMode.NEG_INF)", Array(dt.float8_e4m3fn, 1)),
    code("ct.load({}, (), ())", Array(dt.int32, 0)),
    code("ct.load({}, (0, {}), (2, 2))", Array(dt.int32, 2), Tile(dt.int16)),
    code("ct.gather({}, {})", Array(_FP4, 1), _PAIR),
    code("ct.load_advanced_indexing({}, ({}, ct.Slice(0, 4)))", Array(dt.int32, 2), Tile(dt.int16, (2,))),
    code("ct.load_advanced_indexing({}, (ct.Slice(0, 4), {}))", Array(_FP4, 2), _PAIR),
    code("ct.where({} > 0, {}, 0.0)", _PAIR, Tile(_FP4, (2,))),
    code("ct.arange(512, dtype=ct.uint8)"),
    code("ct.zeros((8192, 4096), ct.int8)"),
    code("ct.bitcast({}, ct.tfloat32)", _PAIR),
    code("{}.astype(ct.float8_e8m0fnu)", _PAIR),
    code("{}.permute((0,))", _PAIR),
    code("{}.extract({}, 1)", _PAIR, Tile(dt.int64)),
    code("ct.exp({})", Tile(dt.float8_e5m2, (2,))),
    code("ct.reduce({}, 0, lambda a, b: a, 0)", Tile(dt.tfloat32, (2,))),
    code("ct.assume_divisible_by({}, 24)", Tile(dt.int32)),
    code("{} @ {}", *[Tile(dt.float16, (2, 2, 4, 4))] * 2),
]


@pytest.mark.parametrize("call", _BACK_END_FAULTS, ids=str)
def test_faults_that_only_the_back_end_finds(call):
    assert compilers.ours(call)[0].error == compilers.BACK_END
    assert_holds(checks.back_end, [call])


def test_knowing_less_makes_no_false_error():
    assert_holds(checks.no_false_errors, calls(range(15)))


def test_symbolic_shapes_survive():
    assert_holds(checks.shapes_survive, calls(range(15)))


def test_what_is_wrong_for_every_instantiation_stays_an_error():
    assert_holds(checks.certain_errors_stay, calls(range(15)))
