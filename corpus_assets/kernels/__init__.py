"""What the Numba kernels of all formats share."""
