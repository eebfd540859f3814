"""Find and read what the lake holds: its folders, manifests, parts, failures and locks."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar, cast

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock
from pydantic import TypeAdapter

from corpus_assets.config import Config
from corpus_assets.errors import DataError
from corpus_assets.lake import paths
from corpus_assets.lake.kept import KEPT, Kept, kept_below
from corpus_assets.lake.leases import lease
from corpus_assets.lake.manifest import FORMAT_VERSION, Hold, Manifest, Part
from corpus_assets.lake.manifest_files import read_manifest, read_manifests, read_versioned
from corpus_assets.lake.part_files import PartFile
from corpus_assets.lake.paths import LakePath
from corpus_assets.lake.versions import Version, Versions
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW
from corpus_assets.util.disk import write_durably
from corpus_assets.util.hashing import checksum_of, digest_of
from corpus_assets.util.s3 import S3Path

if TYPE_CHECKING:
    import duckdb

_LONGEST_NAME = 200  # bytes; file systems allow 255
_FORMAT_FILE = "_format.json"
_MOVING = "lake"  # the protocol by which DuckDB reads a part wherever it lies
HOLDS = TypeAdapter(list[Hold])
_committing = ContextVar[LakePath | None]("committing", default=None)  # the lake that is locked
Where = TypeVar("Where", bound=LakePath, covariant=True)


class DamagedPartError(DataError):
    """A published file is not the one that its manifest describes."""

    def __init__(self, address: Address, message: str) -> None:
        super().__init__(message)
        self.address = address


@dataclass(frozen=True)
class Folders(Generic[Where]):
    """A partition's rows and rejects lie in two folders, in the lake or still in staging."""

    rows: Where
    rejects: Where

    def files(self, manifest: Manifest) -> list[tuple[Where, Part]]:
        """Pair each part of a manifest with its path, the rows before the rejects."""
        return self.row_files(manifest) + self.reject_files(manifest)

    def row_files(self, manifest: Manifest) -> list[tuple[Where, Part]]:
        return [(cast(Where, self.rows / part.name), part) for part in manifest.parts]

    def reject_files(self, manifest: Manifest) -> list[tuple[Where, Part]]:
        return [(cast(Where, self.rejects / part.name), part) for part in manifest.reject_parts]


@dataclass(frozen=True)
class Lake:
    """A lake is a folder, or a prefix on S3, that holds the tables and their manifests."""

    root: LakePath
    local: Path  # for staging and locks: the root itself, unless that is on S3
    shows_held: bool = False  # whether held partitions take the place of their successors
    at: Version | None = None  # the version that is read in place of the present manifests

    @classmethod
    def of(cls, config: Config) -> "Lake":
        """Open a config's lake, and refuse a newer format before anything is read or written."""
        if isinstance(config.lake, Path):
            lake = cls(config.lake, config.lake)
        else:
            root = S3Path.of(config.lake)
            lake = cls(root, config.cache / f"lake-{digest_of(str(root))[:16]}")
        read_versioned(lake.root / _FORMAT_FILE, dict)
        return replace(lake, at=config.stored and lake.versions.named(config.stored.number))

    @property
    def versions(self) -> Versions:
        return Versions(self.root)

    @property
    def follows_moves(self) -> bool:
        """Tell whether DuckDB has to look for each file, which may not be in its table's folder."""
        return self.at is not None

    @property
    def for_readers(self) -> "Lake":
        """Give the lake as readers see it, in which a group of partitions changes all at once."""
        return replace(self, shows_held=self.at is None)  # No version is made during a hold.

    @property
    def holds_path(self) -> LakePath:
        return self.root / "_held.json"

    def holds(self) -> list[Hold]:
        """Read the holds, including any that have ended and are not yet released."""
        return (
            read_versioned(self.holds_path, lambda found: HOLDS.validate_python(found["holds"]))
            or []
        )

    def held(self, table_id: str) -> list[Manifest]:
        """Read the manifests that the holds keep of one table."""
        return [m for hold in self.holds() if hold.table_id == table_id for m in hold.manifests]

    def is_holding(self, hold: Hold) -> bool:
        """Tell whether some successor of the held partitions has yet to be published."""
        # Shards are built in order, so starting with the last usually takes a single read.
        published = (read_manifest(self.manifest_path(at)) for at in reversed(hold.awaited))
        return any(found is None or hold.keeps(found) for found in published)

    def folders(self, address: Address, area: str = "") -> Folders[LakePath]:
        """Return a partition's folders, or with the area `_kept` those of its replaced files."""
        top, relative = self.root.joinpath(area), _relative(address)
        return Folders(top / relative, top / "_rejects" / relative)

    def sizes(self, manifest: Manifest) -> dict[str, int]:
        """Give the size of each of a partition's files, by its path from the lake's root."""
        rows, rejects = _names(manifest, "")
        parts = manifest.parts + manifest.reject_parts
        return {name: part.bytes for name, part in zip(rows + rejects, parts, strict=True)}

    def file_names(self, manifest: Manifest) -> tuple[list[str], list[str]]:
        """List the files of a partition's rows, and those of its rejects, as DuckDB opens them.

        They are strings, since making paths for a whole lake would take seconds.
        """
        return _names(manifest, self._start_of_names)

    @property
    def _start_of_names(self) -> str:
        return f"{_MOVING}://" if self.follows_moves else f"{str(self.root).rstrip('/')}/"

    def file_named(self, name: str, size: int) -> PartFile:
        """Find a file by its name in `file_names`."""
        if not name.startswith(self._start_of_names):
            return PartFile([paths.path_named(name)], size)
        return PartFile(self._places(name.removeprefix(self._start_of_names)), size)

    def part_file(self, manifest: Manifest, part: Part, is_reject: bool = False) -> PartFile:
        """Find the file of one part, whether or not its partition is still the published one."""
        name = f"{'_rejects/' * is_reject}{_relative(manifest.address)}/{part.name}"
        return PartFile(self._places(name), part.bytes)

    def _places(self, relative: str) -> list[LakePath]:
        return [self.root / relative, self.root / KEPT / relative]

    def kept(self, source: str = "", table: str = "") -> list[Kept]:
        """List the replaced manifests of a table, a source or the whole lake."""
        return kept_below(self.root.joinpath(KEPT, "_manifests", source, table))

    def kept_folder(self, address: Address) -> LakePath:
        """Return the folder of a partition's replaced manifests."""
        return self._place(f"{KEPT}/_manifests", address, ".d")

    def read_kept(self, listed: Iterable[Kept]) -> dict[Kept, Manifest]:
        """Read some replaced manifests, in their order."""
        by_name = {kept.name: kept for kept in listed}
        read = read_manifests({name: kept.stamp for name, kept in by_name.items()}, self._mirror)
        return {kept: read[name] for name, kept in by_name.items() if name in read}

    def replaced(self, address: Address) -> dict[Kept, Manifest]:
        """Read the replaced manifests of one partition, the last replaced first."""
        return self.read_kept(kept_below(self.kept_folder(address)))

    @property
    def _mirror(self) -> Path | None:
        return None if self.root == self.local else self.local / "_mirror"

    def manifest_path(self, address: Address) -> LakePath:
        return self._place("_manifests", address, ".json")

    def manifest_versions(self, source: str = "", table: str = "") -> dict[str, str]:
        """Give the version of each manifest file of a table, a source or the whole lake."""
        found = paths.versions_below(self.root.joinpath("_manifests", source, table))
        return {name: version for name, version in found.items() if name.endswith(".json")}

    def manifest(self, address: Address) -> Manifest | None:
        """Read a partition's manifest, or return None if it is not published."""
        published = read_manifest(self.manifest_path(address))
        if self.at and not (published and published.first_version <= self.at.number):
            replaced = self.replaced(address).items()
            return next((own for kept, own in replaced if kept.is_in(self.at.number)), None)
        for hold in self.holds() if self.shows_held else ():
            if hold.covers(address) and self.is_holding(hold):
                return hold.by_address.get(address)
        return published

    def manifests(self, source: str = "", table: str = "") -> list[Manifest]:
        """Read the manifests of a table, a source or the whole lake."""
        found = [*read_manifests(self.manifest_versions(source, table), self._mirror).values()]
        if self.at:
            return self._in_version(self.at, found, source, table)
        # Holds are read last, since a commit writes its hold before it deletes any manifest.
        for hold in self.holds() if self.shows_held else ():
            first = hold.manifests[0]
            is_asked = source in ("", first.source) and table in ("", first.table)
            if is_asked and {*hold.awaited} - {m.address for m in found if not hold.keeps(m)}:
                found = [m for m in found if not hold.covers(m.address)] + hold.manifests
        return found

    def with_digest(self, address: Address, digest: str) -> Manifest | None:
        """Find the manifest that another partition was made from, even if it has been replaced."""
        if (own := self.manifest(address)) and own.digest == digest:
            return own
        return next((own for own in self.replaced(address).values() if own.digest == digest), None)

    def files_read(self, manifest: Manifest) -> list[str]:
        """Name a partition's input files. Earlier releases recorded them only in `raw`."""
        if manifest.files or (digest := manifest.recipe.upstream.get(RAW)) is None:
            return manifest.files
        address = manifest.address._replace(table=RAW)
        raw = self.with_digest(address, digest) or self.manifest(address)
        return [file.name for file in raw.inputs] if raw else []

    def _in_version(
        self, version: Version, published: list[Manifest], source: str, table: str
    ) -> list[Manifest]:
        # The kept manifests are read last, since a commit keeps a manifest before it replaces it.
        kept = self.read_kept(own for own in self.kept(source, table) if own.is_in(version.number))
        own = [*kept.values(), *(m for m in published if m.first_version <= version.number)]
        found = {manifest.address: manifest for manifest in own}
        counts = Counter(address.table_id for address in found)
        asked = "".join(f"{name}." for name in (source, table) if name)
        for key, count in version.partitions.items():
            if f"{key}.".startswith(asked) and counts[key] < count:
                raise DataError(
                    f"Version {version.number} had {count:,} partitions of {key}, and the lake "
                    f"has the manifests of {counts[key]:,}. It has expired, or is damaged."
                )
        return [found[at] for at in sorted(found, key=lambda at: (at.table_id, at.partition.key))]

    def has_files(self, manifest: Manifest) -> bool:
        """Tell whether every file that a manifest lists is there."""
        return all(path.exists() for path, _ in self.folders(manifest.address).files(manifest))

    def stored_names(self, source: str) -> set[str]:
        """List the files that lie in a source's folders of rows and rejects."""
        folders = (self.root.joinpath(area, source) for area in ("", "_rejects"))
        return {name for folder in folders for name in paths.names_below(folder)}

    def failures(self, source: str) -> Callable[[Address], str | None]:
        """Return a function like `failure` that lists the folder once for all of a source."""
        start = f"{self.root / '_failures'}/"
        names = {n.removeprefix(start) for n in paths.names_below(self.root / "_failures" / source)}
        return lambda at: self.failure(at) if _relative(at, ".txt") in names else None

    def serve_to(self, database: "duckdb.DuckDBPyConnection", sizes: Mapping[str, int]) -> None:
        """Let a database read parts of these sizes, if it cannot do so by itself."""
        for protocol in ["s3"] * isinstance(self.root, S3Path) + [_MOVING] * self.follows_moves:
            from corpus_assets.lake.files_for_duckdb import PartFiles  # fsspec is slow to import

            database.register_filesystem(PartFiles(protocol, sizes, self.file_named))

    def batches(
        self,
        manifest: Manifest,
        part: Part,
        columns: Sequence[str],
        most_rows: int | None = None,
        spans_groups: bool = False,
        is_verified: bool = True,
    ) -> Iterator[pa.RecordBatch]:
        """Read a part's rows, by default a row group at a time, once it is verified in memory."""
        with (
            pa.BufferReader(self.verified_part(manifest, part))
            if is_verified
            else self.part_file(manifest, part).open()
        ) as file:
            coded = {"file"} & {*columns}
            parquet = pq.ParquetFile(file, read_dictionary=coded, pre_buffer=not is_verified)
            if spans_groups:
                yield from parquet.iter_batches(most_rows, columns=[*columns], use_threads=False)
                return
            for group in range(parquet.num_row_groups):
                rows = parquet.read_row_group(group, list(columns), use_threads=False)
                yield from rows.to_batches(most_rows)

    def verified_part(self, manifest: Manifest, part: Part) -> bytes | memoryview:
        """Read a part's file, or raise a DamagedPartError if it is not what was written."""
        path = self.part_file(manifest, part)
        try:
            content = path.read_whole()
        except FileNotFoundError:
            raise DamagedPartError(manifest.address, f"{path} is missing.") from None
        if checksum_of([content]) != part.checksum:
            raise DamagedPartError(
                manifest.address, f"{path} has been altered since it was written."
            )
        return content

    def source_names(self) -> list[str]:
        """List the sources that have a manifest, whether or not corpus.toml declares them."""
        start = len(str(self.root / "_manifests")) + 1
        return sorted({name[start:].partition("/")[0] for name in self.manifest_versions()})

    def failure(self, address: Address) -> str | None:
        """Return why the last attempt at a partition failed, if it did."""
        try:
            text = self._place("_failures", address, ".txt").read_bytes().decode(errors="replace")
            return text or "the cause could not be recorded; the disk was probably full."
        except FileNotFoundError:
            return None

    def record_failure(self, address: Address, message: str) -> None:
        """Note why a partition failed, as far as the disk allows."""
        with suppress(OSError):  # the failure may be a full disk
            path = self._place("_failures", address, ".txt")
            content = message.encode(errors="backslashreplace")
            # The file is written in place, so that a full disk still leaves an empty file.
            write_durably(path, content) if isinstance(path, Path) else path.write_bytes(content)

    def clear_failure(self, address: Address) -> None:
        self._place("_failures", address, ".txt").unlink(missing_ok=True)

    def building(self, address: Address) -> FileLock:
        """Return the lock that holds off other builds of any table of this partition."""
        return self.lock(lock_name(address))

    @contextmanager
    def committing(self) -> Iterator[None]:
        """Hold the lock under which manifests and the catalog change. A thread may nest this."""
        if _committing.get() == self.root:
            yield
            return
        shared = self.root / "_locks/commit"
        with self.lock("commit"), lease(shared) if isinstance(shared, S3Path) else nullcontext():
            if not (path := self.root / _FORMAT_FILE).exists():
                paths.replace(path, json.dumps({"format_version": FORMAT_VERSION}).encode())
            before = _committing.set(self.root)
            try:
                yield
            finally:
                _committing.reset(before)

    def lock(self, name: str) -> FileLock:
        """Return the lock of this name in the local folder, without taking it."""
        folder = self.local / "_locks"
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / name)

    def _place(self, area: str, address: Address, suffix: str = "") -> LakePath:
        return self.root.joinpath(area, _relative(address, suffix))


def _relative(address: Address, suffix: str = "") -> str:
    names = [address.source, address.table, *map(_fitted, address.partition.parts)]
    return "/".join([*names, "all"] if suffix and not address.partition.parts else names) + suffix


def _names(manifest: Manifest, start: str) -> tuple[list[str], list[str]]:
    relative = _relative(manifest.address)
    rows = [f"{start}{relative}/{part.name}" for part in manifest.parts]
    return rows, [f"{start}_rejects/{relative}/{part.name}" for part in manifest.reject_parts]


def lock_name(address: Address) -> str:
    """Name the lock that all tables of a source share for one partition."""
    return f"{address.source}-{digest_of(address.partition)[:16]}"


def _fitted(name: str) -> str:
    encoded = name.encode()
    if len(encoded) <= _LONGEST_NAME:
        return name
    return f"{encoded[: _LONGEST_NAME - 17].decode(errors='ignore')}~{digest_of(name)[:16]}"
