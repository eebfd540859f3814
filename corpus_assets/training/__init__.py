"""This package serves tables to training loops. Importing it loads neither Dagster nor Numba."""
