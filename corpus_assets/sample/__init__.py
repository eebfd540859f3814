"""Hold the bundled sample, and the generator that made it up."""
