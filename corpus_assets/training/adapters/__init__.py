"""This package serves batches to PyTorch, `datasets` and LightRNN."""
