"""Parse plain text and JSON Lines into documents, and documents into words.

Nothing here knows of paths or Dagster.
"""
