"""Show the lake to people, as rows in words, as pictures and as a report."""
