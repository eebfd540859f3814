"""This package lists, fetches, unpacks and cuts the files that sources read."""
