"""Kernel text and a signature in, typed IR and CUDA C++ out. Standard library only."""
