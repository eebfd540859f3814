"""Request a URL with httpx2. Most of its messages are left out, as they may hold a signature."""

import logging
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2

from corpus_assets.config import without_queries
from corpus_assets.config.operations import Access
from corpus_assets.errors import DataError
from corpus_assets.inputs.remote.replies import RefusedError, TransientError, Version

# One page of a listing: each path's version, or None for a folder, and the next page's cursor.
Page = tuple[dict[str, Version | None], str | None]


def _log_no_query(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_queries(record.getMessage()), ()
    return True


logging.getLogger("httpx2").addFilter(_log_no_query)  # It logs the URL of each request.


@cache
def _client(process: int) -> httpx2.Client:
    """Make a process's client. It keeps no cookies, or one source could get another's session."""
    return httpx2.Client(cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])))


@dataclass(frozen=True)
class Web:
    """Reach one URL on a web server. The Hub and S3 extend this."""

    url: str = field(repr=False)
    access: Access
    timeout: float

    @contextmanager
    def request(self, method: str, headers: Mapping[str, str]) -> Iterator[httpx2.Response]:
        """Open a successful response, or raise a DataError, also while its body is read."""
        sent = {"User-Agent": "corpus-assets", "Accept-Encoding": "identity", **headers}
        if token := self.token().strip():
            if not (token.isascii() and token.isprintable()):
                variable = self.access.token_env or "HF_TOKEN"
                raise DataError(f"{variable} holds characters that no token has.")
            sent["Authorization"] = f"Bearer {token}"
        try:
            client = self.client()
        except (OSError, ValueError) as error:
            raise DataError(f"SSL_CERT_FILE or the proxy cannot be used: {error}.") from None
        try:
            with client.stream(
                method, self.address(), headers=sent, timeout=self.timeout, follow_redirects=True
            ) as response:
                # With 202 comes a firewall's challenge, or a note that the file is being made.
                if not response.is_success or response.status_code == 202:
                    raise self.refusal(response)
                yield response
        except httpx2.TimeoutException:
            raise TransientError("the server has stalled") from None
        except httpx2.TooManyRedirects:
            raise DataError("the server redirects too many times.") from None
        except (httpx2.UnsupportedProtocol, httpx2.InvalidURL):
            raise DataError("it is, or leads to, no valid http or https address.") from None
        except (httpx2.ConnectError, httpx2.ProxyError) as error:
            raise connection_failure(error) from None
        except httpx2.TransportError:
            raise TransientError("the connection broke off") from None

    def address(self) -> str:
        return self.url

    def client(self) -> httpx2.Client:
        return _client(os.getpid())  # A fork needs its own connections.

    def token(self) -> str:
        return os.environ.get(self.access.token_env or "", "")

    def page(self, prefix: str, is_deep: bool, cursor: str | None) -> Page:
        """List this folder. A service may leave out the paths that do not start with `prefix`."""
        raise DataError("plain HTTP cannot list files.")

    def refusal(self, response: httpx2.Response) -> DataError:
        """Explain a response that is no success."""
        said = "there is no such file." if response.status_code == 404 else ""
        if response.status_code in (401, 403):
            said = "If it needs a token, set `token_env`."
            said = "If the link is signed, it may have expired." if "?" in self.url else said
            said = f"Check {self.access.token_env}." if self.access.token_env else said
        return failure(response, said, response.status_code in (404, 410))


def failure(
    response: httpx2.Response, said: str, is_absent: bool, pause: float | None = None
) -> DataError:
    """Make the error for a response's status, which tells whether to try again, and when."""
    status, after = response.status_code, response.headers.get("Retry-After", "")
    message = f"the server answered {status}" + (f": {said}" if said else ".")
    if status not in (408, 425, 429) and (status < 500 or status == 501):
        return RefusedError(message, status, is_absent)
    if re.fullmatch(r"\d+(\.\d+)?", after):
        pause = float(after)
    elif moment := moment_of(after):
        pause = max(moment - time.time(), 0)
    return TransientError(message.rstrip("."), pause, status)


def connection_failure(error: Exception) -> DataError:
    """Make the error for a failed connection. No further try would mend a certificate."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return DataError(f"the server's certificate is refused: {error}.")
    return TransientError(f"the connection failed ({error})")


def moment_of(date: str) -> float:
    """Return an HTTP date in seconds since 1970, or 0 if it cannot be read."""
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(date).timestamp()
    return 0
