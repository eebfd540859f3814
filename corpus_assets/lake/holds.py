"""Keep replaced partitions for readers until all that replace them are published.

The shards of a file that is cut anew hold other rows than the old ones, so readers must see either
all old shards or all new ones. Call these functions under the lake's `committing` lock.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from corpus_assets.inputs.listing import Listing
from corpus_assets.lake import paths
from corpus_assets.lake.lake import HOLDS, Lake
from corpus_assets.lake.manifest import FORMAT_VERSION, Hold, Manifest
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW


def hold_replaced(lake: Lake, listing: Listing, new: Manifest, replaced: Sequence[Address]) -> None:
    """Hold, table by table, the partitions that a new partition of a first table replaces."""
    if not ((holds := lake.holds()) or replaced):
        return
    files, by_table = set(new.files), defaultdict[str, list[Manifest]](list)
    for manifest in filter(None, map(lake.manifest, replaced)):
        files.update(lake.files_read(manifest), (file.name for file in manifest.inputs))
        # A partition that a hold already hides needs no hold, since readers never saw it.
        if manifest.table != RAW and not any(hold.covers(manifest.address) for hold in holds):
            by_table[manifest.address.table_id].append(manifest)
    files = _with_successors_files(listing, files)
    joined = {key: Hold(manifests=own, files=files) for key, own in by_table.items()}
    others = []
    for hold in holds:
        is_own = hold.manifests[0].partition_source == new.source
        # Holds that would share a successor are joined, as they can only end together.
        if not is_own or files.isdisjoint(_with_successors_files(listing, hold.files)):
            others.append(hold)
        else:
            more = joined.get(hold.table_id, Hold(manifests=[], files=files))
            joined[hold.table_id] = Hold(
                manifests=hold.manifests + more.manifests,
                files=hold.files | more.files,
                hidden=hold.hidden | more.hidden,
            )
    _save(lake, others + [_with_successors(listing, hold) for hold in joined.values()])


def update_successors(lake: Lake, listing: Listing) -> None:
    """Make a source's holds wait only for partitions that it still lists."""
    holds = [
        _with_successors(listing, hold)
        if hold.manifests[0].partition_source == listing.source.name
        else hold
        for hold in lake.holds()
    ]
    _save(lake, holds)


def _with_successors(listing: Listing, hold: Hold) -> Hold:
    files = _with_successors_files(listing, hold.files)
    keys = [p.id for p in listing.partitions.values() if not files.isdisjoint(p.files)]
    update = {"files": files, "successors": keys, "hidden": {*hold.hidden, *keys}}
    return hold.model_copy(update=update)


def _with_successors_files(listing: Listing, names: set[str]) -> set[str]:
    """Add the files' new names, and all the files of the partitions that now read them."""
    names = names | {listing.renamed[name] for name in names if name in listing.renamed}
    return names.union(
        *(p.files for p in listing.partitions.values() if not names.isdisjoint(p.files))
    )


def ended_holds(lake: Lake, declared: Collection[str]) -> list[Hold]:
    """List the holds whose successors are all published, or are no longer to come."""

    def is_coming(hold: Hold) -> bool:
        root = str(hold.manifests[0].partition_source)
        return hold.table_id in declared and any(
            lake.manifest(Address(root, RAW, key)) for key in hold.successors
        )

    return [hold for hold in lake.holds() if not (lake.is_holding(hold) and is_coming(hold))]


def release(lake: Lake, ended: Sequence[Hold]) -> None:
    """Forget some holds, so that their files can be swept."""
    _save(lake, [hold for hold in lake.holds() if hold not in ended])


def replace_held(lake: Lake, new: Mapping[tuple[Address, datetime], Manifest]) -> None:
    """Swap held manifests for those with the same address and `built_at`, which have fewer rows."""

    def swapped(old: Manifest) -> Manifest:
        own = new.get((old.address, old.built_at), old)
        # Held partitions agree with each other as those of a version do, and so stay readable.
        return own.model_copy(update={"forgotten": None}) if own.forgotten == "some" else own

    holds = lake.holds()
    _save(lake, [h.model_copy(update={"manifests": [*map(swapped, h.manifests)]}) for h in holds])


def _save(lake: Lake, holds: list[Hold]) -> None:
    content = {"format_version": FORMAT_VERSION, "holds": HOLDS.dump_python(holds, mode="json")}
    if holds:
        paths.replace(lake.holds_path, json.dumps(content).encode())
    else:
        lake.holds_path.unlink(missing_ok=True)
