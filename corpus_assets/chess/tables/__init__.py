"""This package declares the chess tables and derives them from each other."""
