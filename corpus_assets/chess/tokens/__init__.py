"""Turn games into tokens, for language models of chess."""
