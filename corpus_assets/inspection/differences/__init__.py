"""Compare a table in two versions of the lake, or with what a build would give."""
