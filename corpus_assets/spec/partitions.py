"""Name partitions and splits."""

from typing import NamedTuple


class PartitionId(NamedTuple):
    """A partition is named by its month and its shard, and may lack either or both."""

    month: str | None
    shard: str | None

    @property
    def parts(self) -> list[str]:
        """List its month and its shard, as far as it has them."""
        return [part for part in self if part is not None]

    @property
    def key(self) -> str:
        """Return its key as Dagster writes it, which is empty for an unpartitioned table."""
        return "|".join(self.parts)

    @property
    def dimensions(self) -> list[str]:
        """List which of `month` and `shard` it has."""
        return list(self.labels)

    @property
    def labels(self) -> dict[str, str]:
        """Give its `month` and its `shard` by name, as far as it has them."""
        return {name: part for name, part in self._asdict().items() if part is not None}


class Address(NamedTuple):
    """An address names one partition of one table of one source."""

    source: str
    table: str
    partition: PartitionId

    @property
    def table_id(self) -> str:
        return f"{self.source}.{self.table}"

    def __str__(self) -> str:
        return f"{self.table_id} {self.partition.key}".rstrip()


TRAIN = "train"
# This stands for the split in file names, if rows are of several splits and do not say which.
NO_SPLIT = "data"
ANY_SPLIT = "*"  # among a table's splits, if a query may have made others
