"""Define what the lake remembers of an input file."""

from pydantic import BaseModel


class Fingerprint(BaseModel, frozen=True):
    """A fingerprint identifies an input file's content, and shows cheaply if it has changed."""

    name: str
    bytes: int
    modified_ns: int
    checksum: str
    etag: str | None = None
    linked_etag: str | None = None  # on the Hugging Face Hub
    sha256: str | None = None  # if it was checked against its publisher's
    published_records: int | None = None
