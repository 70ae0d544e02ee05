"""Text to syntax trees, a top-level definition at a time, whatever state the text is in."""
