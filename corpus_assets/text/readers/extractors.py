"""Get the text of an HTML page, in the way that a source's `extractor` names."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from corpus_assets.errors import DataError, require_extra
from corpus_assets.spec.rejects import Reject
from corpus_assets.util.tracebacks import running

Extractor = Callable[[str], str | Reject | None]
_MOST_NESTING = 2000  # resiliparse's time grows with its square
_NESTED_TOO_DEEP = ">".join("*" * _MOST_NESTING)


def extractor(name: str, loaded: Mapping[str, Any]) -> Extractor:
    """Return the named extractor, or raise a ConfigError if its extra is not installed."""
    for package in ("fastwarc", "resiliparse"):
        require_extra(package, "warc")
    if name == "trafilatura":
        require_extra(name)
        import trafilatura

        return partial(trafilatura.extract, favor_precision=True, include_comments=False)
    if name in ("resiliparse", "none"):
        return _main_content if name == "resiliparse" else str
    return partial(_by_user, name, loaded[name])


def _main_content(html: str) -> str | Reject:
    from resiliparse.extract.html2text import extract_plain_text
    from resiliparse.parse.html import HTMLTree

    tree = HTMLTree.parse(html)
    root = tree.document if html.count("<") >= _MOST_NESTING else None
    if root and root.query_selector(_NESTED_TOO_DEEP):
        return Reject("bad_html", f"its elements are nested {_MOST_NESTING:,} deep or more")
    return extract_plain_text(tree, main_content=True)


def _by_user(name: str, function: Callable[[str], Any], html: str) -> str | None:
    with running(name, function):
        text = function(html)
        if isinstance(text, str):
            text.encode()  # which refuses a lone surrogate
    if not isinstance(text, str | None):
        raise DataError(f"{name} has to return a string or None, and gave {type(text).__name__}.")
    return text
