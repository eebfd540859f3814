"""This package works out which partitions are due, and why."""
