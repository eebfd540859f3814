"""Declare the chess tables, and derive them from each other."""
