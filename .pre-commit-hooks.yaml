- id: tile-lint
  name: tile-lint
  description: Check cuTile kernels and their launches, without running them.
  entry: tile-lint --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
