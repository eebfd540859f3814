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
from typing import NamedTuple
from urllib.parse import quote, urljoin, urlsplit

from corpus_assets.config import origin_of
from corpus_assets.errors import DataError
from corpus_assets.util import s3

_HUB = "https://huggingface.co"
_ON_THE_HUB = re.compile(r"hf://(?:(datasets|spaces)/)?([^/@]+/[^/@]+)(?:@([^/]+))?/(.*)", re.S)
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


class HubFile(NamedTuple):
    """Hold the parts of an hf:// URL, which names a path on the Hugging Face Hub."""

    kind: str | None  # None for a model
    repository: str
    revision: str
    path: str

    @classmethod
    def of(cls, url: str) -> "HubFile":
        if not (found := _ON_THE_HUB.fullmatch(url)):
            raise DataError("write it as hf://datasets/OWNER/NAME/FILE.")
        return cls(found[1], found[2], found[3] or "main", found[4])


def hub() -> str:
    """Return the address of the Hugging Face Hub, which HF_ENDPOINT can change."""
    return os.environ.get("HF_ENDPOINT", _HUB).rstrip("/")


def host_of(url: str) -> str:
    """Return a URL's host, which for hf:// is the Hub's."""
    return urlsplit(hub() if url.startswith("hf://") else url).netloc


class Token(NamedTuple):
    """A token names the environment variable that holds it, and the origin it is sent to."""

    origin: str  # the only one that gets it
    variable: str | None

    @classmethod
    def of(cls, url: str, variable: str | None) -> "Token":
        """Return the token for a URL. On the Hub, the variable defaults to HF_TOKEN."""
        origin = origin_of(hub() if url.startswith("hf://") else url)
        return cls(origin, variable or ("HF_TOKEN" if origin == origin_of(hub()) else None))


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def http_error_302(self, *_: object, **__: object) -> None:
        return None

    http_error_301 = http_error_303 = http_error_307 = http_error_308 = http_error_302


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


@contextmanager
def request(
    url: str, method: str, headers: Mapping[str, str], timeout: float, token: Token
) -> Iterator[HTTPResponse]:
    """Open the response for an http, https, hf or s3 URL, following redirects."""
    opener = urllib.request.build_opener(_NoRedirects, urllib.request.HTTPSHandler(context=_tls()))
    target = _as_http(url, method)
    for _ in range(_MOST_REDIRECTS + 1):
        with explaining():
            if urlsplit(target).scheme not in ("http", "https"):
                raise DataError("only http, https, hf and s3 URLs can be fetched.")
            variable = token.variable if origin_of(target) == token.origin else None
            sent = {"User-Agent": "corpus-assets", **headers, **_authorization(variable)}
            try:
                asked = urllib.request.Request(
                    quote(target, _AS_WRITTEN), None, sent, method=method
                )
                response = opener.open(asked, timeout=timeout)
                break
            except urllib.error.HTTPError as error:
                error.close()
                target = _next_target(url, method, target, error, variable)
    else:
        raise DataError(f"the server redirects more than {_MOST_REDIRECTS} times.")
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


def _as_http(url: str, method: str, region: str | None = None) -> str:
    if url.startswith("hf://"):
        kind, repository, revision, path = HubFile.of(url)
        return "/".join(filter(None, [hub(), kind, repository, "resolve", revision, quote(path)]))
    if url.startswith("s3://"):
        try:
            return s3.S3Path.of(url).signed_url(method, region)
        except OSError as error:
            raise DataError(f"{str(error.strerror).rstrip('.')}.") from None
    return url


def _authorization(variable: str | None) -> dict[str, str]:
    token = os.environ.get(variable or "", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise DataError(f"{variable} holds characters that no token has.")
    return {"Authorization": f"Bearer {token}"} if token else {}


def _next_target(
    url: str, method: str, target: str, error: urllib.error.HTTPError, variable: str | None
) -> str:
    status, region = error.code, error.headers.get("x-amz-bucket-region")
    if status in _REDIRECTS and (location := error.headers.get("Location")):
        return urljoin(target, location)
    if status in (301, 400) and region and url.startswith("s3://"):
        return _as_http(url, method, region)
    message = f"the server answered {status}"
    if status in _TRY_AGAIN or (status >= 500 and status != 501):
        raise TransientError(message, _retry_after(error.headers))
    if status in (401, 403):
        cure = f"Check {variable}." if variable else "If it needs a token, set `token_env`."
        message += f". {'Check the AWS credentials.' if url.startswith('s3://') else cure}"
    else:
        message += ": there is no such file." if status == 404 else "."
    raise RefusedError(message, status)


def _retry_after(headers: Message) -> float | None:
    given = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", given):
        return float(given)
    return max(moment - time.time(), 0) if (moment := moment_of(given)) else None


def moment_of(date: str | None) -> float | None:
    """Return an HTTP date in seconds since 1970, or None if it cannot be read."""
    with suppress(ValueError):
        return parsedate_to_datetime(date or "").timestamp()
    return None
