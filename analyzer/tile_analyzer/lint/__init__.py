"""The parts of `tile-lint`. The editor shares `policy`."""
