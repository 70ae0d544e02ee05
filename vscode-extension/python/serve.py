"""Starts the interpreter's own tilescope if it has one, else the copy that ships with the extension."""

import sys
from importlib.util import find_spec
from pathlib import Path

if __name__ == "__main__":
    if "--bundled" in sys.argv or find_spec("tile_lsp") is None:
        # First on the path: the project may hold other versions of the server's dependencies.
        sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "bundled"))
    from tile_lsp.cli import main

    sys.exit(main([]))
