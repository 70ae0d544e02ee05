import os
import shutil
import stat
import subprocess

import pytest

from support.lint_command import FIXABLE, FIXED, REPOSITORY, notebook
from tile_analyzer.lint.documents import write_atomically
from tile_analyzer.settings import SettingsError


def accented(source):
    return source.replace("    ct.store", "    é = 1; ct.store")


SAVED = {
    "plain.py": lambda source: source.encode(),
    "windows.py": lambda source: accented(source).replace("\n", "\r\n").encode("utf-8-sig"),
    "mixed.py": lambda source: source.replace("\n", "\r\n", 3).replace("    ", "\t").rstrip().encode(),
    "latin 1.py": lambda source: f"# coding: latin-1\n\f\n{accented(source)}".encode("latin-1"),
    "n.ipynb": lambda source: notebook("#!md é", "%pip list", source).replace("\n", "\r\n").encode(),
}


def test_fix_changes_only_the_fault_and_only_once(folder):
    folder.write({name: save(FIXABLE) for name, save in SAVED.items()})
    assert "`--fix` can mend 5" in folder.lint().out
    first = folder.lint("--fix")
    assert (first.status, first.out.splitlines()[0]) == (0, "Fixed 5 findings.")
    assert "Fixed" not in folder.lint("--fix").out
    assert {name: folder.read(name) for name in os.listdir(folder.path)} == {
        name: save(FIXED) for name, save in SAVED.items()
    }


def test_fixing_all_the_example_cases_settles_at_once_and_brings_no_error(folder):
    for name in ("bugs", "errors"):
        shutil.copytree(REPOSITORY / "tests" / "cases" / name, folder.path / name)

    def errors(outcome):
        found = outcome.json["diagnostics"]
        return {(each["path"], each["line"]) for each in found if each["severity"] == "error"}

    before, after = folder.check(), folder.check("--fix")
    assert errors(after) < errors(before)
    assert len(after.findings) <= len(before.findings) - 10
    assert folder.lint("--diff")[:2] == (0, "")


def test_diff_writes_nothing_and_is_a_patch(folder):
    folder.write({name: save(FIXABLE) for name, save in SAVED.items() if name != "latin 1.py"})
    status, patch, _ = folder.lint("--diff")
    assert (status, folder.read("plain.py")) == (1, FIXABLE.encode())
    subprocess.run(
        ["git", "apply", "-p0", "--whitespace=nowarn"], input=patch.encode(), cwd=folder.path, check=True
    )
    assert all(folder.read(name) == SAVED[name](FIXED) for name in os.listdir(folder.path))
    assert folder.lint("--diff")[:2] == (0, "")


def test_standard_input_is_fixed_to_standard_output(folder):
    outcome = folder.write({"k.py": "on disk"}).lint(
        "--fix", "--stdin-filename", "k.py", stdin=FIXABLE.encode()
    )
    assert outcome[:2] == (0, FIXED)
    assert folder.read("k.py") == b"on disk"


def test_a_fix_that_would_bring_an_error_is_held_back_even_if_that_rule_is_off(folder):
    uncovers = FIXABLE.replace(
        "    ct.store(Y, (ct.bid(0),), x)", "    ct.store(X, (ct.bid(0),), x.to(ct.float64))"
    )
    folder.write({"a.py": FIXABLE, "b.py": uncovers.replace("x.to(ct.float64))", "x.to(ct.float32) & 1)")})
    folder.write({"c.py": uncovers.replace("float64", "float32")})
    held = folder.read("b.py")
    out = folder.lint("--fix", "--ignore", "unsupported-dtype,unsupported-operand").out
    assert folder.read("a.py").decode() == FIXED
    assert folder.read("b.py") == held
    assert b"x.astype(ct.float32)" in folder.read("c.py")
    assert "Held back 1 change" in out


def test_only_named_files_and_selected_rules_are_fixed(folder):
    helper = "import cuda.tile as ct\ndef put(Y, x):\n    ct.store(Y, (ct.bid(0),), x)\n"
    caller = "from helpers import put\n" + FIXABLE.replace("ct.store(Y, (ct.bid(0),), x)", "put(Y, x)")
    folder.write({"helpers.py": helper, "k.py": caller})
    assert folder.lint("--fix", "k.py").status == 1
    folder.lint("--fix", "--select", "tile-size")
    assert folder.read("helpers.py").decode() == helper
    assert folder.lint("--fix").status == 0


def test_links_and_permissions_stay(folder):
    folder.write({"real/k.py": FIXABLE})
    (folder.path / "real/k.py").chmod(0o750)
    (folder.path / "link.py").symlink_to("real/k.py")
    folder.lint("--fix", "link.py")
    assert (folder.path / "link.py").is_symlink()
    assert folder.read("real/k.py").decode() == FIXED
    assert stat.S_IMODE((folder.path / "real/k.py").stat().st_mode) == 0o750


def test_a_failed_write_loses_nothing(folder, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    folder.write({"k.py": FIXABLE})
    with pytest.raises(SettingsError, match="No space left"):
        write_atomically(str(folder.path / "k.py"), b"new")
    assert (os.listdir(folder.path), folder.read("k.py")) == (["k.py"], FIXABLE.encode())
