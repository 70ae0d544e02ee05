"""The comments that users write for us: signatures, contracts, run lines and suppressions."""
