"""Find and read what the lake holds: its folders, manifests, parts, failures and locks."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar, cast

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from corpus_assets.config import Config
from corpus_assets.errors import DataError
from corpus_assets.lake import paths
from corpus_assets.lake.leases import lease
from corpus_assets.lake.manifest import FORMAT_VERSION, Manifest, Part
from corpus_assets.lake.manifest_files import read_manifest, read_manifests, read_versioned
from corpus_assets.lake.paths import LakePath
from corpus_assets.spec.partitions import Address
from corpus_assets.util.disk import write_durably
from corpus_assets.util.hashing import checksum_of, digest_of
from corpus_assets.util.s3 import S3Path

if TYPE_CHECKING:
    import duckdb

_LONGEST_NAME = 200  # bytes; file systems allow 255
_FORMAT_FILE = "_format.json"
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

    @classmethod
    def of(cls, config: Config) -> "Lake":
        """Open a config's lake, and refuse a newer format before anything is read or written."""
        if isinstance(config.lake, Path):
            lake = cls(config.lake, config.lake)
        else:
            root = S3Path.of(config.lake)
            lake = cls(root, config.cache / f"lake-{digest_of(str(root))[:16]}")
        read_versioned(lake.root / _FORMAT_FILE, dict)
        return lake

    def folders(self, address: Address) -> Folders[LakePath]:
        return Folders(self._place("", address), self._place("_rejects", address))

    def file_names(self, manifest: Manifest) -> tuple[list[str], list[str]]:
        """List the files of a partition's rows, and those of its rejects.

        They are strings, since making paths for a whole lake would take seconds.
        """
        root, relative = str(self.root).rstrip("/"), _relative(manifest.address)
        rows = [f"{root}/{relative}/{part.name}" for part in manifest.parts]
        return rows, [f"{root}/_rejects/{relative}/{part.name}" for part in manifest.reject_parts]

    def manifest_path(self, address: Address) -> LakePath:
        return self._place("_manifests", address, ".json")

    def manifest_versions(self, source: str = "", table: str = "") -> dict[str, str]:
        """Give the version of each manifest file of a table, a source or the whole lake."""
        found = paths.versions_below(self.root.joinpath("_manifests", source, table))
        return {name: version for name, version in found.items() if name.endswith(".json")}

    def manifest(self, address: Address) -> Manifest | None:
        """Read a partition's manifest, or return None if it is not published."""
        return read_manifest(self.manifest_path(address))

    def manifests(self, source: str = "", table: str = "") -> list[Manifest]:
        """Read the manifests of a table, a source or the whole lake."""
        mirror = None if self.root == self.local else self.local / "_mirror"
        return read_manifests(self.manifest_versions(source, table), mirror)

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
        """Let a database read parts of these sizes, if the lake is on S3."""
        if isinstance(self.root, S3Path):
            from corpus_assets.lake.s3_for_duckdb import PartsOnS3

            database.register_filesystem(PartsOnS3(sizes))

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
        path = self.folders(manifest.address).rows / part.name
        with (
            pa.BufferReader(self.verified_part(manifest, part))
            if is_verified
            else paths.open_for_arrow(path, part.bytes)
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
        path = self.folders(manifest.address).rows / part.name
        try:
            content = paths.read_whole(path)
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
            # In place, so that a full disk still leaves an empty file.
            write_durably(path, content) if isinstance(path, Path) else path.write_bytes(content)

    def clear_failure(self, address: Address) -> None:
        self._place("_failures", address, ".txt").unlink(missing_ok=True)

    def building(self, address: Address) -> FileLock:
        """Return the lock that holds off other builds of any table of this partition."""
        return self.lock(lock_name(address))

    @contextmanager
    def committing(self) -> Iterator[None]:
        """Hold the lock under which manifests and the catalog change."""
        shared = self.root / "_locks/commit"
        with self.lock("commit"), lease(shared) if isinstance(shared, S3Path) else nullcontext():
            if not (path := self.root / _FORMAT_FILE).exists():
                paths.replace(path, json.dumps({"format_version": FORMAT_VERSION}).encode())
            yield

    def lock(self, name: str) -> FileLock:
        """Return the lock of this name in the local folder, without taking it."""
        folder = self.local / "_locks"
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / name)

    def sweep(self, address: Address) -> None:
        """Delete the partition's Parquet files that its manifest does not list."""
        folders, manifest = self.folders(address), self.manifest(address)
        listed = {str(path) for path, _ in folders.files(manifest)} if manifest else set()
        for folder in (folders.rows, folders.rejects):
            for name in set(paths.names_below(folder, is_deep=False)) - listed:
                if fnmatchcase(name.rpartition("/")[2], "*-*-*.parquet"):
                    paths.path_named(name).unlink(missing_ok=True)
            if isinstance(folder, Path):
                with suppress(OSError):  # unless it is empty
                    folder.rmdir()

    def _place(self, area: str, address: Address, suffix: str = "") -> LakePath:
        return self.root.joinpath(area, _relative(address, suffix))


def _relative(address: Address, suffix: str = "") -> str:
    names = [address.source, address.table, *map(_fitted, address.partition.parts)]
    return "/".join([*names, "all"] if suffix and not address.partition.parts else names) + suffix


def lock_name(address: Address) -> str:
    """Name the lock that all tables of a source share for one partition."""
    return f"{address.source}-{digest_of(address.partition)[:16]}"


def _fitted(name: str) -> str:
    encoded = name.encode()
    if len(encoded) <= _LONGEST_NAME:
        return name
    return f"{encoded[: _LONGEST_NAME - 17].decode(errors='ignore')}~{digest_of(name)[:16]}"
