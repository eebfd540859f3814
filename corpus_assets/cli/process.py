"""Tune the `corpus` command's own process. A library must not do this to its user's."""

import atexit
import gc
import os

_ALLOCATIONS_PER_COLLECTION = 100_000
_MEMORY_KEPT_MS = 10_000


def tune_process() -> None:
    """Set up the garbage collector, and the libraries that read their settings on import."""
    # Importing Dagster and Numba makes a million objects that live to the end. Looking them over
    # again and again, and once more at exit, would add a second to every build.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
    # Arrow's allocator would hand each block's memory back, only to fault it in again.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", str(_MEMORY_KEPT_MS))
    # NumPy's idle BLAS threads would each spin for a tenth of a second before they sleep.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
