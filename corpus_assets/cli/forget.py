"""Run `corpus forget`: show what matches, ask, remove it, build again, and print a receipt."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime

from corpus_assets.config import Config, is_url
from corpus_assets.config.forgotten import FORGOTTEN, ID, Request, read_requests
from corpus_assets.console.status import print_table
from corpus_assets.console.terminal import counted, say, warn
from corpus_assets.domains import domains
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.exports.log import exports_of
from corpus_assets.inputs import side_files
from corpus_assets.inputs.files import Inputs
from corpus_assets.lake.catalog import Catalog, Pace
from corpus_assets.lake.commits import settle
from corpus_assets.lake.forgetting import pending_requests, read_forgetting, refuse_pending
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.recording import config_at, with_versions
from corpus_assets.lake.served import Served
from corpus_assets.orchestration.home import home_path, needs_erasing, note_erased
from corpus_assets.pipeline.build.compute import Compute
from corpus_assets.pipeline.build.outcomes import Observer
from corpus_assets.pipeline.build.scheduler import build_due
from corpus_assets.pipeline.build.versioning import end_build
from corpus_assets.pipeline.forget.committing import PRESENT, Receipt, carry_out
from corpus_assets.pipeline.forget.finding import Found, find, read_part
from corpus_assets.pipeline.forget.verifying import leftovers
from corpus_assets.pipeline.plan.scope import Scope
from corpus_assets.pipeline.plan.staleness import Freshness
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW, REJECTS
from corpus_assets.util.messages import listed, shortened
from corpus_assets.util.workers import Workers, available_cores

_MOST_EXAMPLES = 5


def run_forget(
    config: Config,
    asked: Mapping[str, list[str]],
    sources: Sequence[str],
    is_dry_run: bool,
    is_confirmed: bool,
) -> bool:
    """Forget the records that match, and return whether all tables are as they should be."""
    if not asked:
        raise ConfigError("Say what to forget, with --domain, --url, --player or --id.")
    lake, names = with_versions(config), [config.source(name).name for name in sources]
    now = datetime.now(UTC).isoformat(timespec="seconds")
    request = Request(time=now, asked=dict(asked), sources=names)
    with Workers(available_cores()) as workers:
        found = find(lake, [request], workers)
    _report_lacking(lake, found, request)
    _show(lake, found)
    _warn_of_emptying(config, lake, found)
    if is_dry_run:
        say("Nothing was removed.")
        return True
    known = [own for own in read_requests(config) if (own.asked, own.sources) == (asked, names)]
    is_pending = any(own in known for own in pending_requests(config, lake))
    is_new = not known or (bool(found.hits) and not is_pending)
    if is_new and not is_confirmed and not _confirm(found):
        say("Nothing was removed.")
        return False
    was_fresh = _fresh_or_forgotten(config, lake)
    receipt = carry_out(
        config, request.model_copy(update={"ids": sorted(found.ids)}) if is_new else None
    )
    failures = _build_again(config, lake, was_fresh)
    if needs_erasing(config):
        _erase_history(config)
    _print_receipt(config, receipt)
    for failure in failures:
        warn(f"{failure} It holds no forgotten record, and is stale until it is built.", "failed")
    served = Served(config, lake)
    unbuilt = [t for t in config.tables if any(m.forgotten for m in served.manifests(t).values())]
    if unbuilt:
        warn(
            f"{listed(unbuilt)} could not be brought up to date. Loaders refuse such a table until "
            "you run `corpus build`."
        )
    return not failures


def run_verify(config: Config) -> bool:
    """Search the lake for every request's records, and return whether nothing is left."""
    files, problems = leftovers(config)
    try:
        refuse_pending(config, Lake.of(config))
    except DataError as error:
        problems.append(str(error))
    if (home_path(config) / "history").exists() and needs_erasing(config):
        problems.append(f"The history in {home_path(config)} may quote them. Run `corpus build`.")
    for problem in problems:
        say(problem)
    requests = counted(len(read_requests(config)), "request")
    verdict = "Something is left." if problems else "Nothing is left."
    say(f"Searched {counted(files, 'file')} for {requests}. {verdict}")
    return not problems


def _report_lacking(lake: Lake, found: Found, request: Request) -> None:
    """Name the sources whose rows lack what is asked for, and refuse if no other is searched."""
    firsts = [o.manifest for o in found.stored if RAW in o.manifest.recipe.upstream]
    firsts = [m for m in firsts if m.counts.rows and m.source in (request.sources or [m.source])]
    for option in request.asked.keys() - {ID}:
        matcher, having = domains().matchers[option], set[str]()
        for manifest in firsts:
            columns = [name for name in matcher.columns if name in manifest.columns]
            parts = manifest.parts if columns and manifest.source not in having else ()
            batches = (b for part in parts for b in read_part(lake, manifest, part, columns))
            if any(column.null_count < len(column) for batch in batches for column in batch):
                having.add(manifest.source)
        lacking = {m.source for m in firsts} - having
        can_have = any(m.source in lacking and {*matcher.columns} & {*m.columns} for m in firsts)
        message = (
            f"the rows of {listed(sorted(lacking))} have no {matcher.noun}, so --{option} finds "
            f"none there.{matcher.cure * can_have}"
        )
        if lacking and not (having or found.hits):
            raise ConfigError(message)
        if lacking:
            warn(message)


def _show(lake: Lake, found: Found) -> None:
    pins, counts = lake.versions.pins(), dict[str, Counter[str]]()
    examples = dict[str, None]()
    for name, manifest, versions, is_published in (o for o in found.stored if o.name in found.hits):
        hits, in_pins = found.hits[name], [pin for pin, n in pins.items() if n in versions]
        examples |= dict.fromkeys(hits.examples if RAW in manifest.recipe.upstream else ())
        for table, count in [(manifest.table, hits.count), (REJECTS, hits.reject_count)]:
            for holder in [PRESENT if is_published else "*", *in_pins] if count else ():
                counts.setdefault(f"{manifest.source}.{table}", Counter())[holder] += count
    if not counts:
        say("No record in the lake matches.")
        return
    say(f"Records that match, with their copies: {len(found.ids):,}. Their rows:")
    header = ["table", "now", "replaced", *(f"pin {pin}" for pin in pins)]
    print_table(
        header, [[t, *(own[h] for h in (PRESENT, "*", *pins))] for t, own in counts.items()]
    )
    for example in list(examples)[:_MOST_EXAMPLES]:
        say(f"  {shortened(example, 200)}")


def _warn_of_emptying(config: Config, lake: Lake, found: Found) -> None:
    """Name the pins' tables that cannot be made again, while the user can still prevent that."""
    for pin, number in lake.versions.pins().items():
        if (version := lake.versions.get(number)) is None:
            continue
        past, recorded = config_at(config, number), version.side_files
        inputs = replace(Inputs.of(past), remembered={})
        matched = (o for o in found.stored if o.name in found.hits and number in o.versions)
        holding = {own.manifest.address.table_id for own in matched}
        changed = [
            table.id
            for table in past.tables.values()
            if table.origin.is_custom
            and any(other.id in holding for other in past.with_upstream([table]))
            and any(side_files.checksum(inputs, f) != recorded.get(f.key) for f in table.side_files)
        ]
        if changed:
            warn(
                f"in pin {pin}, {listed(changed)} may be emptied, since a function or a file that "
                "made it has changed. To prevent that, put the earlier one back first."
            )


def _confirm(found: Found) -> bool:
    if not sys.stdin.isatty():
        raise ConfigError("Forgetting cannot be undone. Without a terminal, it needs --yes.")
    question = "Remove them from every table and version, and erase Dagster's history of the runs?"
    question = question if found.hits else "Keep such records out of all later builds?"
    with suppress(EOFError):
        return input(f"{question} This cannot be undone. [y/N] ").strip().lower() in ("y", "yes")
    return False


def _fresh_or_forgotten(config: Config, lake: Lake) -> set[Address]:
    """List what may be built again. Anything that was stale before is left to `corpus build`."""
    status, found = Scope(config, Inputs.of(config), lake).status(), set[Address]()
    is_resumed = bool(read_forgetting(lake).begun) or any(m.forgotten for m in lake.manifests())
    for address, own in status.partitions.items():
        table = config.assets[address.table_id]
        is_built = own.state == Freshness.FRESH or (is_resumed and own.manifest)
        if is_built and table.name != RAW and not table.reads_files:
            found.add(address)
    return found


def _build_again(config: Config, lake: Lake, addresses: set[Address]) -> list[str]:
    scope = Scope(config, inputs := Inputs.of(config), lake, only=addresses)
    catalog = Catalog(config, lake, Pace())
    with closing(
        build_due(Compute(inputs, catalog, Observer()), scope, scope.status())
    ) as outcomes:
        failures = [f"{own.address}: {own.failure}" for own in outcomes if own.failure]
    settle(catalog)
    end_build(config, inputs, lake)
    return failures


def _erase_history(config: Config) -> None:
    if (home_path(config) / "history").exists():
        from corpus_assets.orchestration.instance import open_instance  # Dagster is slow to import

        with open_instance(config):  # Opening it erases what has to go.
            say(f"Erased the history of the project's runs in {home_path(config)}.")
    else:
        note_erased(config)


def _print_receipt(config: Config, receipt: Receipt) -> None:
    holders = sorted(receipt.removed)
    tables = dict.fromkeys(t for own in receipt.removed.values() for t, n in own.items() if n > 0)
    ordered = [t for t in dict.fromkeys([*config.tables, *tables]) if t in tables]
    if ordered:
        header = ["rows removed", *(f"pin {own}" if own else "now" for own in holders)]
        print_table(header, [[t, *(receipt.removed[own][t] for own in holders)] for t in ordered])
    if remade := [t for t in config.tables if t in receipt.tables and t not in tables]:
        say(f"Made again without them: {', '.join(remade)}.")
    for pin, emptied in receipt.emptied.items():
        if pin != PRESENT:
            warn(
                f"in pin {pin}, partitions of {listed(sorted(emptied))} were emptied. Their rows "
                "name no records, and they could not be made again as they were."
            )
    cache, names = Inputs.of(config).cache, sorted(receipt.inputs)
    downloads = [str(path) for path in map(cache.path_of, filter(is_url, names)) if path.exists()]
    others = {"input": names, "download": downloads, "export": exports_of(config, receipt.tables)}
    if receipt.tables:
        say("These may still hold the records, as may reports, and copies on other machines:")
    for kind, places in others.items():
        for place in places:
            say(f"  {kind}: {place}")
    say(f"{FORGOTTEN} keeps the records out of later builds. Keep it with corpus.toml.")
