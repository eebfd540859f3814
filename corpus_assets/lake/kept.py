"""Name and find the manifests that builds have replaced, which lie in `_kept/_manifests`."""

import re
from typing import NamedTuple

from corpus_assets.lake import paths
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.paths import LakePath
from corpus_assets.util.hashing import digest_of

KEPT = "_kept"
_NAME = re.compile(r".*/(\d+)-(\d+)-[0-9a-f]+\.json", re.DOTALL)


class Kept(NamedTuple):
    """A kept manifest is in the versions from `first` to `last`.

    If it was replaced before any version was made of it, `first` is greater than `last`.
    """

    name: str  # its whole path
    stamp: str  # changes whenever the file does
    first: int
    last: int

    def is_in(self, version: int) -> bool:
        return self.first <= version <= self.last


def kept_name(manifest: Manifest, last: int) -> str:
    """Name the file of a manifest that is replaced while `last` is the newest version."""
    return f"{manifest.first_version}-{last}-{digest_of(manifest.built_at.isoformat())[:12]}.json"


def kept_below(folder: LakePath) -> list[Kept]:
    """List the kept manifests below a folder without reading them, the last replaced first."""
    found = (
        Kept(name, stamp, int(numbers[1]), int(numbers[2]))
        for name, stamp in paths.versions_below(folder).items()
        if (numbers := _NAME.fullmatch(name))
    )
    return sorted(found, key=lambda kept: (-kept.last, -kept.first, kept.name))
