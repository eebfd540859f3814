"""Check dumps against the checksums and record counts that are published beside them."""

import re
from collections.abc import Callable, Iterable

from corpus_assets.config import Source, is_url
from corpus_assets.errors import DataError
from corpus_assets.inputs.files import Advance, Inputs
from corpus_assets.inputs.fingerprints import Fingerprint
from corpus_assets.inputs.listing import Listing, Partition, urls_of
from corpus_assets.inputs.remote.replies import RefusedError
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.pipeline.checks.context import NothingToCompareError
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW
from corpus_assets.util.decoding import decode_file

CHECKSUMS, COUNTS = "sha256sums.txt", "counts.txt"
_MONTH = re.compile(r"\d{4}-\d\d")
_DAMAGED = "It is damaged, and has to be downloaded again."
_ENTRIES = {CHECKSUMS: r"^([0-9a-fA-F]{{64}})\s+\*?(?:\S*/)?{}\s*$", COUNTS: r"^{}\s+(\d+)\s*$"}


class WrongChecksumError(DataError):
    """A dump does not have the SHA-256 that its publisher lists."""


def _dump(source: Source, name: str) -> re.Match[str] | None:
    """Match the folder and the name of a file that its publisher lists."""
    names = source.kind.published_names
    is_signed = name in source.config.urls  # Its signature would not open the lists beside it.
    return re.fullmatch(f"(.*/)?({names})", name) if names and not is_signed else None


def has_published_lists(source: Source) -> bool:
    """Tell whether a source reads dumps that are to be checked against their lists."""
    settings = source.settings
    return settings.check_published and any(_dump(source, path) for path in settings.templates)


def verified(
    inputs: Inputs, source: Source, file: Fingerprint, advance: Advance, warn: Callable[[str], None]
) -> Fingerprint:
    """Check a dump's SHA-256, and return its fingerprint with what its lists say.

    A folder need not have any lists, but a server is expected to.
    """
    if not _dump(source, file.name):
        return file
    sha256, count = (_listed(inputs, file.name, name) for name in (CHECKSUMS, COUNTS))
    for name, entry in [(CHECKSUMS, sha256), (COUNTS, count)]:
        if entry is None and is_url(file.name):
            warn(f"{file.name} is in no {name} beside it, so it is not checked against one.")
    if sha256 and (found := inputs.sha256(file.name, advance)) != sha256.lower():
        if is_url(file.name):
            inputs.cache.release(file.name)
        raise WrongChecksumError(
            f"{file.name} has the SHA-256 {found}, and {CHECKSUMS} says {sha256}. {_DAMAGED}"
        )
    return file.model_copy(update={"sha256": sha256, "published_records": count and int(count)})


def was_verified(files: Iterable[Fingerprint]) -> bool:
    """Tell whether each of these files was compared with a published checksum."""
    return all(file.sha256 for file in files)


def note_unfinished(inputs: Inputs, source: Source, partitions: Iterable[Partition]) -> None:
    """Count as absent the months that are on their server, but newer than its list of checksums.

    A publisher may write a dump in place, and list it only once it is whole.
    """
    if not has_published_lists(source):
        return
    lists: dict[str, str | None] = {}
    for url in (url for own in partitions if own.id.month for url in urls_of(own)):
        dump = _dump(source, url)
        if dump and not (inputs.cache.was_fetched(url) or inputs.cache.is_absent(url)):
            if (place := dump[1] + CHECKSUMS) not in lists:
                lists[place] = _content(inputs, place)
            if (content := lists[place]) is not None and _is_newer(dump[2], content):
                inputs.cache.note(url, None)


def _is_newer(name: str, checksums: str) -> bool:
    names = re.findall(_ENTRIES[CHECKSUMS].format(r"(\S+)"), checksums, re.MULTILINE)
    series = _MONTH.split(name)[0]
    is_list = bool(names) or not checksums.strip()  # Some servers answer any path with a page.
    return is_list and all(other < name for _, other in names if other.startswith(series))


def refuse_known_damage(lake: Lake, listing: Listing, partition: Partition) -> None:
    """Refuse a later shard of a damaged file, or each shard would download it again in vain."""
    first = Address(listing.source.name, RAW, listing.sharing_files_with(partition)[0].id)
    if first.partition != partition.id and _DAMAGED in (lake.failure(first) or ""):
        raise WrongChecksumError(f"{partition.files[0]} failed it for {first}. Build that first.")


def _listed(inputs: Inputs, name: str, list_name: str) -> str | None:
    folder, slash, own = name.rpartition("/")
    content = _content(inputs, folder + slash + list_name) or ""
    found = re.search(_ENTRIES[list_name].format(re.escape(own)), content, re.MULTILINE)
    return found[1] if found else None


def _content(inputs: Inputs, place: str) -> str | None:
    if not is_url(place):
        return decode_file(inputs.read(place), errors="replace") if inputs.stat(place) else None
    try:
        return decode_file(inputs.cache.read(place), errors="replace")
    except DataError as error:
        if isinstance(error, RefusedError) and error.status in (403, 404, 410):
            return None
        raise DataError(f"{place}: {error}") from None


def miscount(
    inputs: Inputs, lake: Lake, listing: Listing, partition: Partition, own: Manifest
) -> str | None:
    """Return a problem if a file holds another number of records than counts.txt lists.

    A file that is cut is counted by whichever of its shards finds all the others built.
    """
    raw = lake.manifest(own.address._replace(table=RAW))
    if not raw or any(file.published_records is None for file in raw.inputs):
        raise NothingToCompareError
    records = own.counts.records
    for other in listing.sharing_files_with(partition):
        if other != partition:
            built = lake.manifest(Address(own.source, own.table, other.id))
            built_raw = lake.manifest(Address(own.source, RAW, other.id))
            if not (built and built_raw and built.recipe.upstream[RAW] == built_raw.digest):
                raise NothingToCompareError
            is_same_file = built_raw.inputs[0].checksum == raw.inputs[0].checksum
            if not is_same_file or built.cut_into != own.cut_into:
                raise NothingToCompareError
            records += built.counts.records
    expected = sum(file.published_records or 0 for file in raw.inputs)
    if records != expected:  # the list may have been corrected since
        expected = sum(
            int(_listed(inputs, file.name, COUNTS) or file.published_records or 0)
            for file in raw.inputs
        )
    if records == expected:
        return None
    names = ", ".join(file.name for file in raw.inputs)
    return f"{names} holds {records:,} {own.table}, and {COUNTS} says {expected:,}."
