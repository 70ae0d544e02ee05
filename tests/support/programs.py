"""Runs `tile-run` as users do, in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple


class Run(NamedTuple):
    status: int
    stdout: str
    stderr: str
    report: dict | None


def tile_run(*arguments, cwd=None, env=None, timeout=300):
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        done = subprocess.run(
            [sys.executable, "-m", "tile_runtime", "--report", report, *arguments],
            cwd=cwd,
            env={
                **os.environ,
                "OMP_NUM_THREADS": "1",
                "NO_COLOR": "1",
                "PYTHONDONTWRITEBYTECODE": "",
                **(env or {}),
            },
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
        written = json.loads(report.read_text()) if report.exists() else None
    return Run(done.returncode, done.stdout, done.stderr, written)
