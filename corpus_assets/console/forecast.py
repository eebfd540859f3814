"""Say what a build is about to do: all of it for `--dry-run`, and otherwise only a lack of room."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from rich.filesize import decimal

from corpus_assets.console.status import print_table, size_cell
from corpus_assets.console.terminal import counted, say, warn
from corpus_assets.pipeline.plan.estimates import Estimate
from corpus_assets.pipeline.plan.tasks import Task
from corpus_assets.util.messages import listed, listed_keys

_MOST_URLS_SHOWN = 20


def show_forecast(tasks: Sequence[Task], estimate: Estimate) -> None:
    """Print what these tasks would fetch, build and check, and how much disk they need."""
    for url, size in list(estimate.downloads.items())[:_MOST_URLS_SHOWN]:
        say(f"fetch {url} ({decimal(size) if size else 'size unknown'})")
    if (hidden := len(estimate.downloads) - _MOST_URLS_SHOWN) > 0:
        say(f"and {hidden:,} more. With --partition, it lists the files of one month or shard.")
    if estimate.downloads:
        files, size = counted(len(estimate.downloads), "file"), sum(estimate.downloads.values())
        say(f"Would fetch {files}, about {decimal(size)}.")
    keys, sizes = dict[str, list[str]](), Counter[str]()
    for address, size in estimate.written.items():
        keys.setdefault(address.table_id, []).append(address.partition.key)
        sizes[address.table_id] += size
    tables = {table.id: table for task in tasks for table in task.built}
    rows: list[list[int | str]] = [
        [name, len(due), size_cell(tables[name], sizes[name])] for name, due in keys.items()
    ]
    print_table(["table", "partitions", "estimated size"], rows)
    checked = dict.fromkeys(
        f"{task.source.name}.{name}" for task in tasks for name in sorted(task.only_checked)
    )
    if checked:
        say(f"Would only run the checks of {listed(checked)}.")
    for source in dict.fromkeys(task.source.name for task in tasks if task.built):
        due = dict.fromkeys(
            r.partition.id.key for r in tasks if r.source.name == source and r.built
        )
        named = listed_keys(filter(None, due)) or "its unpartitioned tables"
        say(f"Would build of {source}: {named}.")
    say(f"It needs about {decimal(estimate.room.total())} of disk{_shares(estimate.uses)}.")
    say("Nothing was fetched or built.")


def _shares(uses: Mapping[str, int]) -> str:
    if len(uses) < 2:
        return "".join(f", for {use}" for use in uses)
    return ": " + ", ".join(f"{decimal(size)} for {use}" for use, size in uses.items())


def warn_of_shortages(estimate: Estimate, what_can_go: Callable[[], str]) -> None:
    """Warn of each disk that is too small for the build."""
    for folder, needed, free in estimate.shortages():
        warn(
            f"this build needs about {decimal(needed)} on the disk of {folder}, which has "
            f"{decimal(free)} free, and so will not fit. Make room, build fewer partitions"
            f"{', or set keep_raw = false' if estimate.downloads else ''}. {what_can_go()}".rstrip()
        )
