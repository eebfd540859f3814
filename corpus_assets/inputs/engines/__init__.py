"""Find chess engines, and talk to them in UCI."""
