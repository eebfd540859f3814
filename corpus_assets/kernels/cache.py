"""Keep compiled kernels on disk, safe to save from several processes and quick to load."""

import fcntl
from typing import Any

from numba.core.caching import FunctionCache


class KernelCache(FunctionCache):  # type: ignore[misc]
    """A kernel cache is Numba's own, except that a hit leaves the compiler unprepared.

    Numba would first register all that it can compile and build its allocator, which takes a tenth
    of a small build. Kernels do not allocate, and after a miss the compiler prepares itself.
    """

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Return the compiled code for these types of arguments, or None if there is none yet."""
        return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Save compiled code under a lock, or two processes could give two signatures one file."""
        self._impl.locator.ensure_cache_path()
        with open(f"{self.cache_path}/kernels.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            super().save_overload(signature, compiled)

    @property
    def is_empty(self) -> bool:
        """Tell whether nothing has been saved since the kernel's source last changed."""
        return not self._cache_file._load_index()


def awaits_compiling(kernel: Any) -> bool:
    """Tell whether a kernel has yet to be compiled, and would then be cached."""
    return isinstance(kernel._cache, KernelCache) and kernel._cache.is_empty
