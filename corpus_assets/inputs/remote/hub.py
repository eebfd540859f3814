"""Speak to the Hugging Face Hub as its own client does: addresses, tokens and refusals."""

import os
import re
from email.message import Message
from typing import NamedTuple
from urllib.parse import quote, unquote

from corpus_assets.errors import DataError

# A file's hash, which the Hub sends with its redirect. The ETag of its CDN can change by itself.
LINKED_ETAG = "X-Linked-ETag"
_HUB = "https://huggingface.co"
_ON_THE_HUB = re.compile(
    r"hf://(?:(datasets|spaces)/)?([^/@]+/[^/@]+)"
    r"(?:@(refs/pr/\d+|refs/convert/[\w.-]+|[^/]+))?/(.*)",
    re.DOTALL,
)
_LOG_IN = "log in with `hf auth login` or set HF_TOKEN"
_REFUSALS = {
    "GatedRepo": f"it is gated. Accept its terms on its page on the Hub, and {_LOG_IN}.",
    "RepoNotFound": f"there is no such repository, or it is private. If it is, {_LOG_IN}.",
    "RevisionNotFound": "the repository has no such revision.",
}


class HubFile(NamedTuple):
    """Hold the parts of an hf:// URL, which names a path on the Hub."""

    kind: str | None  # None for a model
    repository: str
    revision: str  # as one part of a URL's path
    path: str

    @classmethod
    def of(cls, url: str) -> "HubFile":
        if not (found := _ON_THE_HUB.fullmatch(url)):
            raise DataError("write it as hf://datasets/OWNER/NAME/FILE.")
        return cls(found[1], found[2], quote(unquote(found[3] or "main"), safe=""), found[4])


def endpoint() -> str:
    """Return the address of the Hub, which HF_ENDPOINT can change."""
    return (os.environ.get("HF_ENDPOINT") or _HUB).rstrip("/")


def resolved(url: str) -> str:
    """Return where a URL is asked for. One of the Hub, as presets have, follows HF_ENDPOINT."""
    if url.startswith("hf://"):
        kind, repository, revision, path = HubFile.of(url)
        parts = [endpoint(), kind, repository, "resolve", revision, quote(path)]
        return "/".join(filter(None, parts))
    return endpoint() + url.removeprefix(_HUB) if url.startswith(f"{_HUB}/") else url


def token() -> str:
    """Return HF_TOKEN, or else the token that `hf auth login` has saved, or else nothing."""
    from huggingface_hub import constants, get_token

    if constants.HF_HUB_DISABLE_IMPLICIT_TOKEN:
        return os.environ.get("HF_TOKEN", "")
    return get_token() or ""


def refusal(headers: Message) -> str | None:
    """Say why the Hub has refused a request, if it tells."""
    return _REFUSALS.get(headers.get("X-Error-Code", ""))


def seconds_until_reset(headers: Message) -> float | None:
    """Read the RateLimit header, which the Hub sends in place of Retry-After."""
    from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

    limit = parse_ratelimit_headers(dict(headers))
    return limit.reset_in_seconds if limit and limit.remaining == 0 else None
