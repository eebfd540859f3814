"""Give batches to PyTorch and `datasets`."""
