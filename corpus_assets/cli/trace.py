"""Run `corpus trace`, which prints each table that holds a record, and why any dropped it."""

import json
from typing import Any

from corpus_assets.config import Config
from corpus_assets.config.forgotten import ID, Request
from corpus_assets.console.terminal import counted, say, warn
from corpus_assets.errors import ConfigError
from corpus_assets.inspection.record_ways import ids_matching, way_of
from corpus_assets.inspection.rows import as_text
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.matching import Matching
from corpus_assets.lake.records import as_id
from corpus_assets.lake.served import Served


def run_trace(config: Config, record_id: str | None, url: str | None, as_json: bool) -> bool:
    """Print the way of the records that match, and return whether there is any."""
    if (record_id is None) == (url is None):
        raise ConfigError("Name one record, with either --id or --url.")
    served = Served(config, Lake.of(config))
    records, notes = list[dict[str, Any]](), dict[str, None]()
    asked = Matching([Request(asked={"url": [url]})] if url is not None else [])
    for own in ids_matching(served, asked) if record_id is None else [as_id(record_id)]:
        places, problems = way_of(served, own)
        records += [{ID: own, "tables": places}] if places else []
        notes |= dict.fromkeys(problems)
    for note in notes:
        warn(note)
    if as_json:
        print(json.dumps({"records": records}, indent=2, default=str))
    for record in [] if as_json else records:
        say(f"id {record[ID]}")
        width = max(len(place["table"]) for place in record["tables"])
        for place in record["tables"]:
            say(f"  {place['table']:{width}}  {_described(place)}")
    if not records:
        warn(
            "no table holds that record. It may be among the rejects, or have been filtered or "
            "forgotten. With --at, an earlier version is searched."
        )
    return bool(records)


def _described(place: dict[str, Any]) -> str:
    text = as_text(place, 300)
    words = ", ".join(filter(None, [text["partition"], text["split"]])) + ": "
    words += (
        "{file}, record {record}".format(**text)
        if text.get("record") and "file" in text
        else counted(place["rows"], "row")
    )
    if text.get("reason"):
        words += f". Dropped as {text['reason']}"
    if isinstance(place.get("value"), float) and isinstance(place.get("limit"), float):
        words += f": it has {place['value']:g}, and the limit is {place['limit']:g}"
    if text.get("duplicate_of"):
        words += ", beside record {record} of {file} in {source}".format(**place["duplicate_of"])
    return f"{words}."
