"""A module for each feature. Its `register(server)` attaches it, and it is listed here."""

from tile_lsp.features import (
    actions,
    commands,
    completion,
    configuration,
    definition,
    diagnostics,
    hints,
    hover,
    lenses,
    notebooks,
    outline,
    runs,
    signature_help,
    signatures,
    statistics,
    synchronization,
    views,
)

FEATURES = (
    synchronization,
    notebooks,
    configuration,
    diagnostics,
    hover,
    hints,
    completion,
    signature_help,
    definition,
    outline,
    actions,
    lenses,
    runs,
    views,
    signatures,
    statistics,
    commands,  # Last: it announces the commands of the others.
)
