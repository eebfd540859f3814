"""Parse PGN into Arrow columns, and replay games into positions.

Nothing here knows of paths or Dagster.
"""
