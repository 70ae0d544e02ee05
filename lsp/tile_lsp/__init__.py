"""`tile-lsp`: the language server."""
