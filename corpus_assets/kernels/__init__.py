"""Provide what the Numba kernels of all formats share."""
