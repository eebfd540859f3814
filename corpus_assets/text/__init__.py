"""This package parses plain text and JSON Lines into documents, and documents into words.

It knows nothing of paths or Dagster.
"""
