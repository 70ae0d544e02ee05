import random

import pytest

from support.lint_command import BROKEN, CALLER, CLEAN, HELPERS, WARNED, git
from tile_analyzer.discovery import source_files
from tile_analyzer.settings import Settings, SettingsError, find_settings

TABLE = "[tool.tilescope]\n"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (TABLE + "search_paths = []", "unknown key `search_paths`; the nearest is `search-paths`"),
        (TABLE + "ignore = ['tilesize']", "ignore: unknown rule `tilesize`; the nearest is `tile-size`"),
        (TABLE + "severity.tile-size = 'warn'", '"error", "warning" or "info"'),
        (TABLE + "per-file-ignores.'a.py' = ['tile-sise']", "the nearest is `tile-size`"),
        (TABLE + "select = 'tile-size'", "expected a list of strings"),
        (TABLE + "arch = 'sm_75'", "from sm_80 on"),
        (TABLE + "arch = 'hopper'", 'such as "sm_90"'),
        (TABLE + "cutile-version = 1.7", 'a string from "1.0" to "1.9"'),
        (TABLE + "cutile-version = '1.10'", 'a string from "1.0" to "1.9"'),
        (TABLE + "search-paths = ['gone']", "gone is not a folder"),
        (TABLE + "exclude = ['a\\']", "bad pattern"),
        (TABLE + "exclude = ['src\\gen']", "forward slashes"),
        ("[tool.tile-lint]\nignore = []", "settings belong in [tool.tilescope]"),
        (TABLE + "arch = ", "not valid TOML"),
        ("[tool]\ntilescope = 1", "expected a table"),
        (TABLE.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_setting_names_its_file_and_cause(folder, content, words):
    folder.write({"pyproject.toml": content})
    with pytest.raises(SettingsError) as caught:
        find_settings(folder.path)
    assert words in str(caught.value)
    assert "pyproject.toml" in str(caught.value)


def test_a_bom_and_crlf_change_nothing_and_the_nearest_table_wins(folder):
    table = f"\ufeff# é\n{TABLE}arch = 'sm_90a'\ncutile-version = '1.7.0'\n".replace("\n", "\r\n")
    folder.write({"pyproject.toml": table, "a/pyproject.toml": "[not ours", "b/pyproject.toml": TABLE})
    assert find_settings(folder.path / "a") == Settings(folder.path, arch=90, cutile_version=(1, 7))
    assert find_settings(folder.path / "b") == Settings(folder.path / "b")


def unignored(top):
    listed = git(top, "-c", "core.excludesFile=", "ls-files", "-z", "--others", "--exclude-standard", "*.py")
    return sorted(str(top / name) for name in listed.split("\0")[:-1])


def test_files_are_ignored_as_git_ignores_them(folder):
    names = ["a.py", "gen.py", "keep_gen.py", "build/a.py", "é x.py"]
    folder.write({f"{place}{name}": "" for name in names for place in ("", "sub/", "sub/deep/", "other/")})
    folder.write(
        {
            ".gitignore": "\ufeff*gen.py\r\n!keep_*\r\n/build/\r\nbad\\\r\nother/**/a.py\r\n",
            "sub/.gitignore": "# note\n/a.py\n!gen.py\ndeep/build\né x.py \n",
        }
    )
    git(folder.path, "init")
    (folder.path / ".git/info").mkdir(exist_ok=True)
    (folder.path / ".git/info/exclude").write_text("other/keep_gen.py\n/a.py\n")
    for top in (folder.path, folder.path / "sub/deep"):
        assert sorted(source_files(top, Settings())) == unignored(top)
    assert len(list(source_files(folder.path / "build", Settings()))) == 1  # Named, so wanted.


def test_random_patterns_agree_with_git(folder):
    rng = random.Random(3)
    names = ["a", "ab", "b*", "[a]", "!a", "#a", "a "]
    folders = ["", *(f"{name}/" for name in names), *(f"a/{name}/" for name in names), "a/a/a/", "ab/a/ab/"]
    folder.write({f"{place}{name}.py": "" for place in folders for name in names})
    git(folder.path, "init")
    segments = [
        *names,
        "*",
        "**",
        "**",
        "a*",
        "?",
        "[!a]*",
        "[^a]*",
        "[a-c]b",
        r"b\*",
        r"\[a]",
        r"\!a",
        r"a\ ",
    ]

    def pattern():
        path = "/".join(rng.choices(segments, k=rng.choice([1, 1, 2, 3])))
        return rng.choice(["", "", "!", "/", "!/"]) + path + rng.choice(["", "", ".py", ".py ", "/", "\\"])

    sizes = set()
    for _ in range(150):
        texts = {name: "\n".join(pattern() for _ in range(4)) for name in (".gitignore", "a/.gitignore")}
        expected = unignored(folder.write(texts).path)
        assert sorted(source_files(folder.path, Settings())) == expected, texts
        sizes.add(len(expected))
    assert len(sizes) > 30


def test_a_project_that_is_no_repository_still_has_its_gitignore(folder):
    folder.write({"pyproject.toml": "", ".gitignore": "gen/", "src/gen/k.py": BROKEN, "src/k.py": CLEAN})
    assert folder.check("src").findings == []


def test_environments_and_hidden_folders_are_left_out(folder):
    folder.write({"env/pyvenv.cfg": "", "env/a.py": "", ".ipynb_checkpoints/a.ipynb": "", "a.py": ""})
    assert list(source_files(folder.path, Settings())) == [str(folder.path / "a.py")]


def test_severities_excludes_per_file_ignores_and_nested_projects(folder):
    table = """
        exclude = ["vendor"]
        severity = { discarded-result = "error" }
        per-file-ignores = { "tests/*.py" = ["tile-size"] }
    """
    folder.write(dict.fromkeys(("vendor/k.py", "tests/k.py", "inner/k.py", "k.py"), BROKEN))
    folder.write({"pyproject.toml": TABLE + table, "w.py": WARNED})
    folder.write({"inner/pyproject.toml": TABLE + "ignore = ['tile-size']"})
    outcome = folder.check()
    assert outcome.findings == [("k.py", 6, "tile-size"), ("w.py", 8, "discarded-result")]
    assert outcome.json["diagnostics"][1]["severity"] == "error"
    assert folder.check("vendor/k.py").status == 1
    assert folder.check("vendor/k.py", "--force-exclude").status == 0
    assert folder.check("--select", "tile-size", cwd="inner").status == 1
    assert folder.check("inner", "--config", "pyproject.toml").status == 1


def test_search_paths_find_helpers(folder):
    folder.write({"pyproject.toml": TABLE, "k.py": CALLER, "third/party/helpers.py": HELPERS})
    assert folder.check("k.py").findings == []
    folder.write({"pyproject.toml": TABLE + "search-paths = ['third/party']"})
    assert folder.check("k.py").findings == [("third/party/helpers.py", 4, "shape-mismatch")]


def test_arch_and_version_reach_the_compiler_and_flags_override_them(folder):
    folder.write({"fp8.py": CLEAN.replace("float32", "float8_e4m3fn")})
    folder.write({"new.py": CLEAN.replace(", x)", ", ct.atan2(x, x))")})
    folder.write({"pyproject.toml": TABLE + "arch = 'sm_80'\ncutile-version = '1.1'"})
    assert {(path, rule) for path, _, rule in folder.check().findings} == {
        ("fp8.py", "unsupported-feature"),
        ("new.py", "unsupported-feature"),
    }
    assert folder.check("--arch", "sm_90", "--cutile-version", "1.9").findings == []
