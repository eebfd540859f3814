"""Store tables as Parquet files with manifests, and keep the catalog."""
