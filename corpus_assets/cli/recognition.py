"""Tell the kind of some files, and a text's encoding, for `corpus add`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

from corpus_assets.chess.tables.puzzles_kind import PUZZLES
from corpus_assets.config.kinds import KINDS
from corpus_assets.config.operations import check_url, is_url
from corpus_assets.config.paths import locate, remote_glob
from corpus_assets.delimited.layout import place_among
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.patterns import is_wanted, matches
from corpus_assets.inputs.unpacking import Member, members, plain_name
from corpus_assets.inputs.wrong_files import wrong_file_problem
from corpus_assets.spec.kinds import Kind
from corpus_assets.text.kinds import CSV, TEXT
from corpus_assets.text.options import RECORDS
from corpus_assets.util.decoding import decoded_if_needed, encoding_to_declare
from corpus_assets.util.streams import Stream
from corpus_assets.util.workers import Workers

_HEAD_BYTES = 1 << 12
_DECODED_BYTES = 8 << 20
_FETCHED_BYTES = 2 << 20
_MOST_SAMPLED = 20
_USUAL_TEXT_FIELDS = ("text", "content", "raw_content", "body", "document", "article")
_SUFFIXES = tuple(dict.fromkeys(suffix for kind in KINDS.values() for suffix in kind.suffixes))


def recognise(patterns: Sequence[str], inputs: Inputs) -> dict[str, Any]:
    """Return the `kind`, and any keys that it needs. A folder or glob goes by its largest file."""
    inputs = replace(inputs, folder=Path.cwd())
    largest = [max(_existing_files(inputs, pattern), key=inputs.size) for pattern in patterns]
    largest.sort(key=inputs.size, reverse=True)
    found = {
        file: _settings_for(inputs, file) for file in largest[:_MOST_SAMPLED] if inputs.size(file)
    }
    found = found or {largest[0]: _settings_for(inputs, largest[0])}
    (first, settings), *others = found.items()
    for file, other in others:
        if other["kind"] != settings["kind"]:
            raise ConfigError(
                f"{first} is {settings['kind']} and {file} is {other['kind']}. "
                "Add them as two sources."
            )
        settings = other | settings
    return settings


def _existing_files(inputs: Inputs, pattern: str) -> list[str]:
    here = inputs.folder
    if is_url(pattern):
        return _remote_files(inputs, pattern)
    found = matches(here, pattern, _SUFFIXES, inputs.own_folders).files
    if files := [name for name, _ in found if locate(here, name).exists()]:
        return files
    if locate(here, pattern).is_dir():
        raise ConfigError(
            f"{pattern} holds no file that ends in {', '.join(_SUFFIXES)}. Name the files."
        )
    raise ConfigError(f"No file matches {pattern}.")


def _remote_files(inputs: Inputs, url: str) -> list[str]:
    try:
        check_url(url)
        if not (split := remote_glob(url)):
            return [url]
        inputs.cache.list_again(*split)
    except ValueError as error:
        raise ConfigError(str(error)) from None
    except DataError as error:
        raise DataError(f"{url}: {error}") from None
    paths = inputs.cache.listed(*split) or []
    if found := [p for p in paths if not url.endswith("/") or is_wanted(p, _SUFFIXES)]:
        return [split[0] + path for path in found]
    raise ConfigError(f"No file matches {url}.")


@contextmanager
def _members(inputs: Inputs, file: str) -> Iterator[Iterator[Member]]:
    """Open a file as its unpacked members. Of a URL, only the start is fetched."""
    if not is_url(file):
        with inputs.open(file, Workers(1), lambda _: None) as found:
            yield found
        return
    try:
        start = inputs.cache.read(file, most=_FETCHED_BYTES)[0]
    except DataError as error:
        raise DataError(f"{file}: {error}") from None
    yield _readable(members(BytesIO(start), Workers(1)))


def _readable(found: Iterator[Member]) -> Iterator[Member]:
    """Yield the members, and their content, as far as they can be unpacked."""

    def chunks(content: Stream) -> Iterator[bytes]:
        with suppress(DataError):
            yield from iter(lambda: content.read(_HEAD_BYTES), b"")

    with suppress(DataError):
        yield from (Member(member.name, Stream(chunks(member.content))) for member in found)


def _settings_for(inputs: Inputs, file: str) -> dict[str, Any]:
    """An archive goes by its first member that is more than plain text, if it has one."""
    as_text = None
    with _members(inputs, file) as found:
        for member in islice(found, _MOST_SAMPLED):
            start, name = member.content.read(_DECODED_BYTES), plain_name(member.name or file)
            head = decoded_if_needed(Stream([start[:_HEAD_BYTES]])).read(_HEAD_BYTES)
            kind = _kind_of(head, name)
            is_known = bool(kind and kind.recognises(head) and not kind.reads_anything)
            if not member.name and (problem := wrong_file_problem(name, head, "by name", is_known)):
                raise ConfigError(f"{file}: {problem}")
            if kind and kind is not TEXT:
                return _keys_for(kind, start, member.content)
            if kind is TEXT and as_text is None:
                as_text = _keys_for(kind, start, member.content)
    if as_text is None:
        kinds = ", ".join(name for name, kind in KINDS.items() if kind.has_own_reader)
        raise ConfigError(
            f"{file} is of no kind that can be read: {kinds}. For a format of your own, declare a "
            'source with kind = "python".'
        )
    return as_text


def _keys_for(kind: Kind, start: bytes, content: Stream) -> dict[str, Any]:
    keys: dict[str, Any] = {"kind": kind.name}
    if kind in (TEXT, CSV, PUZZLES) and (encoding := encoding_to_declare(start)):
        keys["encoding"] = encoding
    if kind.column_names and (names := kind.column_names(start, content.file)):
        usual = (name for name in _USUAL_TEXT_FIELDS if place_among(names, name) is not None)
        if (field := next(usual, None)) != "text":
            keys |= {"text_field": field} if field else {"tables": [RECORDS]}
    return keys


def _kind_of(head: bytes, name: str) -> Kind | None:
    """Tell a file's kind by content, then by name, and as plain text only if nothing else fits."""
    formats = [kind for kind in KINDS.values() if not kind.reads_anything]
    fitting = [kind for kind in formats if kind.recognises(head)]
    fitting += [kind for kind in formats if name.endswith(kind.suffixes)]
    return next(
        iter(fitting), TEXT if TEXT.recognises(head) or name.endswith(TEXT.suffixes) else None
    )
