from tile_compiler.diagnostics import Diagnostic, Related
from tile_compiler.locations import Frame, Span
from tile_compiler.render import Renderer


def at(line, column, end_column, path="k.py"):
    return Span(path, line, column, line, end_column)


def render(diagnostic, **files):
    return Renderer(lambda path: files.get(path.removesuffix(".py"), [])).full(diagnostic)


def test_operands_call_chain_and_help():
    found = Diagnostic(
        "shape-mismatch",
        "16 and 32 differ",
        (Frame(at(1, 8, 13, "h.py"), "add"), Frame(at(2, 5, 14), "kernel")),
        kind="TileTypeError",
        related=(Related(at(1, 8, 9, "h.py"), "float32[16]"), Related(at(1, 12, 13, "h.py"), "float32[32]")),
        help="reshape one",
    )
    assert render(found, h=["return a + b"], k=["", "c = add(x, y)"]).split("\n") == [
        "error[shape-mismatch]: TileTypeError: 16 and 32 differ",
        " --> h.py:1:8 in add",
        "  |",
        "1 | return a + b",
        "  |        ^^^^^",
        "  |        - float32[16]",
        "  |            - float32[32]",
        "  |",
        " ::: k.py:2:5 in kernel",
        "  |",
        "2 | c = add(x, y)",
        "  |     --------- called from here",
        "  |",
        "  = help: reshape one",
    ]


def test_a_note_on_a_long_call_marks_only_its_first_line():
    lines = ["x = f(", "    a)", "launch(", "    stream,", ")"]
    note = Related(Span("k.py", 3, 1, 5, 2), "here")
    found = Diagnostic("r", "m", (Frame(Span("k.py", 1, 5, 2, 7), "k"),), related=(note,))
    assert [row[4:] for row in render(found, k=lines).split("\n")[3:-1]] == [
        *("x = f(", "    ^^", "    a)", "    ^^"),
        *("launch(", "------- here"),
    ]


def test_carets_stand_under_tabs_wide_and_combining_characters():
    line = "\tf('漢😀e\u0301', 名)"
    found = Diagnostic("r", "m", (Frame(at(1, 12, 13), "k"),))
    assert render(found, k=[line]).split("\n")[3:5] == [
        "1 |     f('漢😀e\u0301', 名)",
        "  | " + " " * 15 + "^^",
    ]


def test_run_time_facts_and_a_file_that_is_gone():
    stack = (Frame(at(3, 1, 2), "k"),)
    values = {"x": -1.0624029636383057, "y": 1 / 3, "z": 1e300, "n": 7}
    found = Diagnostic("device-assert", "bad", stack, block=(2, 0, 0), position=(44,), values=values)
    assert render(found).split("\n")[1:] == [
        " --> k.py:3:1 in k",
        "  = block: (2, 0, 0)",
        "  = element: [44]",
        "  = value: x = -1.062403",
        "  = value: y = 0.3333333333333333",
        "  = value: z = 1e+300",
        "  = value: n = 7",
    ]


def test_users_text_cannot_steer_the_terminal():
    nasty = "\x1b[2J\r\x9b\u202e\ud800"
    span = at(1, 1, 3, f"{nasty}\n.py")
    found = Diagnostic("r", nasty, (Frame(span, nasty),), related=(Related(span, nasty),), help=nasty)
    renderer = Renderer(lambda path: [nasty])
    assert renderer.concise(found).isprintable()
    assert renderer.full(found).replace("\n", "").isprintable()


def test_long_lines_and_deep_stacks_stay_short():
    frames = tuple(Frame(at(1, 50_001 + depth % 2, 50_004), "f") for depth in range(1000))
    text = render(Diagnostic("r", "m", frames), k=["x" * 50_000 + "bad" + "x" * 50_000])
    code, carets = text.split("\n")[3:5]
    assert code.index("bad") == carets.index("^^^")
    assert "987 more calls" in text
    assert len(text) < 10_000
