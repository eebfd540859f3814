"""Staleness, building, checking and publishing partitions, without Dagster."""
