"""`tile-run`: runs cuTile programs on a GPU or on the CPU.

PYTEST_DONT_REWRITE: otherwise `tile-run -m pytest` gets a warning that this package is already imported.
"""
