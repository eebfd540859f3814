"""Define what a server can answer: the version of a file, or a reason why there is none."""

from pydantic import BaseModel

from corpus_assets.errors import DataError
from corpus_assets.inputs.fingerprints import Fingerprint


class TransientError(DataError):
    """The request is worth another try, after `pause` seconds if the server has named any."""

    def __init__(self, message: str, pause: float | None = None, status: int | None = None) -> None:
        super().__init__(message)
        self.pause, self.status, self.is_busy = pause, status, status in (429, 503)


class RefusedError(DataError):
    """The server answered with an error status that another try would not change."""

    def __init__(self, message: str, status: int, is_absent: bool) -> None:
        super().__init__(message)
        self.status, self.is_absent = status, is_absent


class Version(BaseModel, frozen=True):
    """A version is what a server says of a file's content: its size, ETag and time."""

    bytes: int | None = None
    etag: str | None = None
    linked_etag: str | None = None  # the Hub's hash; the ETag of its CDN can change by itself
    modified_ns: int = 0

    @property
    def shows_changes(self) -> bool:
        """Tell whether any change to the content would also change this version."""
        return bool(self.etag or self.linked_etag or self.modified_ns or self.bytes == 0)

    def differs_from(self, other: "Version | Fingerprint") -> bool:
        """Tell whether two versions differ in size, or in the best ETag or time that both have."""
        if len({self.bytes, other.bytes} - {None}) > 1:
            return True
        for own, theirs in [(self.linked_etag, other.linked_etag), (self.etag, other.etag)]:
            if own and theirs:
                return own.removeprefix("W/").strip('"') != theirs.removeprefix("W/").strip('"')
        return len({self.modified_ns, other.modified_ns} - {0}) > 1
