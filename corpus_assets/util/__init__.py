"""Provide helpers that know nothing of tables, chess or text."""
