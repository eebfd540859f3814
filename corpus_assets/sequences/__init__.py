"""Pack any domain's tokens into sequences, and give those to loaders and to other tools."""
