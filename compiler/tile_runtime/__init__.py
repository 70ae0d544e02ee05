"""`tile-run`: runs cuTile programs on a GPU or on the CPU."""
