"""Reach the Hugging Face Hub through huggingface_hub's session, addresses, token and errors.

Its `hf_hub_download` cannot resume and its `list_repo_tree` has no timeout, so neither is used.
"""

import json
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urljoin

import httpx2
import huggingface_hub as hf
from huggingface_hub import errors
from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

from corpus_assets.config import origin_of
from corpus_assets.config.operations import Access
from corpus_assets.errors import DataError
from corpus_assets.inputs.remote.hosts import HUB, hub_endpoint, is_on_hub
from corpus_assets.inputs.remote.replies import RefusedError, Version
from corpus_assets.inputs.remote.web import Page, Web, failure
from corpus_assets.util.messages import shortened

_LOG_IN = "log in with `hf auth login` or set HF_TOKEN"
_CAUSES: dict[type, str] = {
    errors.GatedRepoError: f"it is gated. Accept its terms on its page on the Hub, and {_LOG_IN}.",
    errors.RepositoryNotFoundError: f"there is no such repository, or it is private: {_LOG_IN}.",
    errors.RevisionNotFoundError: "the repository has no such revision.",
}


class Hub(Web):
    """Reach a file or a folder on the Hub, or on the mirror that HF_ENDPOINT names."""

    def address(self) -> str:
        if not self.url.startswith("hf://"):
            is_mirrored = self.url.startswith(f"{HUB}/")
            return hub_endpoint() + self.url.removeprefix(HUB) if is_mirrored else self.url
        uri = self._parsed()
        place = {"repo_type": uri.type, "revision": uri.revision, "endpoint": hub_endpoint()}
        return hf.hf_hub_url(uri.id, uri.path_in_repo, **place)

    def client(self) -> httpx2.Client:
        if hf.is_offline_mode():
            raise DataError("HF_HUB_OFFLINE is set, so the Hub is not asked.")
        return hf.get_session()

    def token(self) -> str:
        if self.access.token_env:
            return super().token()
        is_saved_one_used = not hf.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN
        return (hf.get_token() if is_saved_one_used else os.environ.get("HF_TOKEN")) or ""

    def page(self, prefix: str, is_deep: bool, cursor: str | None) -> Page:
        uri = self._parsed()
        place = f"{quote(uri.revision or 'main', safe='')}/{quote(uri.path_in_repo)}".rstrip("/")
        tree = f"{hub_endpoint()}/api/{uri.type}s/{uri.id}/tree/{place}"
        url = cursor or f"{tree}?recursive={str(is_deep).lower()}"
        page = replace(self, url=url) if is_on_hub(url) else Web(url, Access(), self.timeout)
        try:
            with page.request("GET", {}) as response:
                found = {own["path"]: _listed_version(own) for own in json.loads(response.read())}
        except RefusedError as error:
            if (
                error.is_absent and uri.path_in_repo and not cursor
            ):  # a folder that is still to come
                return {}, None
            raise
        except (ValueError, KeyError, TypeError, httpx2.DecodingError):
            raise DataError("the server's answer is no list of files.") from None
        cursor = urljoin(url, response.links["next"]["url"]) if "next" in response.links else None
        return {p.removeprefix(uri.path_in_repo).lstrip("/"): v for p, v in found.items()}, cursor

    def refusal(self, response: httpx2.Response) -> DataError:
        status, cause, said = response.status_code, None, None
        if origin_of(str(response.url)) == origin_of(self.address()):  # A CDN may echo a signature.
            try:
                hf.hf_raise_for_status(response)
            except errors.HfHubHTTPError as error:
                cause, said = _CAUSES.get(type(error)), error.server_message
            except (AttributeError, ValueError):  # It takes any body for a JSON object or text.
                pass
        limit = parse_ratelimit_headers(response.headers)
        cure = f"Check {self.access.token_env or 'HF_TOKEN, or log in with `hf auth login`'}."
        words = [
            cause or {401: cure, 403: cure, 404: "there is no such file."}.get(status),
            said and f"The Hub says: {shortened(' '.join(said.split()), 400)}",
        ]
        pause = limit.reset_in_seconds if limit and limit.remaining == 0 else None
        return failure(response, " ".join(filter(None, words)), status == 404 and not cause, pause)

    def _parsed(self) -> hf.HfUri:
        with suppress(ValueError):
            if (uri := hf.parse_hf_uri(self.url, hub_endpoint())).is_repo:
                return uri
        raise DataError("write it as hf://datasets/OWNER/NAME/FILE.")


def _listed_version(entry: dict[str, Any]) -> Version | None:
    """Give a file's version as a download would, whose ETag is the hash of LFS or else of git."""
    if entry["type"] != "file":
        return None
    tag = (entry.get("lfs") or entry).get("oid")
    return Version(bytes=entry.get("size"), etag=tag, linked_etag=tag)
