"""Analyses and rewrites of complete IR. A rewrite edits in place, so give it a `copy_kernel`."""
