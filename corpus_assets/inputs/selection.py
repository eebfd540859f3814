"""Tell by its name alone whether corpus.toml selects a file, which need not be on this machine."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

from corpus_assets.config.model import Source
from corpus_assets.config.templates import expand_months
from corpus_assets.inputs.listing import patterns_of
from corpus_assets.inputs.patterns import is_hidden_from, is_wanted
from corpus_assets.spec.partitions import TRAIN


class Selected(NamedTuple):
    """Say how a file is selected."""

    pattern: str
    is_named: bool  # whether the pattern is the file's own name, and not a folder or a glob


class Selector:
    """A selector matches the names of built files against a source's present `path`."""

    def __init__(self, source: Source) -> None:
        self._source, self._patterns = source, cache(self._filled)
        months = source.settings.months
        self._months = {*expand_months(months)} if months else {None}

    def _split_key(self, split: str) -> str:
        """Return a split's key in `path` and `shards`, which is empty if `path` names no splits."""
        return "" if split == TRAIN and "" in self._source.settings.path else split

    def has(self, split: str, month: str | None) -> bool:
        """Tell whether the source still reads any files for this split and month."""
        return month in self._months and self._split_key(split) in self._source.settings.path

    def find(self, split: str, month: str | None, name: str) -> Selected | None:
        """Return how the first pattern that fits selects a file, or None if none does."""
        if not self.has(split, month):
            return None
        patterns, parts = self._patterns(self._split_key(split), month), _parts(name)
        if parts in patterns:
            return Selected(patterns[parts], is_named=True)
        for own, pattern in patterns.items():
            fixed = 0
            while fixed < min(len(own), len(parts) - 1) and own[fixed] == parts[fixed]:
                fixed += 1
            is_below = (
                fixed or PurePosixPath(name).is_absolute() == PurePosixPath(pattern).is_absolute()
            )
            if (
                is_below
                and parts[fixed] != ".."
                and not is_hidden_from("/".join(own[fixed:]), "/".join(parts[fixed:]))
                and _fits(own[fixed:], parts[fixed:], self._source.kind.suffixes)
            ):
                return Selected(pattern, is_named=False)
        return None

    def _filled(self, split: str, month: str | None) -> dict[tuple[str, ...], str]:
        return {_parts(text): text for text, _ in patterns_of(self._source.settings, split, month)}


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(name).parts


def _fits(pattern: Sequence[str], parts: Sequence[str], suffixes: tuple[str, ...]) -> bool:
    """Match a path as `glob` would. A pattern that ends at a folder takes its wanted files."""
    if not (pattern and parts):
        return not pattern and (not parts or is_wanted("/".join(parts), suffixes))
    if pattern[0] == "**":
        return _fits(pattern[1:], parts, suffixes) or _fits(
            pattern if parts[1:] else pattern[1:], parts[1:], suffixes
        )
    return fnmatchcase(parts[0], pattern[0]) and _fits(pattern[1:], parts[1:], suffixes)
