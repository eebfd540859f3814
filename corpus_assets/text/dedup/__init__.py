"""Find exact and near duplicates, and overlap with benchmarks, for `[dedup]`."""
