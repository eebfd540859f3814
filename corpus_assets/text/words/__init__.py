"""Build LightRNN's vocabulary and word sequences."""
