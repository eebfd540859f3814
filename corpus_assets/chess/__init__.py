"""PGN bytes to Arrow columns, and games to positions. No paths and no Dagster."""
