"""This package asks about, lists and downloads the inputs that are URLs."""
