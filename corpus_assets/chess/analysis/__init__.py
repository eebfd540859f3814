"""Find chess engines, talk to them in UCI, and build `analysis` from their answers."""
