"""Make one request for a URL of corpus.toml, and follow its redirects.

Messages name that URL and never another, since a redirect's may hold a signature.
"""

import os
import re
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.message import Message
from email.utils import parsedate_to_datetime
from functools import cache
from http.client import HTTPException, HTTPResponse
from urllib.parse import quote, urljoin, urlsplit

from corpus_assets.config import origin_of
from corpus_assets.config.operations import Access
from corpus_assets.errors import DataError
from corpus_assets.inputs.remote import hub
from corpus_assets.util import s3

_MOST_REDIRECTS = 10
_REDIRECTS, _TRY_AGAIN = (301, 302, 303, 307, 308), (408, 425, 429)
_AS_WRITTEN = "%/:=&?~+!$,;'@()*[]"


class TransientError(DataError):
    """The request is worth another try, after `pause` seconds if the server has named any."""

    def __init__(self, message: str, pause: float | None = None) -> None:
        super().__init__(message)
        self.pause = pause


class StartingOverError(TransientError):
    """The server answers, but what has been downloaded so far is of no use."""


class RefusedError(DataError):
    """The server answered with an error status that another try would not change."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_absent(self) -> bool:
        return self.status in (404, 410)


def host_of(url: str) -> str:
    """Return the host that is asked for a URL, or for S3 the bucket."""
    return urlsplit(hub.endpoint() if url.startswith("hf://") else hub.resolved(url)).netloc


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def http_error_302(self, *_: object, **__: object) -> None:
        return None

    http_error_301 = http_error_303 = http_error_307 = http_error_308 = http_error_302


@cache
def _tls(certificates: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=certificates)
    except OSError as error:
        raise DataError(f"the CA bundle {certificates} cannot be used: {error}.") from None


@contextmanager
def request(
    url: str,
    method: str,
    headers: Mapping[str, str],
    timeout: float,
    access: Access,
    owner: str | None = None,
) -> Iterator[HTTPResponse]:
    """Open the response for an http, https, hf or s3 URL, following redirects.

    A token goes only to the origin of the URL, or of its `owner` if that is given.
    """
    target, home = _as_http(url, method, access), origin_of(hub.resolved(owner or url))
    tls = _tls(s3.ca_bundle(access.s3) if url.startswith("s3://") else None)
    opener = urllib.request.build_opener(_NoRedirects, urllib.request.HTTPSHandler(context=tls))
    linked_etag = None
    for _ in range(_MOST_REDIRECTS + 1):
        with explaining():
            if urlsplit(target).scheme not in ("http", "https"):
                raise DataError("only http, https, hf and s3 URLs can be fetched.")
            sent = {"User-Agent": "corpus-assets", **headers}
            if origin_of(target) == home:
                sent |= _authorization(home, access.token_env)
            try:
                asked = urllib.request.Request(
                    quote(target, _AS_WRITTEN), None, sent, method=method
                )
                response = opener.open(asked, timeout=timeout)
                break
            except urllib.error.HTTPError as error:
                error.close()
                linked_etag = linked_etag or error.headers.get(hub.LINKED_ETAG)
                target = _next_target(url, method, target, error, access)
    else:
        raise DataError(f"the server redirects more than {_MOST_REDIRECTS} times.")
    if linked_etag:
        response.headers[hub.LINKED_ETAG] = linked_etag
    with response:
        yield response


@contextmanager
def explaining() -> Iterator[None]:
    """Turn a network failure into a TransientError, or a refused certificate into a DataError.

    Put this around anything that reads from the network.
    """
    try:
        yield
    except (OSError, HTTPException, ValueError) as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise DataError(
                f"the server's certificate is refused: {cause.verify_message}."
            ) from None
        if isinstance(cause, TimeoutError):
            raise TransientError("the server has stalled") from None
        said = getattr(cause, "strerror", None) or type(cause).__name__
        raise TransientError(f"the connection failed ({said})") from None


def _as_http(url: str, method: str, access: Access, region: str | None = None) -> str:
    if not url.startswith("s3://"):
        return hub.resolved(url)
    try:
        return s3.S3Path.of(url, access.s3).signed_url(method, region)
    except OSError as error:
        raise DataError(f"{str(error.strerror).rstrip('.')}.") from None


def _is_the_hub(url: str) -> bool:
    return origin_of(url) == origin_of(hub.endpoint())


def _authorization(origin: str, variable: str | None) -> dict[str, str]:
    is_implied = variable is None and _is_the_hub(origin)
    token = (hub.token() if is_implied else os.environ.get(variable or "", "")).strip()
    if not (token.isascii() and token.isprintable()):
        raise DataError(f"{variable or 'HF_TOKEN'} holds characters that no token has.")
    return {"Authorization": f"Bearer {token}"} if token else {}


def _next_target(
    url: str, method: str, target: str, error: urllib.error.HTTPError, access: Access
) -> str:
    status, region = error.code, error.headers.get("x-amz-bucket-region")
    if status in _REDIRECTS and (location := error.headers.get("Location")):
        return urljoin(target, location)
    if status in (301, 400) and region and url.startswith("s3://"):
        return _as_http(url, method, access, region)
    message = f"the server answered {status}"
    if status in _TRY_AGAIN or (status >= 500 and status != 501):
        raise TransientError(message, _retry_after(error.headers))
    if cause := hub.refusal(error.headers):
        message += f": {cause}"
    elif status in (401, 403):
        message += f". {_cure_for_refusal(url, access)}"
    else:
        message += ": there is no such file." if status == 404 else "."
    raise RefusedError(message, status)


def _cure_for_refusal(url: str, access: Access) -> str:
    if url.startswith("s3://"):
        return s3.CURE_FOR_REFUSAL
    if access.token_env:
        return f"Check {access.token_env}."
    if _is_the_hub(hub.resolved(url)):
        return "Check HF_TOKEN, or log in with `hf auth login`."
    return "If it needs a token, set `token_env`."


def _retry_after(headers: Message) -> float | None:
    given = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", given):
        return float(given)
    if moment := moment_of(given):
        return max(moment - time.time(), 0)
    return hub.seconds_until_reset(headers) if "RateLimit" in headers else None


def moment_of(date: str | None) -> float | None:
    """Return an HTTP date in seconds since 1970, or None if it cannot be read."""
    with suppress(ValueError):
        return parsedate_to_datetime(date or "").timestamp()
    return None
