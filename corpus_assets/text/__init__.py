"""Read, clean, deduplicate and tokenize documents. `domain` declares all of that to the core."""
