"""Read games and positions that come as records: JSON, CSV, Parquet, or a user's reader."""
