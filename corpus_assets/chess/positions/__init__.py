"""Read and complete positions that stand alone: in files of their own, or in users' tables."""
