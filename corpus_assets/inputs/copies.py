"""Find which deleted input files live on under another name, as they were or packed."""

import posixpath
from collections.abc import Collection, Sequence
from contextlib import suppress

from corpus_assets.config import is_url
from corpus_assets.errors import DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.unpacking import ARCHIVE_SUFFIXES, plain_name
from corpus_assets.util.hashing import checksum_of
from corpus_assets.util.workers import Workers


def with_copies(
    inputs: Inputs, gone: Sequence[Fingerprint], names: Collection[str]
) -> set[Fingerprint]:
    """Return the deleted files whose content one of the named files has."""
    sizes, times = {file.bytes for file in gone}, {file.modified_ns for file in gone}
    alike = {name: stat for name in names if (stat := inputs.stat(name)) and stat.bytes in sizes}
    # Renaming keeps a file's time, so those are tried first, and mostly no other is read.
    unseen = {file.checksum for file in gone}
    for name in sorted(alike, key=lambda name: alike[name].modified_ns not in times):
        if unseen:
            unseen.discard(inputs.fingerprint(name, lambda _: None).checksum)
    left = [file for file in gone if file.checksum in unseen]
    return set(gone).difference(left) | with_packed_copies(inputs, left, names)


def with_packed_copies(
    inputs: Inputs, gone: Sequence[Fingerprint], names: Collection[str]
) -> set[Fingerprint]:
    """Return the deleted files that one of the named files holds in another packing.

    Only a file's stored bytes are fingerprinted. So a deleted file that was itself packed, or a
    URL, is known by its name alone: a.pgn and a.pgn.zst both take the place of a.pgn.gz.
    """
    if not gone:
        return set()
    plain = [file for file in gone if not _is_packed(file.name)]
    namesakes = {plain_name(name): name for name in names}
    found = {
        file
        for file in gone
        if (_is_packed(file.name) or is_url(file.name))
        and namesakes.get(plain_name(file.name), file.name).lower() != file.name.lower()
    }
    unseen = {file.checksum for file in plain}
    for name in _likely_packings(inputs, plain, names):
        if unseen:
            unseen -= _unpacked_checksums(inputs, name)
    return found | {file for file in plain if file.checksum not in unseen}


def _is_packed(name: str) -> bool:
    return plain_name(name) != name.lower() or name.lower().endswith(ARCHIVE_SUFFIXES)


def _likely_packings(
    inputs: Inputs, plain: Sequence[Fingerprint], names: Collection[str]
) -> list[str]:
    """Choose what to unpack: archives, and files with the name or time of a deleted one."""
    stems = {posixpath.basename(file.name).lower() for file in plain}
    times = {file.modified_ns for file in plain}
    return [
        name
        for name in (sorted(filter(_is_packed, names)) if plain else ())
        if (stat := inputs.stat(name))
        and (
            posixpath.basename(plain_name(name)) in stems
            or stat.modified_ns in times
            or plain_name(name).endswith(ARCHIVE_SUFFIXES)
        )
    ]


def _unpacked_checksums(inputs: Inputs, name: str) -> set[str]:
    with suppress(DataError), inputs.open(name, Workers(1), lambda _: None) as members:
        return {checksum_of(member.content) for member in members}
    return set()  # its own partition reports the damage
