"""Name URLs without their queries, which may hold a signature or a token.

A config holds only these names, so no query can reach a manifest, a row or a message. The cache
alone looks up the whole URL, to send a request.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from corpus_assets.config.sources import SourceSettings
from corpus_assets.config.templates import SHARD_FIELD, expand_months, fields_of, fill

# These parameters of S3, Google Cloud Storage and CloudFront grant access, and choose no content.
_SIGNATURE = re.compile(
    r"x-(amz|goog)-(algorithm|credential|date|expires|security-token|signature|signedheaders)"
    r"|sig|signature|expires|key-pair-id|awsaccesskeyid|googleaccessid|(?-i:Policy)",
    re.IGNORECASE,
)
# These names are a part of Azure's signature only beside `sig`.
_AZURE_SIGNATURE = re.compile(r"s(v|s|r|rt|p|t|e|i|ip|pr|dd|koid|ktid|kt|ke|ks|kv)")
_TAG_LENGTH = 8

Filling = tuple[str | None, int | None]  # a month and a shard


class UrlNames(NamedTuple):
    """Hold the names of the URLs that have a query."""

    by_spelling: dict[str, str]  # the name of each URL or template, as corpus.toml spells it
    urls: dict[str, str]  # the whole URL of each name, with the fields of both filled in


def has_query(path: str) -> bool:
    """Tell whether a path is an HTTP URL with a query. Elsewhere, `?` is a wildcard."""
    return "?" in path and path.lower().startswith(("http://", "https://"))


def unsigned(url: str) -> str:
    """Return a URL without the parameters that are known to belong to a signature."""
    if not has_query(url):
        return url
    base, _, query = url.partition("?")
    pairs = [(pair.partition("=")[0], pair) for pair in query.split("&")]
    is_azure = any(key == "sig" for key, _ in pairs)
    kept = "&".join(
        pair
        for key, pair in pairs
        if not (_SIGNATURE.fullmatch(key) or (is_azure and _AZURE_SIGNATURE.fullmatch(key)))
    )
    return f"{base}?{kept}" if kept else base


def query_hash(url: str) -> str | None:
    """Hash the parameters that may choose a URL's content, or return None if it has none."""
    query = _query(url)
    return _hashed(query)[:16] if query else None


def name_urls(sources: Collection[SourceSettings], side_files: Collection[str]) -> UrlNames:
    """Name each URL that has a query. Those that would share a name get `#` and a tag."""
    stems = {url: url.partition("?")[0] for url in side_files if has_query(url)}
    stems |= {t: _stem(t) for own in sources for t in own.templates if has_query(t)}
    if not stems:
        return UrlNames({}, {})
    fillings = defaultdict[str, list[Filling]](list)
    for source in sources:
        for template, filling in _fillings(source):
            fillings[template].append(filling)

    def filled(text: str, spelling: str) -> list[str]:
        return [fill(text, *own) for own in fillings[spelling]] or [text]

    queries = defaultdict[str, set[str]](set)
    for spelling in [*fillings, *side_files]:
        for name in filled(stems.get(spelling, spelling), spelling):
            queries[name].add(_query(spelling))
    keys = {name: _telling_key(own) for name, own in queries.items() if len(own) > 1}
    found = UrlNames({}, {})
    for spelling, name in stems.items():
        shared = [keys[own] for own in filled(name, spelling) if own in keys]
        if shared and (query := _query(spelling)):
            telling = _parameters(query)[shared[0]] if shared[0] and len({*shared}) == 1 else query
            name += ("-" if "#" in name else "#") + _hashed(telling)[:_TAG_LENGTH]
        found.by_spelling[spelling] = name
        found.urls.update(zip(filled(name, spelling), filled(spelling, spelling), strict=True))
    return found


def renamed(value: object, names: Mapping[str, str]) -> object:
    """Put each URL's name in its place, anywhere in the values of a TOML file."""
    if isinstance(value, dict):
        return {key: renamed(own, names) for key, own in value.items()}
    if isinstance(value, list):
        return [renamed(own, names) for own in value]
    return names.get(value, value) if isinstance(value, str) else value


def _stem(template: str) -> str:
    """Cut off a template's query, and keep after a `#` the fields that only the query has."""
    base = template.partition("?")[0]
    fields = "-".join(f"{{{field}}}" for field in sorted(fields_of(template) - fields_of(base)))
    return f"{base}#{fields}" if fields else base


def _fillings(source: SourceSettings) -> Iterator[tuple[str, Filling]]:
    months: list[str | None] = [*expand_months(source.months)] if source.months else [None]
    for split, templates in source.path.items():
        for template in templates:
            is_numbered = SHARD_FIELD in fields_of(template)
            for shard in range(source.shard_count(split) or 0) if is_numbered else [None]:
                yield from ((template, (month, shard)) for month in months)


def _telling_key(queries: Collection[str]) -> str | None:
    """Find the shortest parameter that tells these queries apart, as an id does and a token may."""
    every = [_parameters(query) for query in queries if query]
    telling = (
        key
        for key in sorted(every[0])
        if all(key in own for own in every) and len({own[key] for own in every}) == len(every)
    )
    return min(
        telling, key=lambda key: sum(len(own[key]) - len(key) for own in every), default=None
    )


def _parameters(query: str) -> dict[str, str]:
    return {pair.partition("=")[0]: pair for pair in query.split("&")}


def _query(url: str) -> str:
    return unsigned(url).partition("?")[2] if has_query(url) else ""


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()  # XXH3 could be reversed for a short token.
