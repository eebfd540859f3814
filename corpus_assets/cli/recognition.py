"""Tell the kind of some files, and the keys that they need, for `corpus add`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import BytesIO
from itertools import islice
from pathlib import Path

from corpus_assets.cli.trial import try_reading
from corpus_assets.config.operations import check_url, is_url
from corpus_assets.config.paths import locate, remote_glob
from corpus_assets.config.url_names import name_urls
from corpus_assets.domains import domains
from corpus_assets.errors import ConfigError, DataError, UnsettledError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.patterns import is_wanted, matches
from corpus_assets.inputs.unpacking import Member, members, plain_name
from corpus_assets.inputs.wrong_files import wrong_file_problem
from corpus_assets.spec.kinds import Kind, Suggestion
from corpus_assets.util.decoding import decode_file, encoding_of
from corpus_assets.util.messages import listed
from corpus_assets.util.streams import Stream
from corpus_assets.util.workers import Workers

_HEAD_BYTES = 1 << 12
_DECODED_BYTES = 8 << 20
_FETCHED_BYTES = 2 << 20
_MOST_SAMPLED = 20

Recognised = tuple[Kind, list[Suggestion]]


def recognise(patterns: Sequence[str], inputs: Inputs) -> Recognised:
    """Return the kind, and any keys that it needs. A folder or glob goes by its largest file."""
    named = name_urls([], patterns)
    inputs = replace(inputs, folder=Path.cwd(), cache=replace(inputs.cache, urls=named.urls))
    patterns = [named.by_spelling.get(pattern, pattern) for pattern in patterns]
    largest = [max(_existing_files(inputs, pattern), key=inputs.size) for pattern in patterns]
    largest.sort(key=inputs.size, reverse=True)
    found = {
        file: _settings_for(inputs, file) for file in largest[:_MOST_SAMPLED] if inputs.size(file)
    }
    found = found or {largest[0]: _settings_for(inputs, largest[0])}
    (first, (kind, _)), keys = next(iter(found.items())), dict[str, Suggestion]()
    for file, (other, suggestions) in found.items():
        if other != kind:
            raise ConfigError(
                f"{first} is {kind.name} and {file} is {other.name}. Add them as two sources."
            )
        keys = {suggestion.key: suggestion for suggestion in suggestions} | keys
    return kind, list(keys.values())


def _existing_files(inputs: Inputs, pattern: str) -> list[str]:
    here, kinds = inputs.folder, domains().kinds.values()
    suffixes = tuple(dict.fromkeys(end for kind in kinds for end in kind.suffixes))
    if is_url(pattern):
        files = _remote_files(inputs, pattern, suffixes)
    else:
        found = matches(here, pattern, suffixes, inputs.own_folders).files
        files = [name for name, _ in found if locate(here, name).exists()]
    if files:
        return files
    if locate(here, pattern).is_dir():
        raise ConfigError(
            f"{pattern} holds no file that ends in {', '.join(suffixes)}. Name the files."
        )
    raise ConfigError(f"No file matches {pattern}.")


def _remote_files(inputs: Inputs, url: str, suffixes: tuple[str, ...]) -> list[str]:
    try:
        check_url(url)
        if not (split := remote_glob(url)):
            return [url]
        found = inputs.cache.list_again(*split)
    except ValueError as error:
        raise ConfigError(str(error)) from None
    except DataError as error:
        raise DataError(f"{url}: {error}") from None
    return [f for f in sorted(found) if not url.endswith("/") or is_wanted(f[len(url) :], suffixes)]


@contextmanager
def _members(inputs: Inputs, file: str, fetched: bytes | None) -> Iterator[Iterator[Member]]:
    """Open a local file, or the fetched start of a URL, as its unpacked members."""
    if fetched is not None:
        yield _readable(members(BytesIO(fetched), Workers(1)))
        return
    with inputs.open(file, Workers(1), lambda _: None) as found:
        yield found


def _readable(found: Iterator[Member]) -> Iterator[Member]:
    """Yield the members, and their content, as far as they can be unpacked."""

    def chunks(content: Stream) -> Iterator[bytes]:
        with suppress(DataError):
            yield from iter(lambda: content.read(_HEAD_BYTES), b"")

    with suppress(DataError):
        yield from (Member(member.name, Stream(chunks(member.content))) for member in found)


def _settings_for(inputs: Inputs, file: str) -> Recognised:
    """Recognise a file, and try the keys on it. Of a URL, only the start is fetched."""
    try:
        fetched = inputs.cache.read(file, most=_FETCHED_BYTES) if is_url(file) else None
    except DataError as error:
        raise DataError(f"{file}: {error}") from None
    place, kind = _first_known(inputs, file, fetched)
    settled = list[Suggestion]()
    while True:
        with _members(inputs, file, fetched) as found:
            content = next(islice(found, place, None)).content
            start, suggestions = content.peek(_DECODED_BYTES), settled
            is_cut = len(fetched or b"") >= _FETCHED_BYTES
            content.name = file
            try:
                suggestions = [*kind.suggest(start, content.file), *settled]
                try_reading(kind, suggestions, content, is_cut)
                return kind, suggestions
            except UnsettledError as error:
                settled.append(Suggestion(*error.setting, f"{file}: {error}"))
            except DataError as error:
                keys = "".join(f", {key} = {v!r}" for key, v, _ in suggestions if v is not None)
                raise ConfigError(
                    f"{file} was not added. With kind = {kind.name!r}{keys}: {error} To set "
                    "other keys, write the source in corpus.toml yourself."
                ) from None


def _first_known(inputs: Inputs, file: str, fetched: bytes | None) -> tuple[int, Kind]:
    """Find an archive's first member that is more than plain text, or else its first text."""
    as_text, names = None, []
    with _members(inputs, file, fetched) as found:
        for place, member in enumerate(islice(found, _MOST_SAMPLED)):
            start, name = member.content.peek(_HEAD_BYTES), plain_name(member.name or file)
            is_wide = encoding_of(start) != "utf-8"
            head = decode_file(start, errors="replace").encode() if is_wide else start
            seen = member.content.peek(_DECODED_BYTES), member.content.file
            claiming = (kind for kind in domains().kinds.values() if kind.claims(*seen))
            kind = next(claiming, None) or _kind_of(head, name)
            is_known = bool(kind and kind.recognises(head) and not kind.reads_anything)
            if not member.name and (problem := wrong_file_problem(name, head, "by name", is_known)):
                raise ConfigError(f"{file}: {problem}")
            if not kind or (member.name and not name.endswith(kind.suffixes)):
                names.append(member.name)  # A build takes an archive's members by their names.
            elif kind.reads_anything:
                as_text = as_text or (place, kind)
            else:
                return place, kind
    if as_text is None:
        kinds = ", ".join(name for name, kind in domains().kinds.items() if kind.has_own_reader)
        holding = f", with {listed(names)}," if any(names) else ""
        raise ConfigError(
            f"{file}{holding} is of no kind that can be read: {kinds}. For a format of your own, "
            'declare a source with kind = "python".'
        )
    return as_text


def _kind_of(head: bytes, name: str) -> Kind | None:
    """Tell a file's kind by content, then by name, and as plain text only if nothing else fits."""
    kinds = [kind for kind in domains().kinds.values() if kind.has_own_reader]
    fitting = [kind for kind in kinds if kind.recognises(head)]
    fitting += [kind for kind in kinds if name.endswith(kind.suffixes)][:1]
    return min(fitting, key=lambda kind: kind.reads_anything, default=None)
