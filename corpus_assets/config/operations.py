"""Check the settings for URLs, schedules and clusters."""

import re
from contextlib import suppress
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator

from corpus_assets.spec.options import Section
from corpus_assets.util.s3 import S3Options

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://")
_SCHEMES = ("http", "https", "hf", "s3")
_NAMED_SCHEDULES = ("@hourly", "@daily", "@weekly", "@monthly")


def is_url(path: str) -> bool:
    """Tell whether a path starts with a scheme, such as `https://`."""
    return bool(_URL.match(path))


def origin_of(url: str) -> str:
    """Return a URL's scheme, host and port, in lower case."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}".lower()


def without_queries(text: str) -> str:
    """Cut the query, which may hold a secret, from each HTTP URL in a text."""
    return re.sub(r'(https?://[^\s"?]*)\?[^\s"]*', r"\1", text)


def check_url(url: str) -> None:
    """Raise a ValueError if a URL cannot be fetched, or holds a user or a password."""
    if (scheme := urlsplit(url).scheme) not in _SCHEMES:
        raise ValueError(
            f"{scheme}:// is not supported. Use http://, https://, hf:// or s3://, or copy or "
            "mount the files and name their folder."
        )
    if "@" in urlsplit(url).netloc:
        raise ValueError(
            "a URL with a user or a password would put those into manifests and logs. Name a "
            "variable that holds a token with `token_env`."
        )
    if not urlsplit(url).netloc:
        raise ValueError(f"{url} names no host or bucket.")


def _valid_cron(cron: str) -> str:
    from croniter import CroniterError, croniter

    if cron in _NAMED_SCHEDULES:
        return cron
    with suppress(CroniterError, ValueError):
        minute, hour, day, month, weekday = cron.split()
        # Dagster needs the day to exist in the month, even if a weekday is named too.
        croniter(f"{minute} {hour} {day} {month} *").get_next()
        if croniter(cron).get_next() and not ("w" in day.lower() or re.search("-[^,]*#", weekday)):
            return cron
    raise ValueError(
        f'{cron!r} is no cron schedule for Dagster. "0 3 * * *" is every day at 03:00 UTC.'
    )


def _valid_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        # The message leaves out the value, which may be the token itself.
        raise ValueError("expected the name of an environment variable, in capitals.")
    return name


def _valid_endpoint(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError('expected an address such as "https://HOST:9000".')
    check_url(url)
    return url


Endpoint = Annotated[str, AfterValidator(_valid_endpoint)]
Cron = Annotated[str, AfterValidator(_valid_cron)]
Variable = Annotated[str, AfterValidator(_valid_variable)]


class Access(NamedTuple):
    """Say how a source's URLs are reached, where that differs from the defaults."""

    token_env: str | None = None
    s3: S3Options = S3Options()
    busy_minutes: float = 0


class Fetch(Section):
    """Hold the keys of `[fetch]`, which set how URLs are downloaded."""

    connections_per_host: Annotated[int, Field(ge=1, le=64)] = 2
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 30
    retries: Annotated[int, Field(ge=0, le=100)] = 5


class Compute(Section):
    """Hold the keys of `[compute]`, which set where runs are built, and how many at once."""

    dask: str | None = None
    max_runs: Annotated[int, Field(ge=1, le=1000)] | None = None

    @field_validator("dask")
    @classmethod
    def _scheduler_address(cls, address: str) -> str:
        if not is_url(address):
            raise ValueError(f'{address!r} is no address. Write it as "tcp://HOST:8786".')
        return address
