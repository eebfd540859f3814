"""Ask about, list and download the inputs that are URLs."""
