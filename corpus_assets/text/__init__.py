"""Read files as documents, and clean, deduplicate and tokenize those.

Nothing here knows of paths or Dagster.
"""
