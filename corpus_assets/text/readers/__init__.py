"""This package parses plain text and JSON Lines into rows of `documents`."""
