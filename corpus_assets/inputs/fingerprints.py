"""Define what the lake remembers of an input file."""

from typing import Any

from pydantic import BaseModel, model_validator

from corpus_assets.config.url_names import has_query, query_hash


class Fingerprint(BaseModel, frozen=True):
    """A fingerprint identifies an input file's content, and shows cheaply if it has changed."""

    name: str
    bytes: int
    modified_ns: int
    checksum: str
    changed_ns: int | None = None  # a local file's ctime, which no copy or `touch` can set back
    unpacked: str | None = None  # the checksum of its content, if it is compressed and in a group
    query: str | None = None  # a hash of a URL's parameters, apart from its signature
    etag: str | None = None
    linked_etag: str | None = None  # on the Hugging Face Hub
    sha256: str | None = None  # set if the file was checked against its publisher's hash
    published_records: int | None = None

    @model_validator(mode="before")
    @classmethod
    def _named_without_query(cls, values: Any) -> Any:
        """Cut the query from a URL, which earlier releases stored whole."""
        url = values.get("name") if isinstance(values, dict) else None
        if isinstance(url, str) and has_query(url):
            return values | {"name": url.partition("?")[0], "query": query_hash(url)}
        return values
