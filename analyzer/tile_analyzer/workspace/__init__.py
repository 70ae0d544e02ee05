"""Files in, checked kernels out."""
