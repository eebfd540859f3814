"""Reread the lake against its manifests."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from corpus_assets.inputs.files import Advance
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest, Part
from corpus_assets.lake.manifest_files import DamagedManifestError, read_manifest
from corpus_assets.lake.paths import LakePath, names_below, path_named
from corpus_assets.pipeline.checks.read_back import alteration, miscounts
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
    """Reread a partition. Damage is recorded as a failure, so that the next build repairs it.

    This works for any manifest, even if its table has changed or is no longer declared.
    """

    def look(listed: tuple[LakePath, Part]) -> str | None:
        problem = alteration(listed)
        advance(listed[1].bytes)
        return problem

    address, folders = manifest.address, lake.folders(manifest.address)
    problems = list(filter(None, workers.map(look, folders.files(manifest), per_job=4)))
    if not (problems or manifest.unstored_parts):  # An unstored table has no files to count.
        problems = list(miscounts(manifest, folders, workers))
    if problems and (current := lake.manifest(address)) != manifest:  # a build came in between
        return verify(lake, current, workers, advance) if current else Finding(manifest, [])
    if problems:
        lake.record_failure(address, problems[0])
    return Finding(manifest, problems)


def stray_files(lake: Lake, source: str, table: str, findings: Iterable[Finding]) -> list[str]:
    """List the Parquet files that a glob over a table's folder reads, and its view does not."""
    found = set(names_below(lake.root.joinpath(source, table)))
    start = len(str(lake.root / "_")) - 1
    held = (manifest for hold in lake.holds() for manifest in hold.manifests)
    for manifest in [*held, *(finding.manifest for finding in findings)]:
        found.difference_update(lake.file_names(manifest)[0] if manifest else ())
    return sorted(name for name in found if _IN_A_TABLE.fullmatch(name[start:]))
