"""Get the text of an HTML page, in the way that a source's `extractor` names."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.encoding import bytes_to_str
from resiliparse.parse.html import HTMLTree

from corpus_assets.errors import DataError, require_extra
from corpus_assets.spec.rejects import Reject
from corpus_assets.util.tracebacks import running

Extractor = Callable[[bytes, str], str | Reject | None]  # of a page and its charset
_MOST_NESTING = 2000  # resiliparse's time grows with its square
_NESTED_TOO_DEEP = ">".join("*" * _MOST_NESTING)


def extractor(name: str, loaded: Mapping[str, Any]) -> Extractor:
    """Return the named extractor, or raise a ConfigError if its extra is not installed."""
    if name == "trafilatura":
        require_extra(name)
        import trafilatura

        extract = partial(trafilatura.extract, favor_precision=True, include_comments=False)
        return partial(_on_text, extract)
    if name == "resiliparse":
        return _main_content
    return partial(_on_text, str if name == "none" else partial(_by_user, name, loaded[name]))


def _decoded(page: bytes, charset: str) -> str:
    # As in a browser. By default, one bad byte would have the whole page read as Windows-1252.
    return bytes_to_str(page, charset, errors="replace", fallback_encodings=())


def _on_text(extract: Callable[[str], str | None], page: bytes, charset: str) -> str | None:
    return extract(_decoded(page, charset))


def _main_content(page: bytes, charset: str) -> str | Reject:
    html, tags = (
        _decoded(page, charset),
        np.count_nonzero(np.frombuffer(page, np.uint8) == ord("<")),
    )
    if tags >= _MOST_NESTING and tags - page.count(b"</") >= _MOST_NESTING:
        root = HTMLTree.parse(html).document
        if root and root.query_selector(_NESTED_TOO_DEEP):
            return Reject("bad_html", f"its elements are nested {_MOST_NESTING:,} deep or more")
    return extract_plain_text(html, main_content=True)


def _by_user(name: str, function: Callable[[str], Any], html: str) -> str | None:
    with running(name, function):
        text = function(html)
        if isinstance(text, str):
            text.encode()  # which refuses a lone surrogate
    if not isinstance(text, str | None):
        raise DataError(f"{name} has to return a string or None, and gave {type(text).__name__}.")
    return text
