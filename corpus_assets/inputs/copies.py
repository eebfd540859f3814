"""Find which deleted input files live on under another name, as they were or packed otherwise."""

import posixpath
from collections.abc import Collection, Sequence
from contextlib import suppress

from corpus_assets.errors import DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.unpacking import ARCHIVE_SUFFIXES, is_packed, plain_name


def with_copies(
    inputs: Inputs, gone: Sequence[Fingerprint], names: Collection[str]
) -> set[Fingerprint]:
    """Return the deleted files whose content one of the named files has."""
    sizes, times = {file.bytes for file in gone}, {file.modified_ns for file in gone}
    alike = {name: stat for name in names if (stat := inputs.stat(name)) and stat.bytes in sizes}
    # Renaming keeps a file's time, so files with a matching time go first and mostly suffice.
    unseen: set[str | None] = {file.checksum for file in gone}
    for name in sorted(alike, key=lambda name: alike[name].modified_ns not in times):
        if unseen:
            unseen.discard(inputs.stored_checksum(name))
    left = [file for file in gone if file.checksum in unseen]
    return set(gone).difference(left) | with_packed_copies(inputs, left, names)


def with_packed_copies(
    inputs: Inputs, gone: Sequence[Fingerprint], names: Collection[str]
) -> set[Fingerprint]:
    """Return the deleted files whose unpacked content is known, and is in one of the named files.

    Only archives, and files with the plain name or the time of a deleted file, are unpacked.
    """
    contents = {f: f.unpacked or f.checksum for f in gone if f.unpacked or not is_packed(f.name)}
    stems = {posixpath.basename(plain_name(file.name)) for file in contents}
    times, unseen = {file.modified_ns for file in contents}, set(contents.values())
    was_packed = any(file.unpacked for file in contents)
    for name in sorted(names) if contents else ():
        if not (unseen and (was_packed or is_packed(name)) and (stat := inputs.stat(name))):
            continue
        plain = posixpath.basename(plain_name(name))
        if plain in stems or stat.modified_ns in times or plain.endswith(ARCHIVE_SUFFIXES):
            with suppress(DataError):  # The file's own partition reports the damage.
                unseen.difference_update(inputs.unpacked_checksums(name))
    return {file for file, content in contents.items() if content not in unseen}
