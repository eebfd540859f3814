"""Work out which partitions are due, and why."""
