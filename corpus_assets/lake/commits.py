"""Change what the lake holds, so that a crash at any moment leaves each partition whole."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from corpus_assets.lake import paths
from corpus_assets.lake.catalog import Catalog
from corpus_assets.lake.lake import Folders, Lake
from corpus_assets.lake.manifest import CheckRecord, Manifest, Part
from corpus_assets.spec.partitions import Address, PartitionId
from corpus_assets.spec.tables import RAW
from corpus_assets.util.disk import write_durably
from corpus_assets.util.hashing import digest_of


def publish(
    catalog: Catalog,
    draft: Manifest,
    staged: Folders[Path],
    find_obsolete: Callable[[], Sequence[Address]] = tuple,
) -> Manifest:
    """Move checked files in and replace the manifest, and remove obsolete partitions in that step.

    Those are looked for under the commit's lock, since another build may just have replaced them.
    """
    lake, manifest, address = catalog.lake, _with_final_names(draft), draft.address
    pairs = zip(staged.files(draft), lake.folders(address).files(manifest), strict=True)
    moves, path = (
        [(origin, target) for (origin, _), (target, _) in pairs],
        lake.manifest_path(address),
    )
    staged_manifest = staged.rows.parent / "manifest.json"
    write_durably(staged_manifest, manifest.model_dump_json(indent=1).encode())
    paths.send_ahead(moves)
    with lake.committing(), _changing(catalog, [address, *(replacing := find_obsolete())]):
        replaced = paths.version_of(path)
        paths.move_in(moves)
        paths.swap_in(staged_manifest, path, replaced)
        lake.clear_failure(address)
        _delete_manifests(lake, replacing)
    return manifest


def record_checks(lake: Lake, published: Manifest, checks: dict[str, CheckRecord]) -> Manifest:
    """Note in a published manifest what users' checks have found since. Its files stay."""
    manifest, path = (
        published.model_copy(update={"checks": checks}),
        lake.manifest_path(published.address),
    )
    if manifest != published:
        with lake.committing():
            if lake.manifest(published.address) == published:  # or another machine has rebuilt it
                paths.replace(path, manifest.model_dump_json(indent=1).encode())
    return manifest


def remove(catalog: Catalog, addresses: Sequence[Address]) -> None:
    """Delete these partitions' manifests and files, and take them out of the catalog."""
    with catalog.lake.committing(), _changing(catalog, addresses):
        _delete_manifests(catalog.lake, addresses)


def settle(catalog: Catalog) -> None:
    """Bring the catalog up to date, and finish a commit that was interrupted."""
    with catalog.lake.committing(), _changing(catalog, []):
        pass


@contextmanager
def _changing(catalog: Catalog, addresses: Sequence[Address]) -> Iterator[None]:
    """Commit a change. Its partitions are noted first, so that the next commit can sweep them."""
    lake, note = catalog.lake, catalog.lake.root / "_unswept.json"
    noted = json.loads(note.read_bytes()) if note.exists() else []
    tables = [address for address in addresses if address.table != RAW]
    unswept = [Address(source, table, PartitionId(*key)) for source, table, key in noted]
    only_adds = bool(tables) and not (noted or any(lake.manifest_path(a).exists() for a in tables))
    if tables:
        unswept += tables
        paths.replace(note, json.dumps(unswept).encode())
    try:
        yield
    finally:
        if unswept or not addresses:
            catalog.refresh(may_lag=only_adds)  # first, so that it never names a deleted file
        for address in unswept:
            lake.sweep(address)
        note.unlink(missing_ok=True)


def _delete_manifests(lake: Lake, addresses: Sequence[Address]) -> None:
    # `raw` goes last, because it tells the next build why the others were to go.
    for address in sorted(addresses, key=lambda address: address.table == RAW):
        lake.manifest_path(address).unlink(missing_ok=True)
        lake.clear_failure(address)


def _with_final_names(draft: Manifest) -> Manifest:
    """Name the parts SPLIT-VERSION-PART.parquet.

    VERSION hashes the files, so a name always means one content.
    """
    version = digest_of([part.checksum for part in draft.parts + draft.reject_parts])[:16]

    def named(parts: list[Part]) -> list[Part]:
        return [
            part.model_copy(update={"name": part.name.replace("-", f"-{version}-", 1)})
            for part in parts
        ]

    names = {"parts": named(draft.parts), "reject_parts": named(draft.reject_parts)}
    return draft.model_copy(update=names)
