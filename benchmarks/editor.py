"""Times the real `tile-lsp` from an edit to its diagnostics, beside NVIDIA's warm front end, and weighs it.
Run it on a quiet machine.

python benchmarks/editor.py [latency] [length] [memory] [--every N] [--rounds N] [--verbose]
"""

import argparse
import ast
import io
import re
import shutil
import sys
import tempfile
import warnings
from itertools import count, cycle, groupby
from pathlib import Path
from statistics import mean, median
from time import perf_counter
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import oracle
from support.excerpts import published_kernels, with_signature
from support.lsp import Editor
from support.published import package_root

LENGTHENED = ("softmax", "rms_norm", "matmul", "attention", "rope")
SOAKED = ("softmax", "transpose", "silu_and_mul", "dropout")
FAILURES = ("internal-error", "too-large", "python-syntax", "bad-signature")
EDITS = 5000
_numbers = count(10_000)


class Timing(NamedTuple):
    theirs: float
    ours: float
    signatures: int
    kernel: str


class Typist:
    """Adds a last line to an open kernel and changes its number, to one that no cache has seen."""

    def __init__(self, editor, file, name):
        self.editor, self.file = editor, file
        text = editor.texts[file]
        node = next(node for node in ast.parse(text).body if getattr(node, "name", None) == name)
        end = len("\n".join(text.split("\n")[: node.end_lineno]))
        line = f"\n{' ' * node.body[0].col_offset}edited = ct.bid(0) + "
        editor.edit(file, end, end, f"{line}00000")
        self.offset = end + len(line)
        editor.compiled()

    def seconds(self):
        """From sending an edit to having its diagnostics."""
        change = self.editor.prepare_edit(self.file, self.offset, self.offset + 5, str(next(_numbers)))
        start = perf_counter()
        self.editor.write(change)
        diagnostics = self.editor.pushed(self.file)
        seconds = perf_counter() - start
        if any(each.get("code") in FAILURES for each in diagnostics):
            sys.exit(f"the edit of {self.file} was not analysed: {diagnostics}")
        return seconds


def time_edits(editor, file, name, rounds, between):
    """Also gives the number of signatures that an edit is checked for, beside the body alone."""
    typist, times = Typist(editor, file, name), []
    for _ in range(rounds):
        before = editor.compiled()
        times.append(typist.seconds())
        if not (compilations := editor.compiled() - before):
            sys.exit(f"the edit of {name} compiled nothing")
        between()
    return median(times), compilations - 1


def beside_nvidia(editor, file, kernel, rounds):
    """The two take turns, so that a slow moment of the machine hits both. NVIDIA's compiler is warm: the
    module is imported and the signature made beforehand. It stops at bytecode."""
    theirs = []
    with oracle.module_of(kernel.excerpt) as module, warnings.catch_warnings(action="ignore"):
        live = getattr(module, kernel.name)
        signatures = [oracle.kernel_signature(live, kernel.signature)]

        def compile_theirs():
            start = perf_counter()
            oracle.compilation.export_kernel(
                live, signatures, io.BytesIO(), gpu_code="sm_90", output_format="tileir_bytecode"
            )
            theirs.append(perf_counter() - start)

        compile_theirs()
        ours, count = time_edits(editor, file, kernel.name, rounds, compile_theirs)
    return Timing(median(theirs[1:]), ours, count, kernel.name)


def latency(editor, kernels, arguments):
    alone, in_place = [], []
    for file, group in groupby(kernels[:: arguments.every], lambda kernel: kernel.file):
        editor.open(file)
        for kernel in group:
            editor.open("excerpt.py", with_signature(kernel.excerpt, kernel.name, kernel.signature)[0])
            alone.append(beside_nvidia(editor, "excerpt.py", kernel, arguments.rounds))
            editor.close("excerpt.py")
            in_place.append(beside_nvidia(editor, file, kernel, arguments.rounds))
            if arguments.verbose:
                times = alone[-1].theirs, alone[-1].ours, in_place[-1].ours
                print(*(f"{1000 * seconds:7.1f} ms" for seconds in times), kernel.name, flush=True)
        editor.close(file)
    print(f"{len(alone)} kernels. NVIDIA, one signature: {1000 * median(row.theirs for row in alone):.1f} ms")
    whole = (
        f"its whole file, where launches make it {mean(row.signatures for row in in_place):.1f} signatures"
    )
    for label, rows in (("the same text and signature", alone), (whole, in_place)):
        ratios = sorted((row.theirs / row.ours, row.kernel) for row in rows)
        print(
            f"{label}: median {1000 * median(row.ours for row in rows):.1f} ms;"
            f" {median(ratio for ratio, _ in ratios):.1f} times faster at the median,"
            f" {ratios[0][0]:.1f} at worst ({ratios[0][1]});"
            f" slower on {sum(ratio < 1 for ratio, _ in ratios)} kernels"
        )


def first_kernels(kernels, modules):
    return [
        next(each for each in kernels if each.file == f"tilegym/ops/cutile/{name}.py") for name in modules
    ]


def tenfold(text):
    """Nine more copies of the text, whose functions, classes and variables have other names."""
    names = re.findall(r"^(?:def |class |(?=\w+ =))(\w+)", text, re.MULTILINE)
    own = re.compile(rf"(?<![\w.])(?:{'|'.join(names)})\b")
    return text + "".join(own.sub(rf"\g<0>_{copy}", text) for copy in range(9))


def length(editor, kernels, arguments):
    """A second server has the longer files, so that the two can take turns."""
    editors = editor, Editor(editor.folder)
    for kernel in first_kernels(kernels, LENGTHENED):
        text = (editor.folder / kernel.file).read_text("utf-8")
        for each, version in zip(editors, (text, tenfold(text)), strict=True):
            each.open(kernel.file, version)
        typists = [Typist(each, kernel.file, kernel.name) for each in editors]
        turns = [[typist.seconds() for typist in typists] for _ in range(10 * arguments.rounds)]
        times = [median(column) for column in zip(*turns, strict=True)]
        for each in editors:
            each.close(kernel.file)
        print(
            f"{kernel.name}: {1000 * times[0]:.1f} ms in {len(text.splitlines())} lines,"
            f" and {times[1] / times[0]:.2f} times that in a file ten times longer"
        )
    editors[1].stop()


def memory(editor, kernels, arguments):
    editor.configure(checkClosedFiles=True)
    print(f"every file of tilegym checked: {editor.megabytes():.0f} MB")
    typists = []
    for kernel in first_kernels(kernels, SOAKED):
        editor.open(kernel.file)
        typists.append(Typist(editor, kernel.file, kernel.name))
    edits = EDITS // arguments.every
    for number, typist in zip(range(1, edits + 1), cycle(typists)):
        typist.seconds()
        if number % (edits // 5) == 0:
            print(f"after {number} edits: {editor.megabytes():.0f} MB", flush=True)


def main():
    parts = {part.__name__: part for part in (latency, length, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--every", type=int, default=1, help="do only every Nth kernel and edit")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--verbose", action="store_true", help="print each kernel's three times")
    arguments = parser.parse_args()
    if not set(arguments.parts) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    kernels = sorted(each for each in published_kernels() if each.file.startswith("tilegym/"))
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(package_root("tilegym"), Path(scratch, "tilegym"))
        for kernel in kernels:
            path = Path(scratch, kernel.file)
            path.write_text(
                with_signature(path.read_text("utf-8"), kernel.name, kernel.signature)[0], "utf-8"
            )
        for name in arguments.parts:
            editor = Editor(scratch)
            try:
                parts[name](editor, kernels, arguments)
            finally:
                editor.stop()


if __name__ == "__main__":
    main()
