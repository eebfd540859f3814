"""Finding and unpacking inputs; the lake, its manifests and its catalog."""
