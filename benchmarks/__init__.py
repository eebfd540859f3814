"""Speed, size and memory beside peers, in one run. `make bench` starts it."""
