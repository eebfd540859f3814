"""Define how a domain changes the columns of a batch, when a loader's arguments ask for that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from corpus_assets.domains import domains
from corpus_assets.errors import ConfigError
from corpus_assets.lake.manifest import Part
from corpus_assets.spec.tables import Table
from corpus_assets.training.plan.snapshot import TableSnapshot
from corpus_assets.util.arrays import Array
from corpus_assets.util.messages import listed, unknown


class AddedColumn(Protocol):
    """An added column is in no file, and is looked up from some columns of each row group."""

    name: str
    reads: tuple[str, ...]

    def of(self, partition: int, part: Part, columns: Mapping[str, pa.Array]) -> pa.Array: ...


@dataclass(frozen=True)
class Encoding:
    """This encoding changes nothing. A domain's encodings extend it."""

    may_be_null = frozenset[str]()  # the encoded columns that can have nulls

    def helping_fields(
        self, tables: Sequence[Table], wanted: list[str], every: pa.Schema
    ) -> list[pa.Field]:
        """List the columns that it reads, or raise a ConfigError if it does not fit the tables."""
        return []

    def added_column(self, table: TableSnapshot) -> AddedColumn | None:
        """Return what makes a helping column that the table's own rows cannot give."""
        return None

    def arrays(self, columns: Mapping[str, pa.Array]) -> dict[str, Array]:
        """Encode some rows, as arrays that replace or follow those of a batch."""
        return {}

    def exported(self, columns: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
        """Encode some rows, as Arrow columns that replace or follow those of an export."""
        return {}

    def descriptions(self) -> dict[str, str]:
        """Describe the columns that it may export."""
        return {}


def encoding_for(arguments: Mapping[str, object]) -> Encoding:
    """Make the encoding that a loader's or an export's arguments ask for."""
    known = domains().encodings
    if others := arguments.keys() - known.keys():
        raise ConfigError(unknown("argument", min(others), known))
    given = {
        name: value for name, value in arguments.items() if value is not None and value is not False
    }
    makers = {known[name] for name in given}
    if len(makers) > 1:
        raise ConfigError(f"No table takes all of {listed(given)}.")
    return makers.pop()(**given) if makers else Encoding()
