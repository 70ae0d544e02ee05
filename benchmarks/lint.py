"""Times `tile-lint` beside its peers, as whole processes, in turns. Run it on a quiet machine.

python benchmarks/lint.py [--rounds N]
"""

import argparse
import ast
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.lint_command import COMMAND, ENVIRONMENT
from support.published import package_root

REAL_FILE = "tilegym/ops/cutile/softmax.py"
KERNEL = "_softmax_kernel"
FAULT = ("keepdims=True", "keepdim=True")
# Only the faulty kernel, without the rest of its package: the least that NVIDIA's compiler could be given.
NVIDIA_SCRIPT = """\
import io, math, torch
import cuda.tile as ct
from cuda.tile import RoundingMode as RMd, compilation as cc
ConstInt = ct.Constant[int]

{kernel}

array = cc.ArrayConstraint(
    ct.float32, 2, index_dtype=ct.int32, stride_lower_bound_incl=0,
    alias_groups=(), may_alias_internally=False
)
constraints = [array, array, *map(cc.ConstantConstraint, (64, 1024, 1000))]
signature = cc.KernelSignature(constraints, cc.CallingConvention.cutile_python_v3())
cc.export_kernel({name}, [signature], io.BytesIO(), gpu_code="sm_90", output_format="tileir_bytecode")
"""
# It times itself, so that the peer is not charged for starting Python.
PARSE_SCRIPT = """\
import ast, pathlib, time
texts = [path.read_bytes() for path in pathlib.Path("tilegym").rglob("*.py")]
start = time.perf_counter()
for text in texts:
    ast.parse(text)
print("seconds", time.perf_counter() - start)
"""


class Job(NamedTuple):
    command: list[str]
    folder: Path
    expected: str  # In its output, to show that it did the work.


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(job):
    start = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(job.command, cwd=job.folder, env=ENVIRONMENT, **pipes) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - start
    if job.expected not in output or "internal-error" in output:
        sys.exit(f"{' '.join(job.command)} did not say {job.expected!r}:\n{output}")
    if output.startswith("seconds "):
        seconds = float(output.split()[1])
    return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def copy_tilegym(folder, name="tilegym", keep=lambda text: True):
    source = package_root("tilegym")
    for path in source.rglob("*.py"):
        if keep(text := path.read_text("utf-8")):
            target = folder / name / path.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(text.replace("tilegym", name), "utf-8")
    return folder


def prepare(scratch):
    whole = copy_tilegym(scratch / "whole")
    plain = copy_tilegym(scratch / "plain", keep=lambda text: "cuda.tile" not in text and "ct." not in text)
    faulty = shutil.copytree(whole, scratch / "faulty")
    for copy in range(10):
        tenfold = copy_tilegym(scratch / "tenfold", f"tilegym{copy}")
    text = (faulty / REAL_FILE).read_text("utf-8").replace(*FAULT, 1)
    (faulty / REAL_FILE).write_text(text, "utf-8")
    kernel = next(node for node in ast.parse(text).body if getattr(node, "name", "") == KERNEL)
    (scratch / "nvidia.py").write_text(NVIDIA_SCRIPT.format(kernel=ast.unparse(kernel), name=KERNEL))
    (scratch / "empty").mkdir()
    (scratch / "empty" / "empty.py").touch()
    files = len(list(plain.rglob("*.py")))
    return {
        "NVIDIA's first error": Job([sys.executable, "nvidia.py"], scratch, "keepdim"),
        "one file": Job([COMMAND, REAL_FILE], faulty, "1 error"),
        "ast.parse of tilegym": Job([sys.executable, "-c", PARSE_SCRIPT], whole, "seconds"),
        "tilegym": Job([COMMAND], whole, "in 203 files"),
        "ten copies of tilegym": Job([COMMAND], tenfold, "in 2030 files"),
        "an empty file": Job([COMMAND], scratch / "empty", "in 1 file"),
        "no tile code": Job([COMMAND], plain, f"0 kernels in {files} files"),
        "ast.parse of no tile code": Job([sys.executable, "-c", PARSE_SCRIPT], plain, "seconds"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        jobs = prepare(Path(scratch))
        for name in ("NVIDIA's first error", "one file"):  # Both start with their bytecode on disk.
            measure(jobs[name])
        runs = [{name: measure(job) for name, job in jobs.items()} for _ in range(rounds)]
    times = {name: statistics.median(run[name].seconds for run in runs) for name in jobs}
    for name in jobs:
        print(f"{name:<28}{times[name]:8.3f} s {max(run[name].megabytes for run in runs):6.0f} MB")
    nvidia, one, parse, whole, tenfold, empty, plain, parse_plain = times.values()
    print(f"\none file is {nvidia / one:.1f} times faster than NVIDIA's first error")
    print(f"tilegym costs {whole / parse:.1f} times its ast.parse")
    print(f"ten times the files cost {tenfold / whole:.1f} times as much")
    print(f"files with no tile code add {(plain - empty) / parse_plain:.2f} times their ast.parse")


if __name__ == "__main__":
    main()
