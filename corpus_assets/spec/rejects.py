"""Define what a user's reader yields for a record that it cannot use."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reject:
    """A reader yields this in place of a bad record, which then goes to `SOURCE.rejects`.

    `reason` is a short code to count by, `detail` says what is wrong, and `raw` is the record.
    """

    reason: str
    detail: str
    raw: str | bytes | None = None
