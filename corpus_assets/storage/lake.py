"""The lake's folders, locks and manifests."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock
from pydantic import ValidationError

from corpus_assets.errors import DataError
from corpus_assets.storage.disk import read_whole, replace_durably, write_durably
from corpus_assets.storage.manifest import (
    FORMAT_VERSION,
    Address,
    Manifest,
    Part,
    PartitionId,
    checksum_of,
    digest_of,
)

_LONGEST_NAME = 200  # bytes; file systems allow 255
_FORMAT_FILE = "_format.json"
Parsed = TypeVar("Parsed")


class DamagedManifestError(DataError):
    pass


class DamagedPartError(DataError):
    """A published file is not the one that its manifest describes."""

    def __init__(self, address: Address, message: str) -> None:
        super().__init__(message)
        self.address = address


@dataclass(frozen=True)
class Folders:
    """Where a partition's files lie: in the lake, or still in staging."""

    rows: Path
    rejects: Path

    def files(self, manifest: Manifest) -> list[tuple[Path, Part]]:
        return self.row_files(manifest) + self.reject_files(manifest)

    def row_files(self, manifest: Manifest) -> list[tuple[Path, Part]]:
        return [(self.rows / part.name, part) for part in manifest.parts]

    def reject_files(self, manifest: Manifest) -> list[tuple[Path, Part]]:
        return [(self.rejects / part.name, part) for part in manifest.reject_parts]


@dataclass(frozen=True)
class Lake:
    root: Path

    def __post_init__(self) -> None:
        """Refuses a newer format before anything is read or written."""
        _read_versioned(self.root / _FORMAT_FILE, dict)

    def folders(self, address: Address) -> Folders:
        return Folders(self._place("", address), self._place("_rejects", address))

    def manifest_path(self, address: Address) -> Path:
        return self._place("_manifests", address, ".json")

    def manifest_paths(self, source: str, table: str) -> list[Path]:
        paths = (self.root / "_manifests").glob(f"{source}/{table}/**/*.json")
        return sorted(path for path in paths if path.is_file())

    def manifest(self, address: Address) -> Manifest | None:
        return read_manifest(self.manifest_path(address))

    def manifests(
        self, source: str = "*", table: str = "*", leaving_out: Iterable[PartitionId] = ()
    ) -> list[Manifest]:
        """`leaving_out` saves reading the known partitions of one named table."""
        known = {self.manifest_path(Address(source, table, key)) for key in leaving_out}
        paths = (path for path in self.manifest_paths(source, table) if path not in known)
        return [manifest for path in paths if (manifest := read_manifest(path))]

    def has_files(self, manifest: Manifest) -> bool:
        return all(path.exists() for path, _ in self.folders(manifest.address).files(manifest))

    def batches(
        self,
        manifest: Manifest,
        part: Part,
        columns: Sequence[str],
        most_rows: int | None = None,
        spans_groups: bool = False,
    ) -> Iterator[pa.RecordBatch]:
        """A part's rows, by default a row group at a time. It is verified in memory first."""
        path = self.folders(manifest.address).rows / part.name
        try:
            content = read_whole(path)
        except FileNotFoundError:
            raise DamagedPartError(manifest.address, f"{path} is missing.") from None
        if checksum_of([content]) != part.checksum:
            raise DamagedPartError(
                manifest.address, f"{path} has been altered since it was written."
            )
        parquet = pq.ParquetFile(pa.BufferReader(content), read_dictionary={"file"} & {*columns})
        if spans_groups:
            yield from parquet.iter_batches(most_rows, columns=list(columns), use_threads=False)
            return
        for group in range(parquet.num_row_groups):
            rows = parquet.read_row_group(group, list(columns), use_threads=False)
            yield from rows.to_batches(most_rows)

    def failure(self, address: Address) -> str | None:
        """Why the last attempt at a partition failed, if it did."""
        try:
            text = self._place("_failures", address, ".txt").read_text("utf-8", "replace")
            return text or "the cause could not be recorded; the disk was probably full."
        except FileNotFoundError:
            return None

    def record_failure(self, address: Address, message: str) -> None:
        with suppress(OSError):  # the failure may be a full disk
            path = self._place("_failures", address, ".txt")
            write_durably(path, message.encode(errors="backslashreplace"))

    def clear_failure(self, address: Address) -> None:
        self._place("_failures", address, ".txt").unlink(missing_ok=True)

    def building(self, address: Address) -> FileLock:
        """The lock that holds off other builds of any table of this partition."""
        return self.lock(lock_name(address))

    @contextmanager
    def committing(self) -> Iterator[None]:
        """The lock under which manifests and the catalog change."""
        with self.lock("commit"):
            if not (path := self.root / _FORMAT_FILE).exists():
                replace_durably(path, json.dumps({"format_version": FORMAT_VERSION}).encode())
            yield

    def lock(self, name: str) -> FileLock:
        folder = self.root / "_locks"
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / name)

    def sweep(self, address: Address) -> None:
        """Delete the partition's Parquet files that its manifest does not list."""
        folders, manifest = self.folders(address), self.manifest(address)
        listed = {path for path, _ in folders.files(manifest)} if manifest else set()
        for folder in (folders.rows, folders.rejects):
            for path in set(folder.glob("*-*-*.parquet")) - listed:
                if path.is_file():
                    path.unlink(missing_ok=True)
            with suppress(OSError):  # unless it is empty
                folder.rmdir()

    def _place(self, area: str, address: Address, suffix: str = "") -> Path:
        names = [address.source, address.table, *map(_fitted, address.partition.parts)]
        if suffix and not address.partition.parts:
            names.append("all")
        return self.root.joinpath(area, *names[:-1], names[-1] + suffix)


def lock_name(address: Address) -> str:
    return f"{address.source}-{digest_of(address.partition)[:16]}"


def _fitted(name: str) -> str:
    encoded = name.encode()
    if len(encoded) <= _LONGEST_NAME:
        return name
    return f"{encoded[: _LONGEST_NAME - 17].decode(errors='ignore')}~{digest_of(name)[:16]}"


def read_manifest(path: Path) -> Manifest | None:
    return _read_versioned(path, Manifest.model_validate)


def _read_versioned(path: Path, parse: Callable[[Any], Parsed]) -> Parsed | None:
    try:
        content = json.loads(path.read_bytes())
        if (version := content["format_version"]) > FORMAT_VERSION:
            raise DataError(
                f"{path} is of lake format {version}, and this release reads up to format "
                f"{FORMAT_VERSION}. Upgrade corpus-assets."
            )
        return parse(content)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError, ValidationError):
        raise DamagedManifestError(
            f"{path} is damaged. Delete it and run `corpus build`."
        ) from None
