"""List, fetch, unpack and cut the files that sources read."""
