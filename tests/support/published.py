"""Published packages with real cuTile kernels, at pinned versions. They are read, and never committed."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from filelock import FileLock

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "published"
PACKAGES = {
    "tilegym": "tilegym==1.5.1",
    "liger_kernel": "liger-kernel==0.8.7",
    "flashinfer": "flashinfer-python==0.7.8",
}


def package_root(name):
    """The folder of the package `name`. Its parent can go on `sys.path`."""
    return unpacked(PACKAGES[name], ".py") / name


def unpacked(requirement, suffix):
    """A folder with the files of a pinned wheel that end in `suffix`. Only the first call downloads."""
    folder = CACHE / requirement.replace("==", "-")
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", scratch]
                subprocess.run([sys.executable, "-m", "pip", *download, requirement], check=True)
                [path] = Path(scratch).glob("*.whl")
                files = Path(scratch, "files")
                with zipfile.ZipFile(path) as wheel:
                    wheel.extractall(files, [name for name in wheel.namelist() if name.endswith(suffix)])
                files.rename(folder)  # In one step, so that a killed run leaves no half of a package.
    return folder
