"""The lake as people look at it: rows in words, pictures, and a report."""
