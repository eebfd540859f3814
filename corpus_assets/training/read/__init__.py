"""This package reads the planned rows as batches."""
