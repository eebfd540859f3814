"""This package holds the rules of `[clean]`, which rewrite and drop documents."""
