"""Implement the rules of `[clean]`, which rewrite and drop documents."""
