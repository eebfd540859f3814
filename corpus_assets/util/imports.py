"""Put off importing kernels until a build calls them, since Numba is slow to load."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def deferred(name: str) -> Callable[..., Any]:
    """Return a function that imports `module:function` of this package only when it is called."""
    module, _, function = f"corpus_assets.{name}".partition(":")
    return lambda *given, **named: getattr(import_module(module), function)(*given, **named)
