"""Published libraries, unmodified, under tile-run."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runtime.programs.operator_table import OPERATORS
from support.programs import tile_run
from support.published import package_root

PROGRAM = Path(__file__).parent / "programs" / "published_operators.py"


def outcomes(device):
    roots = [str(package_root(name).parent) for name in ("tilegym", "liger_kernel")]
    environment = {
        "PYTHONPATH": os.pathsep.join([*roots, *filter(None, [os.environ.get("PYTHONPATH")])]),
        # Tuning compiles dozens of configurations. Operators that ignore this switch still tune.
        "TILEGYM_DISABLE_AUTOTUNE": os.environ.get("TILEGYM_DISABLE_AUTOTUNE", "1"),
    }
    count = max((os.cpu_count() or 1) * 3 // 4, 1)

    def run_share(index):
        return tile_run(
            "--device", device, PROGRAM, *list(OPERATORS)[index::count], env=environment, timeout=900
        )

    with ThreadPoolExecutor(count) as threads:
        runs = list(threads.map(run_share, range(min(count, len(OPERATORS)))))
    lines = (line for run in runs for line in run.stdout.splitlines() if line.startswith('{"name"'))
    crashes = "\n".join(run.stderr for run in runs if run.status)
    errors = {result["name"]: result["error"] for result in map(json.loads, lines)}
    return {name: errors.get(name, f"it never ran:\n{crashes}") for name in OPERATORS}


def test_operators_match_torch(device):
    assert len(OPERATORS) >= 40
    failures = [f"{name}: {error}" for name, error in outcomes(device.name).items() if error]
    assert not failures, "\n".join(failures)
