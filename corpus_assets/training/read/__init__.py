"""Read the planned rows as batches."""
