"""Give batches to PyTorch, `datasets` and LightRNN."""
