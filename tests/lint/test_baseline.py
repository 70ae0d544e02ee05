import json

import pytest

from support.lint_command import BROKEN, CLEAN, FIXABLE, WARNED

BASELINE = ("--baseline", "known.json")
# As release 0.1 writes it. Every later release must read this.
STORED = """\
{
  "version": 1,
  "findings": [
    {
      "path": "src/k.py",
      "rule": "discarded-result",
      "function": "copy",
      "kernel": "copy",
      "code": "ct.exp(x)",
      "count": 1
    }
  ]
}
"""


def test_only_new_findings_remain_after_lines_move(folder):
    folder.write({"src/k.py": WARNED, "pyproject.toml": "[tool.tilescope]\nbaseline = 'known.json'"})
    assert folder.lint("--write-baseline") == (0, "Recorded 1 finding in known.json.\n", "")
    assert folder.read("known.json").decode() == STORED
    moved = "# A licence.\n\n" + WARNED.replace("ct.exp(x)", "ct.exp( x )  # Why?").replace("\n", "\r\n")
    outcome = folder.write({"src/k.py": moved}).lint("--error-on-warning", cwd="src")
    assert outcome.status == 0
    assert "no findings (1 more in the baseline)" in outcome.out
    folder.write({"src/k.py": moved + "    ct.exp(x)\n", "src/new.py": WARNED})
    assert folder.check().findings == [
        ("src/k.py", 11, "discarded-result"),
        ("src/new.py", 8, "discarded-result"),
    ]


@pytest.mark.parametrize("saved", [STORED.replace("\n", "\r\n").encode("utf-8-sig"), STORED.encode("utf-16")])
def test_a_baseline_opens_as_windows_saves_it(folder, saved):
    assert folder.write({"src/k.py": WARNED, "known.json": saved}).check(*BASELINE).findings == []


def test_writing_for_one_file_keeps_the_others_and_drops_what_is_mended(folder):
    folder.write({"a.py": BROKEN, "b.py": BROKEN, "c.py": BROKEN, "d.py": FIXABLE}).lint(
        "--write-baseline", *BASELINE
    )
    assert folder.lint("--diff", *BASELINE).out == ""
    (folder.path / "c.py").unlink()
    folder.write({"a.py": CLEAN}).lint("a.py", "--write-baseline", *BASELINE)
    assert [entry["path"] for entry in json.loads(folder.read("known.json"))["findings"]] == ["b.py", "d.py"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (STORED.replace('"version": 1', '"version": 2'), "needs a newer tilescope"),
        (STORED.replace('"count": 1', '"count": "1"'), "finding 1 of the baseline"),
        ("<<<<<<< HEAD\n" + STORED, "not valid JSON"),
        ("[]", "not a baseline"),
    ],
    ids=["newer", "field", "conflict", "other"],
)
def test_a_bad_baseline_is_refused_and_never_overwritten(folder, content, words):
    status, _, err = folder.write({"k.py": BROKEN, "known.json": content}).lint("--write-baseline", *BASELINE)
    assert status == 2
    assert words in err
    assert folder.read("known.json").decode() == content


def test_a_missing_baseline_says_how_to_make_one(folder):
    assert "--write-baseline" in folder.write({"k.py": CLEAN}).lint(*BASELINE).err
