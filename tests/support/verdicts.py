"""Our compiler's errors for a text, in the terms of the oracle's verdicts."""

from pathlib import Path

from support.oracle import Verdict
from tile_analyzer.settings import Settings
from tile_analyzer.workspace import Workspace
from tile_compiler.comments.kernels import read_text

PATH = "/example.py"
_FRONT_END_ONLY = Settings(Path("/"))


class Checked:
    """The kernel `name` of `source`."""

    def __init__(self, source, name="kernel", settings=_FRONT_END_ONLY, observe=False):
        self.workspace = Workspace([], settings, observe=observe)
        self.workspace.open(PATH, source)
        self.kernel = self.workspace.module(PATH).lookup(name)

    def compile(self, signature=""):
        """For the text of a `# tile-sig:`; without one, from the body alone."""
        node, annotations = self.kernel.function.node, self.kernel.annotations
        comments = read_text(f"# tile-sig: {signature}", node, annotations, PATH)
        assert not comments.errors
        return self.workspace.compile(self.kernel, comments.signatures[0].signature)


def as_verdict(diagnostic):
    return Verdict(diagnostic.kind, diagnostic.span.path, diagnostic.span.line, diagnostic.message)


def errors_of(compilation):
    return [as_verdict(finding.resolve()) for finding in compilation.findings]


def agrees(ours, theirs):
    """Where NVIDIA's compiler names no line, any will do."""
    return ours.kind == theirs.kind and theirs.line in (None, ours.line)


def reported_errors(source):
    """What `tile-lint` reports as errors."""
    workspace = Workspace([], _FRONT_END_ONLY)
    workspace.open(PATH, source)
    return [as_verdict(each) for each in workspace.check(PATH).diagnostics if each.severity == "error"]
