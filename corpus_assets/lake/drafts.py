"""Lay partitions that are not published over a lake, so that later tables can be built on them."""

from dataclasses import dataclass, field
from pathlib import Path

from corpus_assets.lake import paths
from corpus_assets.lake.lake import Folders, Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.paths import LakePath
from corpus_assets.spec.partitions import Address


@dataclass(frozen=True)
class DraftLake(Lake):
    """A draft lake reads drafts in place of the lake's partitions. Their files lie in `local`."""

    drafts: dict[Address, Manifest] = field(default_factory=dict)
    base: Lake | None = None

    @classmethod
    def over(cls, lake: Lake, scratch: Path) -> "DraftLake":
        return cls(lake.root, scratch, lake.shows_held, lake.at, base=lake)

    @property
    def follows_moves(self) -> bool:
        return True

    def own_folders(self, address: Address) -> Folders[LakePath]:
        """Return the folders of a draft's files."""
        return Lake(self.local, self.local).folders(address)

    def add(self, draft: Manifest, staged: Folders[Path], named: Manifest) -> None:
        """Take in a partition's staged files, under the names that they have in `named`."""
        pairs = zip(staged.files(draft), self.own_folders(draft.address).files(named), strict=True)
        paths.move([(origin, target) for (origin, _), (target, _) in pairs])
        self.drafts[named.address] = named

    def manifest(self, address: Address) -> Manifest | None:
        return self.drafts.get(address) or super().manifest(address)

    def manifests(self, source: str = "", table: str = "") -> list[Manifest]:
        found = {manifest.address: manifest for manifest in super().manifests(source, table)}
        asked = (at for at in self.drafts if source in ("", at.source) and table in ("", at.table))
        return [*(found | {at: self.drafts[at] for at in asked}).values()]

    def _places(self, relative: str) -> list[LakePath]:
        own = self.local / relative
        return [own] if own.exists() else super()._places(relative)

    @property
    def _mirror(self) -> Path | None:
        return self.base._mirror if self.base else None
