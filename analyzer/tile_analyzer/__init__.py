"""`tile-lint`: the workspace, launch inference, rules and reports."""
