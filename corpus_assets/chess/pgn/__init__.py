"""Parse PGN text into rows of `games`."""
