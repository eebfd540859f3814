"""Parse plain text and JSON Lines into rows of `documents`, and run users' readers."""
