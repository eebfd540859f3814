"""Define how a domain, such as chess or text, declares all that it adds to the core."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import pyarrow as pa

from corpus_assets.spec.batches import Derived
from corpus_assets.spec.columns import Column
from corpus_assets.spec.kinds import Kind, Sections
from corpus_assets.spec.options import Section
from corpus_assets.spec.tables import Table
from corpus_assets.util.arrays import Array


class Shape(NamedTuple):
    """A shape is a sort of table that a branch can start with, such as games or documents."""

    first: Table  # as a branch has it, without the upstream's other columns
    needs: tuple[str, ...]  # the columns that the upstream has to have
    needs_in_words: str
    options: type[Section]  # the keys that it adds to a branch
    # This declares the tables after the first. Its last argument gives a table the columns that
    # only the lake knows.
    later: Callable[[Any, Table, Callable[[Table], Table]], Iterable[Table]]
    rows_per_group: int
    # This tells whether an upstream column of another type can fill the shape's column of its name.
    converts: Callable[[Column], bool]
    # This fills in the columns that the upstream lacks, and drops the rows that it cannot use.
    complete: Callable[[pa.Table], Derived] = Derived
    replayable: tuple[str, ...] = ()  # tables that `unstored` may name even if their stages are off
    or_needs: tuple[str, ...] = ()  # columns from which `complete` can make those of `needs`
    gives_way: bool = False  # If so, a branch has it only where no other shape is as likely.
    # This gives the shape whose first table is as a branch's options for this shape ask.
    with_options: Callable[[Any], "Shape"] | None = None

    def is_met_by(self, names: Collection[str]) -> bool:
        """Tell whether an upstream with columns of these names has all that is needed."""
        return any(own and {*own} <= {*names} for own in (self.needs, self.or_needs))


class SqlFunction(NamedTuple):
    """A function for SQL takes Arrow arrays and gives one. A DataError says what is wrong."""

    parameters: tuple[str, ...]  # their types in SQL
    result: str
    call: Callable[..., pa.Array]


class Matcher(NamedTuple):
    """A matcher finds records by something other than their id, such as a URL or a player."""

    columns: tuple[str, ...]  # of text; a row matches if any of them does
    noun: str  # for what those columns hold
    # Given the values that are asked for, this makes what flags the matching entries of a column.
    # It raises a ConfigError for a value that can match nothing.
    flagging: Callable[[Sequence[str]], Callable[[pa.Array], Array]]
    mention: Callable[[str], str]  # a regular expression for one value in a malformed record
    cure: str = ""  # for a source whose rows have no such value


class Grid(NamedTuple):
    """A grid is a column of fixed-size bytes, which readers get as a matrix of int8."""

    type: pa.DataType
    shape: tuple[int, int]
    description: str


class StandIn(NamedTuple):
    """A stand-in makes a column for those of a mix's tables that lack it, from another column."""

    reads: str
    make: Callable[[pa.Array], pa.Array]


class Format(NamedTuple):
    """An export format has a function that writes it, and says which tables it takes."""

    write: Callable[[Any], None]  # It gets an `Export`.
    table: str | None = None  # the only table that it can hold, with fixed columns
    like: Table | None = None  # Any table with these columns, or those of `reads`, will do too.
    reads: Sequence[str] | None = None
    may_read: Sequence[str] = ()  # columns that are read too where the tables have them
    takes_where: bool = True
    mixes_by_itself: bool = False  # If so, a mix's tables come whole, each as SPLIT_SOURCE.
    otherwise: Any = None  # the `Format` of the same name for tables of another shape


class Choice(NamedTuple):
    """A choice holds what `corpus add` was told for a preset."""

    name: str  # of the source
    options: Mapping[str, str]
    base: str | None  # what replaces the published folder
    read: Callable[[str, float], bytes]  # a small file, waiting so many minutes for a busy server


@dataclass(frozen=True)
class Preset:
    """A preset writes the sections of a public data set, given the value of its option."""

    option: str | None  # None if it takes only --base-url
    example: str
    default_name: str
    sections: Callable[[Choice], Sections]
    defaults: Mapping[str, str] = field(default_factory=dict)  # of the options that may be left out


@dataclass(frozen=True)
class Domain:
    """A domain holds all that the core needs to know of one sort of data, each thing by name."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)  # in the order of recognition
    shapes: Mapping[str, Shape] = field(default_factory=dict)  # by their first tables
    # By the column that holds a record's id: the columns that tell one record's rows apart.
    ids: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    matchers: Mapping[str, Matcher] = field(default_factory=dict)  # by option of `corpus forget`
    macros: Mapping[str, str] = field(default_factory=dict)  # as SQL, from the parameters on
    # Unlike macros, functions are missing from other DuckDB clients.
    functions: Mapping[str, SqlFunction] = field(default_factory=dict)
    grids: Mapping[str, Grid] = field(default_factory=dict)  # by column
    # By a loader's argument: what makes the `Encoding` from that argument and its companions.
    encodings: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    # Each makes more arrays for a batch, by their keys, from the Arrow columns and the batch.
    batch_arrays: Mapping[str, Callable[[Any, Any], Any]] = field(default_factory=dict)
    stand_ins: Mapping[str, StandIn] = field(default_factory=dict)  # by column
    # By an optional column: how a query that misses it can get it.
    column_hints: Mapping[str, str] = field(default_factory=dict)
    formats: Mapping[str, Format] = field(default_factory=dict)
    presets: Mapping[str, Preset] = field(default_factory=dict)
    # By a source's key: what raises a ConfigError if the named source does not fit all sources.
    source_checks: Mapping[str, Callable[[str, Any], None]] = field(default_factory=dict)

    def __or__(self, other: "Domain") -> "Domain":
        return Domain(*({**getattr(self, f.name), **getattr(other, f.name)} for f in fields(self)))

    def id_among(self, columns: Iterable[str]) -> str | None:
        """Name the first of some columns that holds a record's id, if any does."""
        return next((name for name in columns if name in self.ids), None)

    def grid_of(self, column: pa.Field) -> Grid | None:
        """Return the grid that a column holds, going by its name and its type."""
        grid = self.grids.get(column.name)
        return grid if grid and grid.type == column.type else None
