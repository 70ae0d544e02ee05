"""A project on disk with a workspace over it, for tests of the analyzer's core."""

import re
import textwrap

from tile_analyzer.settings import Settings
from tile_analyzer.workspace import Workspace

HEADER = "import cuda.tile as ct\n"
_MARK = re.compile(r"#\s*(error|warning): ([\w-]+)$")


def _summary(result):
    kernels = [
        (each.name, each.span, each.coverage, [(one.origin, one.place) for one in each.instantiations])
        for each in result.kernels + result.callers
    ]
    return result.diagnostics, kernels


class Project:
    def __init__(self, root, files, **settings):
        self.root = root
        self.settings = Settings(root, **settings)
        self.texts = {}
        self.workspace = self.fresh()
        for name, text in files.items():
            self.write(name, textwrap.dedent(text).lstrip("\n"))

    def fresh(self):
        return Workspace([str(self.root)], self.settings)

    def path(self, name):
        return str(self.root / name)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text, encoding="utf-8")
        self.texts[name] = text
        self.workspace.file_changed(self.path(name))

    def delete(self, name):
        (self.root / name).unlink()
        del self.texts[name]
        self.workspace.file_changed(self.path(name))

    def type(self, name, text):
        """An edit that is not saved."""
        self.texts[name] = text
        self.workspace.open(self.path(name), text)

    def replace(self, name, old, new):
        assert old in self.texts[name]
        self.type(name, self.texts[name].replace(old, new, 1))

    def check(self, name="main.py"):
        return self.workspace.check(self.path(name))

    def lookup(self, variable, name="main.py"):
        return self.workspace.module(self.path(name)).lookup(variable)

    def recompiles(self):
        """Checks every file, and counts the compilations that this took."""
        before = self.workspace.kernels_compiled
        for name in self.texts:
            self.check(name)
        return self.workspace.kernels_compiled - before

    def assert_as_fresh(self):
        fresh = self.fresh()
        for path, text in self.workspace.files.overlays.items():
            fresh.open(path, text)
        for name in self.texts:
            result = self.check(name)
            assert _summary(result) == _summary(fresh.check(self.path(name))), self.texts
            assert "internal-error" not in [each.rule for each in result.diagnostics], self.texts

    def assert_marks(self):
        """The errors and warnings are just those on the lines that end in `# error: RULE` or the like."""
        expected = {
            (self.path(name), number, *mark.groups())
            for name, text in self.texts.items()
            for number, line in enumerate(text.split("\n"), 1)
            if (mark := _MARK.search(line))
        }
        found = {
            (each.rule, each.stack): each for name in self.texts for each in self.check(name).diagnostics
        }
        shown = [each for each in found.values() if each.severity != "info"]
        actual = [(each.span.path, each.span.line, each.severity, each.rule) for each in shown]
        assert sorted(actual) == sorted(expected), shown
