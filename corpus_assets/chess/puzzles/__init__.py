"""Read the puzzles of the Lichess database, and derive their positions."""
