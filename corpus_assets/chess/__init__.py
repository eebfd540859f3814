"""This package parses PGN into Arrow columns and replays games into positions.

It knows nothing of paths or Dagster.
"""
