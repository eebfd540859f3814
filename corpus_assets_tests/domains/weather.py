"""A tiny domain from outside the package: lines of `TOWN DEGREES`."""

from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh32_intdigest

from corpus_assets.spec.batches import Derived, Parsed, RejectedRecord
from corpus_assets.spec.columns import required
from corpus_assets.spec.domain import Domain, Format, Preset, Shape
from corpus_assets.spec.kinds import Kind
from corpus_assets.spec.methods import Dependency, FromFiles, FromTable
from corpus_assets.spec.options import ReadingOptions, Section
from corpus_assets.spec.tables import Table
from corpus_assets.training.read.encoding import Encoding


class FrostOptions(Section):
    frost_below: int = 0


class WeatherOptions(ReadingOptions, FrostOptions):
    pass


def parse(lines):
    rows, rejects = [], []
    for record, line in enumerate(lines, 1):
        town, _, degrees = line.decode().partition(" ")
        if degrees.lstrip("-").isdigit():
            values = xxh32_intdigest(line), town, int(degrees), record
            rows.append(dict(zip(("reading_id", "town", "degrees", "record"), values, strict=True)))
        else:
            rejects.append(RejectedRecord.of(record, "no_number", "it has no degrees", line))
    return Parsed(len(lines), pa.Table.from_pylist(rows), rejects)


def read(stream, _):
    yield partial(parse, b"".join(stream).splitlines()[1:])


READINGS = Table(
    name="readings",
    description="One row per reading.",
    version=1,
    columns=(
        required("reading_id", pa.int64(), "A hash of the line."),
        required("town", pa.string(), "Where."),
        required("degrees", pa.int64(), "How warm, in Celsius."),
    ),
    method=FromFiles(read, "reading_id", rows_per_part=1000, bytes_per_part=1 << 20),
)


def frosts(options):
    def transform(readings, _):
        kept = pa.table(readings).filter(pc.field("degrees") < options.frost_below)
        return Derived(kept, len(readings) - len(kept))

    return replace(
        READINGS,
        name="frosts",
        settings={"frost_below": options.frost_below},
        method=FromTable((Dependency("readings"),), transform, 1000),
    )


@dataclass(frozen=True)
class Kelvin(Encoding):
    def arrays(self, columns):
        return {"degrees": columns["degrees"].to_numpy() + 273}


def write_towns(export):
    towns = (town for batch in export.batches("train") for town in batch["town"].to_pylist())
    (export.folder / "towns.txt").write_text(" ".join(towns))


def station(choice):
    return {"sources": {choice.name: {"kind": "weather", "path": f"{choice.base}/today.wx"}}}


DOMAIN = Domain(
    kinds={
        "weather": Kind(
            "weather",
            (".wx",),
            lambda head: head.startswith(b"#weather"),
            lambda options: (READINGS, frosts(options)),
            WeatherOptions,
        )
    },
    shapes={
        "readings": Shape(
            READINGS,
            needs=("reading_id", "town", "degrees"),
            needs_in_words="all columns of `readings`",
            options=FrostOptions,
            later=lambda options, first, completed: [frosts(options)],
            rows_per_group=1000,
            converts=lambda given: False,
        )
    },
    macros={"fahrenheit": "(degrees) AS degrees * 9 / 5 + 32"},
    encodings={"kelvin": lambda kelvin: Kelvin()},
    formats={"towns": Format(write_towns, "readings", READINGS)},
    presets={"station": Preset(None, "", "station", station)},
)
