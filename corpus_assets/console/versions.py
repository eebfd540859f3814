"""Run `corpus versions` and `corpus gc`, and say what old versions hold and would free."""

import json
from typing import Any

from rich.filesize import decimal

from corpus_assets.config import Config
from corpus_assets.console.terminal import counted, say
from corpus_assets.lake.expiry import find_expired, kept_bytes, own_bytes
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.recording import with_versions
from corpus_assets.pipeline.build.versioning import collect_garbage
from corpus_assets.spec.tables import RAW
from corpus_assets.util.messages import listed


def versions_of(config: Config) -> list[dict[str, Any]]:
    """Describe each version, oldest first, as `corpus versions --json` prints them."""
    lake = with_versions(config)
    pins, sizes = lake.versions.pins(), own_bytes(lake)
    return [
        {
            "number": version.number,
            "time": version.made_at.isoformat(timespec="seconds"),
            "pins": [name for name, number in pins.items() if number == version.number],
            "changed": [name for name in version.changed if name.partition(".")[2] != RAW],
            "own_bytes": sizes[version.number],
        }
        for version in filter(None, map(lake.versions.get, lake.versions.numbers()))
    ]


def show_versions(config: Config, as_json: bool) -> None:
    """Print each version with its time, its pins, what changed and what only it holds."""
    versions = versions_of(config)
    if as_json:
        print(json.dumps(versions, indent=2))
        return
    lines = [["version", "made (UTC)", "pins", "only it holds", "changed"]] + [
        [
            str(own["number"]),
            own["time"][:19].replace("T", " "),
            ", ".join(own["pins"]) or "-",
            decimal(own["own_bytes"]),
            listed(own["changed"]) or "no table",
        ]
        for own in versions
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines if versions else [["There is no version yet. Run `corpus build`."]]:
        say("  ".join(map(str.ljust, line, widths)).rstrip())


def run_gc(config: Config) -> None:
    """Delete what has expired, and say what that freed and what is left."""
    versions, freed = collect_garbage(config)
    if versions or freed:
        say(f"Deleted {counted(len(versions), 'expired version')}, which freed {decimal(freed)}.")
    else:
        say("Nothing has expired.")
    report_kept(config, Lake.of(config))


def kept_sizes(config: Config, lake: Lake) -> dict[str, int]:
    """Give the bytes that old versions hold, and how many of them have expired or are pinned."""
    total = kept_bytes(lake)
    after_gc, pinned = (
        kept_bytes(lake, without=find_expired(lake, days).manifests) if total else 0
        for days in (config.settings.keep_days, 0)
    )
    return {"bytes": total, "expired_bytes": total - after_gc, "pinned_bytes": pinned}


def report_kept(config: Config, lake: Lake) -> None:
    """Print how much disk old versions hold, if they hold any."""
    if note := kept_note(config, lake):
        say(note)


def kept_note(config: Config, lake: Lake) -> str:
    """Say how much old versions hold and how to free it, or nothing if they hold nothing."""
    total, expired, pinned = kept_sizes(config, lake).values()
    young = total - expired - pinned
    sentences = [
        (total, "Old versions hold {}."),
        (expired, "`corpus gc` would free {}."),
        (young, f"With keep_days = 0, `corpus gc` would free {{}}{' more' * bool(expired)}."),
        (pinned, "Pins and the newest version need {} of it."),
    ]
    return " ".join(sentence.format(decimal(size)) for size, sentence in sentences if size)
