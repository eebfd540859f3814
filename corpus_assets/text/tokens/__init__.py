"""Turn documents into sequences of tokens."""
