"""Run a build and show the state of the lake on a terminal, for `corpus` and `Corpus` alike."""
