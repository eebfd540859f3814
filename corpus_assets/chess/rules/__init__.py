"""This package holds the rules of chess, as kernels on one mutable board."""
