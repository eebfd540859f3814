"""Leave out of a listing the links to listed files, and the copies in another packing.

A listing goes by names and by how the unpacked files start. `raw` then compares all their content.
"""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from corpus_assets.config import is_url
from corpus_assets.config.paths import locate
from corpus_assets.errors import ConfigError
from corpus_assets.inputs.listing import Copy, Listing
from corpus_assets.inputs.unpacking import ARCHIVE_SUFFIXES, COMPRESSION_SUFFIXES, plain_name

# Given a local file, this pairs its members' names with hashes of their starts. With a true flag it
# reads all members of an archive, and otherwise only the first.
Starts = Callable[[str, bool], Sequence[Sequence[str]]]
_Mark = tuple[str, str]  # a plain name without its folder, and the hash of a start


def without_twins(listing: Listing, starts: Starts) -> Listing:
    """Move each copy from its own partition to the `copies` of the partition of its original."""
    splits_by_month = defaultdict[str | None, dict[str, str]](dict)
    for partition in listing.partitions.values():
        splits_by_month[partition.id.month] |= dict.fromkeys(partition.files, partition.split)
    copies = defaultdict[str, list[Copy]](list)
    for splits in splits_by_month.values():
        links = dict(_links_among(splits, listing.source.config.folder))
        others = {name: split for name, split in splits.items() if name not in links}
        packed = dict(_copies_among(others, starts, listing.source.kind.suffixes))
        for copy in (Copy(name, packed.get(to, to)) for name, to in (links | packed).items()):
            if splits[copy.name] != splits[copy.original]:
                raise ConfigError(
                    f"sources.{listing.source.name}.path: {copy.name} in `{splits[copy.name]}` is "
                    f"a copy of {copy.original} in `{splits[copy.original]}`, so its rows would be "
                    "in both splits. Delete one of them, or leave it out of `path`."
                )
            copies[copy.original].append(copy)
    if not copies:
        return listing
    skipped, partitions = {copy.name for own in copies.values() for copy in own}, {}
    for key, partition in listing.partitions.items():
        if files := tuple(name for name in partition.files if name not in skipped):
            own = tuple(copy for name in files for copy in copies.get(name, ()))
            partitions[key] = replace(partition, files=files, copies=own)
    return replace(listing, partitions=partitions)


def _links_among(names: Iterable[str], folder: Path) -> Iterator[Copy]:
    """Find the names that a symbolic link leads to another listed file, as `latest/` may."""
    places = {name: os.path.abspath(locate(folder, name)) for name in names if not is_url(name)}
    by_file, real = defaultdict[str, list[str]](list), cache(os.path.realpath)
    for name, place in places.items():
        parent, base = os.path.split(place)
        is_link = os.path.islink(place)
        by_file[real(place) if is_link else os.path.join(real(parent), base)].append(name)
    for file, own in ((file, own) for file, own in by_file.items() if own[1:]):
        # The folder that they share may itself be a link, as to another disk.
        shared = os.path.commonpath([places[name] for name in own])
        direct = os.path.normpath(os.path.join(shared, os.path.relpath(file, real(shared))))
        if original := next((name for name in own if places[name] == direct), None):
            yield from (Copy(name, original) for name in own if name != original)


def _copies_among(
    splits: dict[str, str], starts: Starts, suffixes: tuple[str, ...]
) -> Iterator[Copy]:
    """Find the copies. An archive is read before loose files, and a plain file before packed."""
    if len({*map(_packing, splits)}) == 1:
        return
    packings = defaultdict[str, set[tuple[bool, str]]](set)
    for name in splits:
        packings[_base(name)].add(_packing(name))
    has_loose_files = not all(map(_is_archive, splits))
    holders, members = defaultdict[_Mark, list[str]](list), set[str]()
    for name in sorted(splits, key=lambda name: (_packing(name), name)):
        base, marks = _base(name), list[_Mark]()
        if is_url(name):  # Its content is not at hand, so only a namesake in its folder counts.
            marks = [(base, posixpath.dirname(name))]
        elif len(packings[base]) > 1 or base in members:
            own = starts(name, _is_archive(name))
            marks = [(base, s) for m, s in own if not m or _base(m).endswith(suffixes or "")]
        others = [o for mark in marks for o in holders[mark] if _packing(o) != _packing(name)]
        if others:
            place = splits[name], posixpath.dirname(name)
            nearest = min(others, key=lambda o: (splits[o] != place[0], not o.startswith(place[1])))
            yield Copy(name, nearest)
            continue
        if _is_archive(name) and has_loose_files and not is_url(name):
            inside = [(_base(member), start) for member, start in starts(name, True)]
            marks += (mark for mark in inside if mark[0].endswith(suffixes or ""))
            members.update(member for member, _ in marks)
        for mark in marks:
            holders[mark].append(name)


def _base(name: str) -> str:
    """Give a file's name without its folder and its packing. That of an archive ends in a slash."""
    base = posixpath.basename(plain_name(name))
    return f"{posixpath.splitext(base)[0]}/" if _is_archive(name) else base


def _is_archive(name: str) -> bool:
    return not _packing(name)[0]


def _packing(name: str) -> tuple[bool, str]:
    """Tell whether a file is no archive, and give its suffixes of archive and compression."""
    stem, suffix = posixpath.splitext(name.lower())
    if suffix not in COMPRESSION_SUFFIXES:
        stem, suffix = stem + suffix, ""
    if stem.endswith(ARCHIVE_SUFFIXES):
        return False, posixpath.splitext(stem)[1] + suffix
    return True, suffix
