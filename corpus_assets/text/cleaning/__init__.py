"""`[clean]`: the rules that rewrite and drop documents."""
