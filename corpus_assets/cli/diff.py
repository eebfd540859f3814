"""Run `corpus diff`, which prints how a table has changed, or how a build would change it."""

import json
from collections.abc import Sequence
from typing import Any

from corpus_assets.config import Config
from corpus_assets.console.terminal import counted, say
from corpus_assets.errors import ConfigError
from corpus_assets.inspection.differences.preview import previewing
from corpus_assets.inspection.differences.row_matching import KINDS
from corpus_assets.inspection.differences.tables import (
    Difference,
    difference,
    served_at,
    version_before,
)
from corpus_assets.lake.recording import with_versions
from corpus_assets.lake.served import Served
from corpus_assets.training.read.scan import table_named
from corpus_assets.util.messages import listed, listed_keys


def run_diff(
    config: Config,
    name: str,
    old: str | None,
    new: str | None,
    is_preview: bool,
    partitions: Sequence[str],
    as_json: bool,
) -> None:
    """Compare a table in two versions, or with what a build would give."""
    if is_preview and (old, new) != (None, None):
        raise ConfigError("--preview starts from the present lake. Leave out --from and --to.")
    if partitions and not is_preview:
        raise ConfigError("--partition says what --preview builds. Add that, or leave it out.")
    with_versions(config)
    more: dict[str, Any]
    if is_preview:
        with previewing(config, table_named(config, name), partitions) as preview:
            before, only = _as_built(config, preview.table_id), preview.partitions
            found = difference(before, preview.served, preview.table_id, not as_json, only or None)
        left_out = {"tables": preview.tables_left_out, "partitions": preview.partitions_left_out}
        more, heading = {"left_out": left_out}, "as a build would change it"
        heading = (
            f"{heading} in {listed_keys(k.key for k in only)}"
            if any(k.key for k in only)
            else heading
        )
    else:
        after, given = served_at(config, new), None if old is None else served_at(config, old)
        has_it = given and name in given.config.tables and name not in after.config.tables
        table_id = name if has_it else table_named(after.config, name).id
        before = given or version_before(config, after, table_id)
        found = difference(before, after, table_id, not as_json)
        more = {"from": _number(before), "to": _number(after)}
        heading = f"from {_called(before)} to {_called(after)}"
        heading = "which no earlier version has with other rows" if before is after else heading
    if as_json:
        print(json.dumps(found.as_json() | more, indent=2))
        return
    _print(found, heading)
    if is_preview and left_out["tables"]:
        say(f"Left out, as they wait for all partitions: {listed(left_out['tables'])}.")
    if is_preview and left_out["partitions"]:
        say(f"Also stale, and left out: {listed_keys(left_out['partitions'])}. See --partition.")
    if is_preview:
        say("Nothing was published.")


def _as_built(config: Config, table_id: str) -> Served:
    """Open the lake, or for an unstored table the version whose corpus.toml gives its rows."""
    present = served_at(config, None)
    built = list(present.manifests(table_id).values())
    if any(manifest.unstored_parts for manifest in built):
        numbers = (
            n for n in present.lake.versions.numbers() if n >= max(m.first_version for m in built)
        )
        return served_at(config, next(numbers, None))
    return present


def _number(served: Served) -> int | None:
    return served.lake.at.number if served.lake.at else served.lake.versions.latest() or None


def _called(served: Served) -> str:
    return f"version {served.lake.at.number}" if served.lake.at else "now"


def _print(found: Difference, heading: str) -> None:
    say(f"{found.table}, {heading}:")
    say(f"{', '.join(f'{found.rows.counts[kind]:,} {kind}' for kind in KINDS)}.")
    for cause in found.causes:
        say(f"cause: {cause}")
    for kind in KINDS:
        if reasons := found.by_reason(kind):
            say(f"{kind}: {listed(f'{count:,} {reason}' for reason, count in reasons.items())}")
    for totals in found.totals:
        say(f"{totals.table}: {totals.in_words()}")
    for kind, examples in found.examples.items():
        say(f"\n{counted(len(examples), 'example')} of the {kind} rows:")
        for example in examples:
            lines = (f"{name}: {text}".replace("\n", "↵") for name, text in example.items() if text)
            say("- " + "\n  ".join(lines))
