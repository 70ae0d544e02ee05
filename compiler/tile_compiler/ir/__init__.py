"""The typed IR: its primitives, printer, verifier and passes."""
