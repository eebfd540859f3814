"""Change what the lake holds, so that a crash at any moment leaves each partition whole."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from corpus_assets.inputs.listing import Listing
from corpus_assets.lake import paths
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.holds import (
    ended_holds,
    hold_replaced,
    release,
    replace_held,
    update_successors,
)
from corpus_assets.lake.kept import KEPT, kept_name
from corpus_assets.lake.lake import Folders, Lake
from corpus_assets.lake.manifest import CheckRecord, Hold, Manifest, Part
from corpus_assets.lake.manifest_files import read_manifest
from corpus_assets.lake.paths import LakePath
from corpus_assets.lake.recording import start_versions
from corpus_assets.lake.staging import staging_folder
from corpus_assets.spec.partitions import Address, PartitionId
from corpus_assets.spec.tables import RAW
from corpus_assets.util.disk import write_durably
from corpus_assets.util.hashing import digest_of


def publish(
    catalog: Catalog,
    draft: Manifest,
    staged: Folders[LakePath],
    find_obsolete: Callable[[], Sequence[Address]] = tuple,
    listing: Listing | None = None,
) -> Manifest:
    """Move checked files in and replace the manifest, and remove obsolete partitions in that step.

    Obsolete partitions are looked for under the lock, as another build may just have replaced them.
    Given a `listing`, readers keep the obsolete partitions until all their successors are built.
    """
    lake, manifest, address = catalog.lake, with_final_names(draft), draft.address
    pairs = zip(staged.files(draft), lake.folders(address).files(manifest), strict=True)
    moves = [(origin, target) for (origin, _), (target, _) in pairs]
    path, written = lake.manifest_path(address), staging_folder(lake, address) / "manifest.json"
    paths.send_ahead(moves)
    with lake.committing(), _changing(catalog, [address, *(replacing := find_obsolete())]) as last:
        replaced, old = paths.version_of(path), read_manifest(path)
        is_same = old and old.has_content_of(manifest)
        first = old.first_version if old and is_same else last + 1
        manifest = manifest.model_copy(update={"first_version": first})
        # Whatever needs room on the disk is written before anything is moved.
        write_durably(written, manifest.model_dump_json(indent=1).encode())
        if old and not is_same:
            paths.replace(lake.kept_folder(address) / kept_name(old, last), path.read_bytes())
        if listing:
            hold_replaced(lake, listing, manifest, replacing)
            _retire(lake, replacing, last)
        paths.move(moves, were_sent=True)
        paths.swap_in(written, path, replaced)
        lake.clear_failure(address)
        _retire(lake, () if listing else replacing, last)
    return manifest


def record_checks(lake: Lake, published: Manifest, checks: dict[str, CheckRecord]) -> Manifest:
    """Write new results of users' checks into a published manifest. Its Parquet files stay."""
    manifest = published.model_copy(update={"checks": checks})
    lacking = set(Manifest.model_fields) - manifest.model_fields_set
    if manifest != published:
        with lake.committing():
            # Another machine may have rebuilt the partition meanwhile.
            if lake.manifest(published.address) == published:
                # The keys that an old manifest lacks show which release wrote it.
                content = manifest.model_dump_json(indent=1, exclude=lacking)
                paths.replace(lake.manifest_path(published.address), content.encode())
    return manifest


def remove(catalog: Catalog, addresses: Sequence[Address]) -> None:
    """Take these partitions out of their tables and the catalog. Older versions keep them."""
    with catalog.lake.committing(), _changing(catalog, addresses) as last:
        _retire(catalog.lake, addresses, last)


def replace_manifests(catalog: Catalog, manifests: Mapping[str, Manifest]) -> None:
    """Overwrite published and kept manifests by their paths. Hold the lake's `committing` lock.

    The new files lie in `_kept`. Those of published and held manifests are moved to their tables.
    """
    lake = catalog.lake
    published = [m for name, m in manifests.items() if not name.startswith(f"{KEPT}/")]
    by_build = {(m.address, m.built_at): m for m in manifests.values()}
    held = (by_build.get((m.address, m.built_at)) for hold in lake.holds() for m in hold.manifests)
    served = [*published, *filter(None, held)]
    with _changing(catalog, [manifest.address for manifest in served]):
        for manifest in served:
            kept, own = (
                lake.folders(manifest.address, area).files(manifest) for area in (KEPT, "")
            )
            paths.move([(a, b) for (a, _), (b, _) in zip(kept, own, strict=True) if a.exists()])
        for name, manifest in manifests.items():
            paths.replace(lake.root / name, manifest.model_dump_json(indent=1).encode())
        replace_held(lake, by_build)


def sweep_all(catalog: Catalog) -> None:
    """Move to `_kept` every part that no manifest or hold lists. Hold the `committing` lock."""
    lake, start = catalog.lake, len(str(catalog.lake.root / "_")) - 1
    settle(catalog)
    manifests = [*lake.manifests(), *(m for hold in lake.holds() for m in hold.manifests)]
    listed = {name for manifest in manifests for name in lake.sizes(manifest)}
    sources = {*lake.source_names(), *catalog.config.sources}
    stored = (name[start:] for source in sources for name in lake.stored_names(source))
    unlisted = (name for name in stored if name not in listed and _is_a_part(name))
    paths.move([(lake.root / name, lake.root / KEPT / name) for name in unlisted])


def _is_a_part(name: str) -> bool:
    return fnmatchcase(name.rpartition("/")[2], "*-*-*.parquet")


def settle(catalog: Catalog) -> None:
    """Bring the catalog up to date, and finish a commit that was interrupted."""
    with catalog.lake.committing(), _changing(catalog, []):
        pass


def settle_holds(catalog: Catalog, listing: Listing) -> None:
    """End the holds that wait for partitions which a source no longer lists."""
    with catalog.lake.committing(), _changing(catalog, []):
        update_successors(catalog.lake, listing)


@contextmanager
def _changing(catalog: Catalog, addresses: Sequence[Address]) -> Iterator[int]:
    """Commit a change, and give the newest version's number.

    The partitions are noted first, so that after a crash the next commit can sweep them.
    """
    lake, note = catalog.lake, catalog.lake.root / "_unswept.json"
    start_versions(catalog.config, lake)
    noted = json.loads(note.read_bytes()) if note.exists() else []
    tables = [address for address in addresses if address.table != RAW]
    unswept = [Address(source, table, PartitionId(*key)) for source, table, key in noted]
    only_adds = bool(tables) and not (noted or any(lake.manifest_path(a).exists() for a in tables))
    if tables:
        unswept += tables
        paths.replace(note, json.dumps(unswept).encode())
    try:
        yield lake.versions.latest() if addresses else 0
    finally:
        if ended := ended_holds(lake, catalog.config.assets):
            unswept += (manifest.address for hold in ended for manifest in hold.manifests)
            paths.replace(note, json.dumps(unswept).encode())
            release(lake, ended)
        if unswept or not addresses:
            # Before the sweep, so that the catalog never names a file that has moved.
            catalog.refresh(may_lag=only_adds and not ended)
        holds = lake.holds() if unswept else []
        for address in unswept:
            _sweep(lake, address, holds)
        note.unlink(missing_ok=True)


def _sweep(lake: Lake, address: Address, holds: Sequence[Hold]) -> None:
    """Move to `_kept` the partition's Parquet files that neither its manifest nor a hold lists."""
    held = (hold.by_address.get(address) for hold in holds)
    own, kept = lake.folders(address), lake.folders(address, KEPT)
    manifests = filter(None, [lake.manifest(address), *held])
    listed = {str(path) for manifest in manifests for path, _ in own.files(manifest)}
    for folder, target in ((own.rows, kept.rows), (own.rejects, kept.rejects)):
        unlisted = set(paths.names_below(folder, is_deep=False)) - listed
        names = [name.rpartition("/")[2] for name in unlisted if _is_a_part(name)]
        paths.move([(folder / name, target / name) for name in names])
        if isinstance(folder, Path):
            with suppress(OSError):  # Only an empty folder can be removed.
                folder.rmdir()


def _retire(lake: Lake, addresses: Sequence[Address], last: int) -> None:
    """Move manifests to `_kept`, as being in no version after `last`."""
    # `raw` goes last, because after a crash it shows the next build which partitions were replaced.
    for address in sorted(addresses, key=lambda address: address.table == RAW):
        if old := read_manifest(path := lake.manifest_path(address)):
            paths.move([(path, lake.kept_folder(address) / kept_name(old, last))])
        lake.clear_failure(address)


def with_final_names(draft: Manifest) -> Manifest:
    """Name the parts SPLIT-VERSION-PART.parquet.

    VERSION hashes the files, so a name always means one content. A published part keeps its name.
    """
    version = digest_of([part.checksum for part in draft.parts + draft.reject_parts])[:16]

    def named(parts: list[Part]) -> list[Part]:
        return [
            part.model_copy(update={"name": f"{part.split}-{version}-{part.number:05d}.parquet"})
            if part.name == f"{part.split}-{part.number:05d}.parquet"
            else part
            for part in parts
        ]

    names = {"parts": named(draft.parts), "reject_parts": named(draft.reject_parts)}
    return draft.model_copy(update=names)
