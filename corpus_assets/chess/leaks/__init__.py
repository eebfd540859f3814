"""Keep repeated games, and positions that a model is tested on, out of its training rows."""
