"""Runs of `tile-run` in a child process, and what they found."""
