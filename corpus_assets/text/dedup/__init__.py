"""`[dedup]`: exact and near duplicates, and overlap with benchmarks."""
