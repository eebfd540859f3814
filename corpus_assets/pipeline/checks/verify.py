"""Reread the lake against its manifests."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from corpus_assets.inputs.files import Advance
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.manifest_files import DamagedManifestError, read_manifest
from corpus_assets.lake.paths import names_below, path_named
from corpus_assets.pipeline.checks.read_back import damage_of
from corpus_assets.util.workers import Workers

_IN_A_TABLE = re.compile(r"[^_][^/]*/[^/]+/.*\.parquet", re.DOTALL)


class Finding(NamedTuple):
    """A finding holds what is wrong with one partition, which may be nothing."""

    manifest: Manifest | None  # None if it cannot be read
    problems: list[str]


def survey(lake: Lake, source: str, table: str) -> Iterator[Finding]:
    """Read the manifests of one table, or with empty names of all. No part is read yet."""
    for name in sorted(lake.manifest_versions(source, table)):
        try:
            if manifest := read_manifest(path_named(name)):
                yield Finding(manifest, [])
        except DamagedManifestError as error:
            yield Finding(None, [str(error)])


def verify(lake: Lake, manifest: Manifest, workers: Workers, advance: Advance) -> Finding:
    """Reread a partition. Damage is recorded as a failure, so that the next build repairs it."""
    address = manifest.address
    problems = damage_of(manifest, lake.folders(address), workers, advance)
    if problems and (current := lake.manifest(address)) != manifest:  # a build came in between
        return verify(lake, current, workers, advance) if current else Finding(manifest, [])
    if problems:
        lake.record_failure(address, problems[0])
    return Finding(manifest, problems)


def stray_files(lake: Lake, source: str, table: str, findings: Iterable[Finding]) -> list[str]:
    """List the Parquet files that a glob over a table's folder reads, and its view does not."""
    found, start = (
        set(names_below(lake.root.joinpath(source, table))),
        len(str(lake.root / "_")) - 1,
    )
    for manifest, _ in findings:
        found.difference_update(lake.file_names(manifest)[0] if manifest else ())
    return sorted(name for name in found if _IN_A_TABLE.fullmatch(name[start:]))
