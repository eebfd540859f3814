"""Define how a table is shown to people: its charts, its rows in words, and a diagram.

Charts are tallied as rows are written and kept in manifests, so they are exact and cost no read.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.util.arrays import Array, numbers_of

if TYPE_CHECKING:
    from rich.text import Text

Row = dict[str, Any]
Tally = Mapping[str, int]
Bars = list[tuple[str, int]]


class Diagram(Protocol):
    """A diagram draws one row. Either method returns None if the row cannot be drawn."""

    @property
    def caption(self) -> str: ...
    def svg(self) -> str | None: ...
    def text(self, in_colour: bool) -> "Text | None": ...


def _measures(rows: pa.Table, columns: tuple[str, ...]) -> Array:
    """Return numbers as they are, and the lengths of strings and lists. Nulls are left out."""
    found: list[Array] = [np.empty(0, np.int64)]
    for values in (chunk for name in columns for chunk in rows[name].chunks):
        if pa.types.is_string(values.type):
            values = pc.binary_length(values)
        elif pa.types.is_list(values.type):
            values = pc.list_value_length(values)
        found.append(numbers_of(values.drop_null()))
    return np.concatenate(found)


def _tallied(bins: Array, label: Callable[[int], int]) -> Tally:
    return {str(label(place)): n for place, n in enumerate(np.bincount(bins).tolist()) if n}


@dataclass(frozen=True)
class Histogram:
    """A histogram counts values in bins of equal width. The outer bins also hold all beyond."""

    name: str
    title: str
    columns: tuple[str, ...]
    edges: range

    def tally(self, rows: pa.Table) -> Tally:
        """Count the values of some rows, by the least value of each bin."""
        bins = (_measures(rows, self.columns) - self.edges.start) // self.edges.step
        return _tallied(bins.clip(0, len(self.edges) - 1), self.edges.__getitem__)

    def bars(self, tally: Tally) -> Bars:
        """Return a labelled bar for each bin from the first that is used to the last."""
        edges = range(min(map(int, tally)), max(map(int, tally)) + 1, self.edges.step)
        return [(f"{e}{'+' * (e == self.edges[-1])}", tally.get(str(e), 0)) for e in edges]


@dataclass(frozen=True)
class Doubling:
    """A doubling histogram has bins that start at 0, 1, 2, 4, 8 and so on."""

    name: str
    title: str
    column: str

    def tally(self, rows: pa.Table) -> Tally:
        """Count the values of some rows, by the least value of each bin."""
        return _tallied(np.frexp(_measures(rows, (self.column,)))[1], _least_with_bits)

    def bars(self, tally: Tally) -> Bars:
        """Return a labelled bar for each bin from the first that is used to the last."""
        bits = [int(edge).bit_length() for edge in tally]
        edges = map(_least_with_bits, range(min(bits), max(bits) + 1))
        return [(f"{edge:,}", tally.get(str(edge), 0)) for edge in edges]


def _least_with_bits(bits: int) -> int:
    return (1 << bits) >> 1


@dataclass(frozen=True)
class Categories:
    """A chart of categories has a bar for each distinct value of a column."""

    name: str  # of the column too
    title: str
    labels: Mapping[object, str] | None = None

    def tally(self, rows: pa.Table) -> Tally:
        """Count the rows by their value, or by its label."""
        pairs = (pair.values() for pair in pc.value_counts(rows[self.name]).to_pylist())
        return {self.labels[value] if self.labels else value: count for value, count in pairs}

    def bars(self, tally: Tally) -> Bars:
        """Return the bars in the order of `labels`, or without those the commonest first."""
        if self.labels:
            return [(label, tally[label]) for label in self.labels.values() if label in tally]
        return sorted(tally.items(), key=lambda bar: (-bar[1], bar[0]))


Chart = Histogram | Doubling | Categories


@dataclass(frozen=True)
class Display:
    """A display says which charts a table has, and how a row is put in words or drawn."""

    charts: tuple[Chart, ...] = ()
    # Columns to replace or add, from a row and from the table's setup or its lookup's first column.
    readable: Callable[[Row, Any], Row] = lambda row, aid: {}
    diagram: Callable[[Row], Diagram] | None = None
    players: tuple[str, ...] = ()  # the columns that name people, by whom splits are compared
    records_read: str = "{records:,} records"  # a template, which may also name other counters
    # The counters that a build prints unless they are 0, each with the words after its number.
    totals: Mapping[str, str] = field(default_factory=dict)
    longest_value: int | None = None  # in `corpus show`, if a row needs more characters than most
