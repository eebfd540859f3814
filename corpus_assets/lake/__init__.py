"""This package stores tables as Parquet files with manifests, and keeps the catalog."""
