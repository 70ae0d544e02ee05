"""A script for the user's interpreter: `tile-run`, tied to the life of the server.

Arguments: the folders that hold the server's own packages, as one path list, then those of `tile-run`.
"""

from __future__ import annotations

import os
import sys
import threading
from importlib.machinery import ModuleSpec, PathFinder

PACKAGES = ("tile_analyzer", "tile_compiler", "tile_runtime")


class ServersCopy:
    """Serves an interpreter that lacks tilescope. The folders cannot just join `sys.path`: their other
    packages may be built for another Python."""

    def __init__(self, folders: list[str]) -> None:
        self.folders = folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, self.folders) if name in PACKAGES else None


def end_with_server() -> None:
    """Standard input is a pipe that the server never writes to. It closes when the server dies in any way."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        os.read(lifeline, 1)
        if sys.platform != "win32":
            os.killpg(0, 9)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"tile-run needs Python 3.11 or later, and {sys.executable} is older.")
    if not sys.flags.safe_path:
        del sys.path[0]
    end_with_server()
    sys.meta_path.append(ServersCopy(sys.argv.pop(1).split(os.pathsep)))
    from tile_runtime.cli import main

    sys.exit(main())
