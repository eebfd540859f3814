"""Parse text, JSON, CSV, Parquet and WARC into rows, and run users' readers."""
