"""Times `tile-lint` beside its peers, as whole processes, in turns. Run it on a quiet machine.

python benchmarks/lint.py [--rounds N] [--nvidia-python PYTHON]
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
# These run more often, since one slow moment of the machine can double them.
QUICK = ("NVIDIA's first error", "the same file", "ast.parse of tilegym")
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
wall, cpu = time.perf_counter(), time.process_time()
for text in texts:
    ast.parse(text)
print("seconds", time.perf_counter() - wall, time.process_time() - cpu)
"""


class Job(NamedTuple):
    command: list[str]
    folder: Path
    expected: str  # In its output, to show that it did the work.


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def measure(job):
    start = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(job.command, cwd=job.folder, env=ENVIRONMENT, **pipes) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    if job.expected not in output or "internal-error" in output:
        sys.exit(f"{' '.join(job.command)} did not say {job.expected!r}:\n{output}")
    if output.startswith("seconds "):
        seconds = map(float, output.split()[1:])
    return Cost(*seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def median(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def copy_tilegym(folder, name="tilegym", keep=lambda text: True):
    source = package_root("tilegym")
    for path in source.rglob("*.py"):
        if keep(text := path.read_text("utf-8")):
            target = folder / name / path.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(text.replace("tilegym", name), "utf-8")
    return folder


def prepare(scratch, nvidia_python):
    """The jobs by name. A name with several has their median."""
    whole = copy_tilegym(scratch / "whole")
    plain = copy_tilegym(scratch / "plain", keep=lambda text: "cuda.tile" not in text and "ct." not in text)
    faulty = shutil.copytree(whole, scratch / "faulty")
    for copy in range(10):
        tenfold = copy_tilegym(scratch / "tenfold", f"tilegym{copy}")
    text = (faulty / REAL_FILE).read_text("utf-8").replace(*FAULT, 1)
    (faulty / REAL_FILE).write_text(text, "utf-8")
    kernel = next(node for node in ast.parse(text).body if getattr(node, "name", "") == KERNEL)
    (scratch / "first_error.py").write_text(NVIDIA_SCRIPT.format(kernel=ast.unparse(kernel), name=KERNEL))
    (scratch / "empty").mkdir()
    (scratch / "empty" / "empty.py").touch()
    files = len(list(plain.rglob("*.py")))
    with_kernels = sorted(path for path in whole.rglob("*.py") if "@ct.kernel" in path.read_text("utf-8"))
    return {
        "NVIDIA's first error": [Job([nvidia_python, "first_error.py"], scratch, "keepdim")],
        "the same file": [Job([COMMAND, REAL_FILE], faulty, "1 error")],
        "the median file": [Job([COMMAND, str(path)], whole, "in 1 file") for path in with_kernels[::10]],
        "ast.parse of tilegym": [Job([sys.executable, "-c", PARSE_SCRIPT], whole, "seconds")],
        "tilegym": [Job([COMMAND], whole, "in 203 files")],
        "an empty file": [Job([COMMAND], scratch / "empty", "in 1 file")],
        "no tile code": [Job([COMMAND], plain, f"0 kernels in {files} files")],
        "ast.parse of no tile code": [Job([sys.executable, "-c", PARSE_SCRIPT], plain, "seconds")],
        "ten copies of tilegym": [Job([COMMAND], tenfold, "in 2030 files")],
    }


def ratios(nvidia, same, typical, parse, whole, empty, plain, parse_plain, tenfold):
    return {
        "NVIDIA's first error / the same file": nvidia / same,
        "NVIDIA's first error / the median file": nvidia / typical,
        "tilegym / its ast.parse": whole / parse,
        "ten copies / tilegym": tenfold / whole,
        "what files with no tile code add / their ast.parse": (plain - empty) / parse_plain,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--nvidia-python", default=sys.executable, help="one that has torch and cuda-tile")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        jobs = prepare(Path(scratch), os.path.abspath(flags.nvidia_python))
        for name in ("NVIDIA's first error", "the same file"):  # Both start with their bytecode on disk.
            measure(*jobs[name])
        runs = {name: [] for name in jobs}
        for _ in range(flags.rounds):
            for name in [*jobs, *QUICK * 4]:
                runs[name].append(median(map(measure, jobs[name])))
    costs = {name: median(runs[name]) for name in jobs}
    print(f"{'':<52}{'wall':>8}{'CPU':>8}{'MB':>6}")
    for name, (wall, cpu, megabytes) in costs.items():
        print(f"{name + ', seconds':<52}{wall:8.3f}{cpu:8.3f}{megabytes:6.0f}")
    print()
    by_cpu = ratios(*(cost.cpu for cost in costs.values()))
    for name, ratio in ratios(*(cost.wall for cost in costs.values())).items():
        print(f"{name:<52}{ratio:8.2f}{by_cpu[name]:8.2f}")


if __name__ == "__main__":
    main()
