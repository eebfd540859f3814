"""This module names partitions."""

from typing import NamedTuple


class PartitionId(NamedTuple):
    month: str | None
    shard: str | None

    @property
    def parts(self) -> list[str]:
        return [part for part in self if part is not None]

    @property
    def key(self) -> str:
        """As Dagster writes it."""
        return "|".join(self.parts)

    @property
    def dimensions(self) -> list[str]:
        return [name for name, part in self._asdict().items() if part is not None]


class Address(NamedTuple):
    source: str
    table: str
    partition: PartitionId

    @property
    def table_id(self) -> str:
        return f"{self.source}.{self.table}"

    def __str__(self) -> str:
        return f"{self.table_id} {self.partition.key}".rstrip()


TRAIN = "train"
NO_SPLIT = (
    "data"  # names the files of a table whose rows are of several splits, and do not say which
)
ANY_SPLIT = "*"  # among a table's splits, if a query may have made others
