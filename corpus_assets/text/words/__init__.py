"""This package builds LightRNN's vocabulary and word sequences."""
