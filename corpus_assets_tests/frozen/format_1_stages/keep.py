def every(documents):
    return [True] * len(documents)
