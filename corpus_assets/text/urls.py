"""Compare URLs as people mean them, for `blocked_urls`, `corpus trace` and `corpus forget`."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import ConfigError
from corpus_assets.spec.domain import Matcher
from corpus_assets.util.arrays import Array, numbers_of

_HOST_AND_PATH = re.compile(r"\s*(?:(?:[\w+.-]+:)?//)?(?:[^/?#@]*@)?([^/?#:]*)(?::\d*)?(.*)", re.S)
_CURE = ' If they have it under another key, set url_field = "metadata.url", say, and build.'
_MOST_HINTS = 1000  # With more hosts, a regular expression would save no time.


def host_and_path(url: str) -> tuple[str, str]:
    """Split a URL into its host, in one spelling and without `www.`, and all that follows."""
    parts = _HOST_AND_PATH.match(url)
    assert parts
    host = parts[1].lower()
    if "xn--" in host or "%" in host or not host.isascii():
        host = unicodedata.normalize("NFKC", unquote(host)).lower().replace("\u3002", ".")
        host = ".".join(map(_in_unicode, host.split(".")))
    return host.strip().removeprefix("*.").strip(".").removeprefix("www."), unquote(parts[2])


def domains_of(host: str) -> Iterator[str]:
    """Yield a host, and then each domain that it is below."""
    while host:
        yield host
        host = host.partition(".")[2]


def _in_unicode(label: str) -> str:
    """Spell out a part of a domain that is in its ASCII form, such as `xn--bcher-kva`."""
    try:
        return label[4:].encode().decode("punycode") if label.startswith("xn--") else label
    except UnicodeError:
        return label


def _page(url: str) -> tuple[str, str]:
    host, path = host_and_path(url.partition("#")[0])
    return host, path.strip().rstrip("/")


def _flagging(hosts: set[str], matches: Callable[[str], bool]) -> Callable[[pa.Array], Array]:
    """Let Arrow find the few URLs that Python has to look at."""
    plain = [host for host in hosts if re.fullmatch(r"[\w.-]+", host, re.ASCII)]
    hint = "|".join([r"[^[:ascii:]]|xn--|%", *map(re.escape, plain)])
    hint = hint if len(plain) == len(hosts) <= _MOST_HINTS else ""

    def flags(urls: pa.Array) -> Array:
        may_match = pc.match_substring_regex(urls, hint, ignore_case=True).fill_null(False)
        found = np.array(numbers_of(may_match))
        found[found] = [matches(url) for url in urls.filter(may_match).to_pylist()]
        return found

    return flags


def _in_domains(values: Sequence[str]) -> Callable[[pa.Array], Array]:
    for value in values:
        host, path = _page(value)
        if path or "." not in host or re.search(r"[\s,;*]", host):
            cure = " For one page, use --url." if path else ""
            raise ConfigError(f"{value!r} is no domain, such as example.org.{cure}")
    hosts = {_page(value)[0] for value in values}
    return _flagging(hosts, lambda url: not hosts.isdisjoint(domains_of(host_and_path(url)[0])))


def _among_pages(values: Sequence[str]) -> Callable[[pa.Array], Array]:
    pages = set(map(_page, values))
    if ("", "") in pages:
        raise ConfigError("An empty URL names no page.")
    return _flagging({host for host, _ in pages}, lambda url: _page(url) in pages)


def _mention_of_host(url: str) -> str:
    spellings = [host := host_and_path(url)[0]]
    with suppress(UnicodeError):
        spellings.append(host.encode("idna").decode())
    return rf"(?<![\w-])(?:{'|'.join(map(re.escape, spellings))})(?![\w-]|\.\w)"


def _mention_of_page(url: str) -> str:
    parts = _HOST_AND_PATH.match(url.partition("#")[0].strip().rstrip("/"))
    path = re.escape(parts[2] if parts else "").replace("/", r"\\?/")  # JSON may escape a slash.
    return rf"{_mention_of_host(url)}{path}(?:\\?/)?(?![\w/?%-]|\\/|\.\w)"


MATCHERS = {
    "domain": Matcher(("url",), "URL", _in_domains, _mention_of_host, _CURE),
    "url": Matcher(("url",), "URL", _among_pages, _mention_of_page, _CURE),
}
