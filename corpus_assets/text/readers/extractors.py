"""Get the text of an HTML page, in the way that a source's `extractor` names."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.html import HTMLTree

from corpus_assets.errors import DataError, require_extra
from corpus_assets.spec.rejects import Reject
from corpus_assets.util.tracebacks import running

Extractor = Callable[[str], str | Reject | None]  # It is called with a page's HTML.
_MOST_NESTING = 2000  # resiliparse's time grows with the square of the depth
_NESTED_TOO_DEEP = ">".join("*" * _MOST_NESTING)


def extractor(name: str, loaded: Mapping[str, Any]) -> Extractor:
    """Return the named extractor, or raise a ConfigError if its extra is not installed."""
    if name == "trafilatura":
        require_extra(name)
        import trafilatura

        return partial(trafilatura.extract, favor_precision=True, include_comments=False)
    if name == "resiliparse":
        return main_content
    return str if name == "none" else partial(_by_user, name, loaded[name])


def main_content(html: str) -> str | Reject:
    """Extract a page's main content with resiliparse."""
    if (tags := html.count("<")) >= _MOST_NESTING and tags - html.count("</") >= _MOST_NESTING:
        root = HTMLTree.parse(html).document
        if root and root.query_selector(_NESTED_TOO_DEEP):
            return Reject("bad_html", f"its elements are nested {_MOST_NESTING:,} deep or more")
    return extract_plain_text(html, main_content=True, alt_texts=False)


def _by_user(name: str, function: Callable[[str], Any], html: str) -> str | None:
    with running(name, function):
        text = function(html)
        if isinstance(text, str):
            text.encode()  # raises for a lone surrogate, which Arrow cannot hold
    if not isinstance(text, str | None):
        raise DataError(f"{name} has to return a string or None, and gave {type(text).__name__}.")
    return text
