"""This package parses PGN text into rows of `games`."""
