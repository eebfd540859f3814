"""This package checks a partition, in staging or in the lake."""
