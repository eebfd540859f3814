"""This package turns documents into sequences of tokens."""
