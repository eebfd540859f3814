"""This package finds exact and near duplicates, and overlap with benchmarks, for `[dedup]`."""
