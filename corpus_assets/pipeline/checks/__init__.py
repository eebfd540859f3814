"""Check a partition, in staging or in the lake."""
