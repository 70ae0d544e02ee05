"""What is fuzzed. Each target yields (input, action) pairs for ever. An action raises on a fault of ours."""

import os
import re
import signal
import traceback
from functools import partial
from itertools import islice
from pathlib import Path

from fuzz.mutations import ODD_VALUES, PIECES, Mutator, scrambled
from support.excerpts import published_kernels, with_signature
from support.project import Project
from tile_compiler.ir.verifier import verify
from tile_compiler.render import Renderer
from tile_runtime.commands.trace import read_trace

CASES = sorted((Path(__file__).parents[1] / "cases").glob("[bce]*/*.py"))
HANG = 10  # CPU seconds.
_RUN = 25  # Mutants in a row of one file. They come as edits, so they try the cache too.
_TYPES = [
    *(
        "float32[N]",
        "int8[()]",
        "bool_[_, 0]",
        "float16[M, N] @ (N, 1)",
        "float32[N] @ (0,)",
        "int64",
        "bool_",
    ),
    *(
        "list[float32[N]]",
        "tuple[float32[N], int32]",
        "float4_e2m1fn[N, N, N]",
        "float32[2**40]",
        "tuple[()]",
    ),
]


class Crash(Exception):
    pass


class Hang(BaseException):
    """No handler of the product's may take it for a fault of the input."""


def _real_kernel(generator):
    """Shorter ones more often: they give more inputs for the time."""
    kernel = min(generator.choices(published_kernels(), k=2), key=lambda each: len(each.excerpt))
    return with_signature(kernel.excerpt, kernel.name, kernel.signature)[0], kernel


def _render(diagnostics, lines):
    renderer = Renderer(lambda path: lines)
    for diagnostic in diagnostics:
        renderer.full(diagnostic)
        if min(diagnostic.span[1:]) < 1:
            raise Crash(f"{diagnostic.rule} is placed before the start")


def _analyse(project, text):
    project.type("main.py", text)
    result = project.workspace.check(project.path("main.py"), explicit=True)
    for each in result.diagnostics:
        # The second is a stack overflow, for which no mutant is deep enough.
        if each.rule == "internal-error" or each.message.startswith("tilescope stopped"):
            raise Crash(each.message)
    _render(result.diagnostics, project.workspace.module(project.path("main.py")).lines)
    for instantiation in (
        each for kernel in result.kernels if not kernel.helper for each in kernel.instantiations
    ):
        if instantiation.compilation.complete:
            verify(instantiation.compilation.kernel)


def front_end(generator, folder):
    """The cases bring host code."""
    project = Project(folder, {})
    while True:
        text = generator.choice(CASES).read_text() if generator.random() < 0.3 else _real_kernel(generator)[0]
        mutator = Mutator(generator, text)
        for _ in range(_RUN):
            text = mutator.mutant()
            yield text, partial(_analyse, project, text)


def _changed_comment(generator, comment):
    values = list(re.finditer(r"(?<==)[^,]+|: \w+(\[[^\]]*\])?|\b_\b", comment))
    if generator.random() < 0.4 or not values:
        return scrambled(generator, comment).replace("\n", "\n#")
    old = generator.choice(values)
    new = generator.choice([f": {generator.choice(_TYPES)}", f"={generator.choice(ODD_VALUES)}"])
    return comment[: old.start()] + (new if old[0][0] == ":" else new.lstrip(":= ")) + comment[old.end() :]


def comments(generator, folder):
    project = Project(folder, {})
    while True:
        text, kernel = _real_kernel(generator)
        line = f"# tile-sig: {kernel.signature}"
        scalars = ", ".join(re.findall(r"\w+=[^,]+", kernel.signature))
        forms = [line, line.replace("sig", "contract", 1), line.replace(", ", ",\n#   ", 3)]
        forms += [f"{line}\n# tile-run: grid=(cdiv(N, 4), 2), N=100, {scalars}", "# tile-run: grid=(1,), M=8"]
        forms += [f"{line}\nN = 1  # tile-lint: ignore[tile-size, store-race]"]
        for _ in range(_RUN):
            comment = generator.choice(forms)
            for _ in range(generator.choice([1, 1, 2, 4])):
                comment = _changed_comment(generator, comment)
            changed = text.replace(line, comment)
            yield changed, partial(_analyse, project, changed)


def _logs(generator, path, lines, name):
    """As NVIDIA's compiler, Python and TileLang report a failure in this kernel."""
    first, second = (generator.randrange(len(lines)) for _ in range(2))
    frame = f'  "{path}", line {first + 1}, col 5-20, in {name}:\n    {lines[first]}\n    ^^^^^^\n'
    inner = f'  "{path}", lines {second + 1}--{second + 2}, col 9-12, in helper:\n    {lines[second]}\n'
    host = f'Traceback (most recent call last):\n  File "{path}", line {first + 1}, in <module>\n    run()\n'
    error = "cuda.tile._exception.TypeCheckingError: no\n"
    return [
        host + error + frame + inner,
        host + error + "Unknown location\n",
        "".join(f"E   {line}\n" for line in (error + frame).splitlines()),
        "".join(f"[rank0]: {line}\n" for line in (host + error + frame).splitlines()),
        f"{path}:{first + 1}: tile block: [2, 0, 0], position: [44, 1]: too small\n",
        f"Device assert failed: too small\n  at {path}:{first + 1} in {name}\n  at k.py:{second} in f\n",
    ]


def _read(log, folder, lines):
    _render(read_trace(log, str(folder), lambda path, line: None), lines)


def traces(generator, folder):
    while True:
        text, kernel = _real_kernel(generator)
        (folder / "main.py").write_text(text, encoding="utf-8")
        lines = text.split("\n")
        for _ in range(_RUN):
            path = generator.choice([folder / "main.py", "main.py", "/elsewhere/main.py", r"C:\a b\main.py"])
            log = "".join(generator.choices(_logs(generator, path, lines, kernel.name), k=2))
            for _ in range(generator.randint(1, 6)):
                log = scrambled(generator, log, [*PIECES, "/", "..", "a" * 300, "line ", ", col 0-0"])
            yield log, partial(_read, log, folder, lines)


TARGETS = {target.__name__: target for target in (front_end, comments, traces)}


def _hang(number, frame):
    raise Hang


def _cause(error):
    if isinstance(error, Crash):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-2 if isinstance(error, Hang) else -1]
    return f"{type(error).__name__}: {str(error)[:200]} ({os.path.basename(frame.filename)}, {frame.name})"


def failures(inputs, count):
    """Each input that is at fault, with its cause."""
    before = signal.signal(signal.SIGPROF, _hang)
    try:
        for text, action in islice(inputs, count):
            signal.setitimer(signal.ITIMER_PROF, HANG)
            try:
                action()
            except (Exception, Hang) as error:
                yield _cause(error), text
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
