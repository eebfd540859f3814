"""Split CSV and other delimited text into rows of cells, for the kinds that read it."""
