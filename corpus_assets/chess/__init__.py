"""Parse, replay, analyse and encode chess games. `domain` declares all of that to the core."""
