"""Load tables for training loops. Importing this package loads neither Dagster nor Numba."""
