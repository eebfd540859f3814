"""Define what a table declares about its checks."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from corpus_assets.spec.methods import FILE_CHECKS, SideFile

# A user's check cannot have one of these names.
OUR_CHECKS = (
    *FILE_CHECKS,
    *("reject_rate", "published_checksum", "published_count"),
    *("clean_input", "like_neighbours", "repeats", "up_to_date", "drop_rate"),
)


class Unique(NamedTuple):
    """Ask for a warning where an id occurs twice."""

    noun: str
    id_column: str
    time_column: str  # Rows with the same id have the same value in this column.


class UserCheck(NamedTuple):
    """A user's check is a condition in SQL, or a function."""

    name: str
    description: str
    blocking: bool
    expect: str | None
    function: SideFile | None


class Checks(NamedTuple):
    """Hold what is checked of a table, beyond what its build method checks."""

    unique: Unique | None = None
    # The prefix of the counters of its dropped rows. The rest of a counter's name is the reason.
    drop_counters: str = ""
    # Given a check's context, this yields further problems for the check `counts`.
    recount: Callable[[Any], Iterator[str]] | None = None
    users: tuple[UserCheck, ...] = ()
