"""Implement the `corpus` command. Results go to stdout and progress to stderr."""
