"""Each input ends quickly in a proper finding, and hides nothing in another kernel or file."""

import os
import resource
import subprocess
import sys

import pytest

from support.lint_command import BROKEN, CLEAN, COMMAND

HEAD = CLEAN.rpartition("    ct.store")[0]
STORE = "    ct.store(Y, (ct.bid(0),), x)\n"
NEIGHBOUR = BROKEN.replace("def copy", "def neighbour")
DOUBLING = "def f0(x):\n    return x + 1\n" + "".join(
    f"def f{n + 1}(x):\n    return f{n}(f{n}(x))\n" for n in range(40)
)

# The source, and the rules of which it must break one.
KERNELS = {
    "nested brackets": (HEAD + f"    x = {'(' * 5000}x{')' * 5000}\n", {"too-large", "python-syntax"}),
    "long sum": (HEAD + f"    x = {' + '.join('x' * 900)}\n" + STORE, set()),
    "longer sum": (HEAD + f"    x = {' + '.join('x' * 50_000)}\n" + STORE, {"too-large"}),
    "many statements": (HEAD + "    x = x * 2 + 1\n" * 3000 + STORE, set()),
    "recursion": (HEAD + "    f(x)\ndef f(x):\n    return f(x + 1)\n", {"recursion-limit"}),
    "doubling helpers": (HEAD + "    x = f40(x)\n" + STORE + DOUBLING, {"too-large"}),
    "huge power": (HEAD + "    x = x + 9 ** 9 ** 9\n", {"too-large", "constant-range"}),
    "huge global": (HEAD + "    x = x + BIG\n" + STORE + "BIG = 9 ** 9 ** 9\nTEXT = 'a' * 10 ** 12\n", set()),
    "huge static value": (HEAD + "    x = x + ct.static_eval(len([0] * 10 ** 12))\n" + STORE, None),
    "endless static loop": (HEAD + "    x = x + ct.static_eval(sum(range(10 ** 15)))\n" + STORE, None),
    "unrolled work": (
        HEAD
        + "".join(f"{'    ' * depth}for i in ct.static_iter(range(1000)):\n" for depth in (1, 2, 3))
        + "                x = x + i\n",
        {"too-large"},
    ),
    "many branches": (
        HEAD
        + "".join(f"    if TILE % {n} == X.shape[0]:\n        x = x + {n}\n" for n in range(1, 300))
        + STORE,
        set(),
    ),
    "doubling tuples": (HEAD + "    x = (x, x)\n" * 60 + "    if ct.bid(0):\n        x = x\n", {"too-large"}),
    "doubling host code": (
        CLEAN + DOUBLING + "def run(x, y):\n    ct.launch(0, (f40(1),), copy, (x, y, 128))\n",
        set(),
    ),
    "nested loops": (
        HEAD
        + "".join(f"{'    ' * depth}for i{depth} in range(4):\n" for depth in range(1, 20))
        + f"{'    ' * 20}x = x + 1\n"
        + STORE,
        set(),
    ),
}


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def rules_beside_a_neighbour(folder, *args, **options):
    outcome = folder.write({"neighbour.py": BROKEN}).check(*args, preexec_fn=capped, **options)
    assert outcome.status == 1, outcome.err
    assert ("neighbour.py", 6, "tile-size") in outcome.findings
    return [rule for path, _, rule in outcome.findings if path != "neighbour.py"]


@pytest.mark.parametrize("name", KERNELS)
def test_hard_kernels(folder, name):
    source, expected = KERNELS[name]
    rules = rules_beside_a_neighbour(folder.write({"k.py": source + NEIGHBOUR}))
    rules.remove("tile-size")
    if expected is None:  # It may stay unknown.
        assert set(rules) <= {"too-large"}
    else:
        assert set(rules) <= expected
        assert len(rules) == bool(expected)


def test_a_50_mb_file(folder):
    folder.write({"k.py": CLEAN + "x = 1 + 2\n" * 5_000_000})
    assert rules_beside_a_neighbour(folder) == ["too-large"]
    assert len(folder.lint(preexec_fn=capped).out) < 5000


@pytest.mark.parametrize(
    "content",
    [CLEAN + "\0\0\0", CLEAN.encode() + b"# \xff\n", "# coding: rot13\n" + CLEAN],
    ids=["NUL", "byte", "codec"],
)
def test_bytes_that_are_not_python(folder, content):
    assert rules_beside_a_neighbour(folder.write({"k.py": content})) == ["python-syntax"]


def test_files_that_cannot_be_read_as_python_fail_nothing_unless_they_may_hold_kernels(folder):
    folder.write({"table.py": "x = 1\n" * 1_000_000, "old.py": b"# \xe9\n", "new.ipynb": "", "new.py": "if"})
    assert folder.write({"wide.py": CLEAN.encode("utf-16")}).check().findings == [
        ("wide.py", 1, "python-syntax")
    ]
    assert folder.check("--force-exclude", "table.py", "old.py", "new.ipynb", "new.py").findings == []
    assert len(folder.check("table.py", "old.py", "new.ipynb", "new.py").findings) == 4


def test_endless_input_and_output_that_cannot_be_written(folder):
    folder.write({"k.py": BROKEN})
    for redirection, words in (
        ("- </dev/zero", "over 100 MB"),
        (">/dev/full", "No space"),
        ("- <&-", "closed"),
    ):
        command = ["sh", "-c", f'"$0" {redirection}', COMMAND]
        done = subprocess.run(command, cwd=folder.path, capture_output=True, text=True, preexec_fn=capped)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert words in done.stderr


def test_import_cycles(folder):
    cycle = "from b import SIZE, f\nfrom b import *\n" + HEAD + "    x = f(x) + SIZE\n" + STORE
    folder.write({"a.py": cycle, "b.py": "from a import SIZE, f\nfrom a import *\n"})
    assert rules_beside_a_neighbour(folder) == []


def test_symlink_loops_and_pipes(folder):
    (folder.path / "loop").symlink_to(folder.path)
    (folder.path / "self.py").symlink_to("self.py")
    os.mkfifo(folder.path / "pipe.py")
    folder.write({"k.py": "from self import a\nfrom pipe import b\n" + HEAD + "    x = x + a + b\n" + STORE})
    assert rules_beside_a_neighbour(folder) == []
    assert folder.lint("self.py").status == 2


def test_an_unreadable_file(folder):
    folder.write({"secret.py": CLEAN})
    if os.geteuid():
        (folder.path / "secret.py").chmod(0)
    else:  # Permissions do not stop root, but no one can read this from its start.
        (folder.path / "secret.py").unlink()
        (folder.path / "secret.py").symlink_to("/proc/self/mem")
    assert len(rules_beside_a_neighbour(folder)) == 1
    assert "cannot" in folder.lint("secret.py").out


def renamed(name):
    return BROKEN.replace("x = ", f"{name} = ").replace(", x)", f", {name})")


SAVED = {
    "crlf": BROKEN.replace("\n", "\r\n").encode(),
    "cr": BROKEN.replace("\n", "\r").encode(),
    "bom": BROKEN.encode("utf-8-sig"),
    "no final newline": BROKEN.rstrip().encode(),
    "coding line": ("# coding: cp1252\n" + renamed("é").replace("\n\n", "\n")).encode("cp1252"),
    "form feed": BROKEN.replace("\n\n", "\n\f\n").replace("ct\n", "ct  # \f \u2028 \x85\n", 1).encode(),
    "tabs": BROKEN.replace("    x = ", "\tx    = ").replace("    ct", "\tct").encode(),
    "émoji 😀": renamed("名").replace("\n\n", "\n# 😀\n").encode(),
}


def test_files_as_people_save_them(folder):
    folder.write({"plain.py": BROKEN} | {f"{name}.py": content for name, content in SAVED.items()})
    found = {record["path"]: record for record in folder.check().json["diagnostics"]}
    keys = ("line", "column", "end_line", "end_column", "message")
    assert len(found) == len(SAVED) + 1
    for path, record in found.items():
        assert [record[key] for key in keys] == [found["plain.py"][key] for key in keys], path


def test_syntax_newer_than_this_python_says_so(folder):
    if sys.version_info >= (3, 14):
        pytest.skip("needs syntax that this Python lacks")
    [found] = folder.write({"k.py": CLEAN + "greeting = t'{1}'\n"}).check().json["diagnostics"]
    assert found["rule"] == "python-syntax"
    assert f"3.{sys.version_info.minor}" in f"{found['message']} {found['help']}"


@pytest.mark.parametrize("flags", [["--jobs", "2", "--output-format", "sarif"], ["--fix", "--coverage"]])
def test_nothing_is_executed(folder, flags):
    trap = "open('ran', 'w').close()"
    source = f"import traps\n{trap}\n" + HEAD.replace("@ct.kernel", f"@traps.wrap({trap})\n@ct.kernel")
    source += f"    ct.static_eval({trap})\n    ct.static_eval(__import__('traps'))\n"
    source += "    ct.static_eval(traps.f())\n"
    source += f"    ct.static_eval(eval({trap!r}))\n"
    source += f"# tile-sig: x={trap}\n@ct.kernel\ndef k(x: {trap} = {trap}): pass\n"
    modules = [
        "traps",
        "json",
        "difflib",
        "signal",
        "tomllib",
        "numpy",
        "torch",
        "cuda/tile",
        "sitecustomize",
    ]
    folder.write({f"{name}.py": f"{trap}\ndef f():\n    {trap}\n" for name in modules})
    outcome = folder.write({"k.py": source, ".gitignore": "*.o\n"}).lint(*flags)
    assert "bad-signature" in outcome.out
    assert not (folder.path / "ran").exists()
