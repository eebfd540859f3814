"""Drop documents by their URL, and mask e-mail and IP addresses in their text."""

import ipaddress
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import ConfigError
from corpus_assets.text.cleaning.verdicts import Verdicts
from corpus_assets.text.urls import domains_of, host_and_path

_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]+@(?:[^\W_][\w-]*\.)+[^\W\d_]{2,}")
_IP_V6 = r"(?<![\w:])(?:[0-9a-f]{0,4}:){2,7}(?:\d+\.\d+\.\d+\.\d+|[0-9a-f]{0,4})(?!\w|:\w)"
_IP_V4 = r"(?<!\w)(?<!\d\.)\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)"
_IP = re.compile(f"{_IP_V6}|{_IP_V4}", re.IGNORECASE | re.ASCII)
# This is a comment, the address in a hosts file, or what an ad blocker's list puts around a domain.
_AROUND_AN_ENTRY = re.compile(
    r"\s+#.*|^(?:!.*|\[Adblock.*|[\d.]+\s+|\S*::\S*\s+|\|\|)|\^(?:\$.*)?$"
)
_NO_HOST = re.compile(r'[\s,;"|^]')
# Arrow finds the few texts that Python has to look at.
_HINTS = {"email": r"@", "ip": r"\d\.\d+\.\d+\.\d|::|(?::[[:xdigit:]]+){7}"}


class BlockedUrls:
    """Drop the documents whose URL is listed.

    An entry is a domain, which blocks its subdomains too, and may go on with a path.
    """

    def __init__(self, entries: Iterable[str]) -> None:
        self._domains, self._paths = set[str](), defaultdict[str, list[str]](list)
        for entry in entries:
            host, path = host_and_path(_AROUND_AN_ENTRY.sub("", entry))
            if _NO_HOST.search(host):
                raise ConfigError(
                    f"`blocked_urls` lists {entry!r:.100}, which is no domain or URL. Put one on "
                    "each line."
                )
            if path.strip("/"):
                self._paths[host].append(path.lower())
            else:
                self._domains.add(host)

    def judge(self, urls: pa.Array) -> Verdicts:
        """Drop each document whose URL an entry blocks."""
        is_blocked = np.fromiter(map(self._blocks, urls.to_pylist()), np.bool_, len(urls))
        return Verdicts.dropping(is_blocked, "blocked_url")

    def _blocks(self, url: str | None) -> bool:
        host, path = host_and_path(url or "")
        return any(
            domain in self._domains or path.lower().startswith(tuple(self._paths.get(domain, ())))
            for domain in domains_of(host)
        )


def masked(texts: pa.Array, kinds: Sequence[str]) -> pa.Array:
    """Replace the addresses of these kinds with `<email>` or `<ip>` in each text."""
    for kind in sorted(set(kinds)):
        may_have = pc.match_substring_regex(texts, _HINTS[kind])
        found = texts.filter(may_have).to_pylist()
        new = [_EMAIL.sub("<email>", t) if kind == "email" else _IP.sub(_ip, t) for t in found]
        texts = pc.replace_with_mask(texts, may_have, pa.array(new, pa.string()))
    return texts


def _ip(found: re.Match[str]) -> str:
    try:
        ipaddress.ip_address(found[0])
    except ValueError:
        return found[0]
    return "<ip>" if any(map(str.isdigit, found[0])) else found[0]  # not `::` or `add::face`
