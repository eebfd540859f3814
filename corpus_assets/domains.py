"""List the domains. No other module of the core may name one."""

from functools import cache, reduce
from importlib import import_module

from corpus_assets.spec.domain import Domain

# Each module has a `DOMAIN`. Where kinds of two domains fit a file, the earlier domain wins.
MODULES = [f"corpus_assets.{name}.domain" for name in ("sequences", "text", "chat", "chess")]


@cache
def domains() -> Domain:
    """Join all domains into one. They import the core, so they are loaded on first use."""
    declared: list[Domain] = [import_module(name).DOMAIN for name in MODULES]
    return reduce(Domain.__or__, declared)
