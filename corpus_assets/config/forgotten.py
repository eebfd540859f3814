"""Read and write forgotten.jsonl, which lists the records that have to stay out of the lake."""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from corpus_assets.config.model import Config
from corpus_assets.domains import domains
from corpus_assets.errors import ConfigError
from corpus_assets.util.decoding import decode_file
from corpus_assets.util.disk import replace_durably
from corpus_assets.util.hashing import digest_of
from corpus_assets.util.messages import unknown

FORGOTTEN, ID = "forgotten.jsonl", "id"


class Request(BaseModel):
    """A request says which records to forget, and holds the ids of those that it has matched."""

    model_config = ConfigDict(frozen=True, strict=True)

    time: str = ""
    asked: dict[str, list[str]]  # by option, such as `domain`
    sources: list[str] = []  # where to look; none means everywhere
    ids: list[int] = Field(default=[], repr=False)

    @property
    def key(self) -> str:
        """Name it in the lake, which must not hold what was asked for."""
        return digest_of([self.time, sorted(self.asked.items()), self.sources])[:16]


def read_requests(config: Config) -> Sequence[Request]:
    """Read the requests beside corpus.toml, or raise a ConfigError that names a wrong line."""
    path = config.folder / FORGOTTEN
    try:
        stat = path.stat()
    except FileNotFoundError:
        return ()
    return _read(path, (stat.st_ino, stat.st_size, stat.st_mtime_ns))


def write_requests(config: Config, requests: Sequence[Request]) -> None:
    """Replace the file. Hold the lake's `committing` lock."""
    lines = (
        {"time": own.time, **own.asked, "sources": own.sources, "ids": own.ids} for own in requests
    )
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    replace_durably(config.folder / FORGOTTEN, text.encode())


@lru_cache(maxsize=1)
def _read(path: Path, version: object) -> Sequence[Request]:
    requests, number = [], 0
    try:
        for line in decode_file(path.read_bytes()).split("\n"):
            number += 1
            requests += [_request(json.loads(line))] if line.strip() else []
    except ValidationError as error:
        first = error.errors()[0]
        raise ConfigError(f"{path}, line {number}: `{first['loc'][0]}`: {first['msg']}.") from None
    except ValueError as error:
        raise ConfigError(f"{path}{f', line {number}' * bool(number)}: {error}") from None
    return requests


def _request(line: Any) -> Request:
    if not isinstance(line, dict):
        raise ValueError('expected an object, such as {"domain": ["example.org"]}.')
    own = {key: line[key] for key in ("time", "sources", "ids") if key in line}
    if others := line.keys() - {*own, ID, *domains().matchers}:
        raise ValueError(unknown("key", min(others), [ID, *domains().matchers]))
    asked = {key: v if isinstance(v, list) else [v] for key, v in line.items() if key not in own}
    asked |= {ID: list(map(str, asked[ID]))} if ID in asked else {}
    return Request(asked=asked, **own)
