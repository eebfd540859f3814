"""This package holds what the Numba kernels of all formats share."""
