"""Define how a table and a kind of source are declared."""
