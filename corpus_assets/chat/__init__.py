"""Read conversations, and turn them into tokens with a mask for the loss."""
