"""Declare the tables, checks, branches and readers that users write in corpus.toml."""
