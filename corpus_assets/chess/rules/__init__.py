"""Implement the rules of chess, as kernels on one mutable board."""
