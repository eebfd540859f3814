"""Inputs that are URLs: asking about them, listing them, and downloading them."""
