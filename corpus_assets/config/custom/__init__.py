"""Declare the tables, checks and branches that users write in corpus.toml."""
