"""Parse arguments and set the exit status. Commands import their modules late, to speed --help."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from corpus_assets.cli.process import tune_process
from corpus_assets.errors import ConfigError, CorpusError, explain_os_error

if TYPE_CHECKING:
    from corpus_assets.config import Config

DATA_FAILED, WRONG_CALL = 1, 2

app = typer.Typer(
    help="Turn raw chess and text dumps into checked Parquet tables. Start with `corpus demo`.",
    epilog="Exit status: 0 done, 1 the data failed, 2 the call or the config is wrong.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="The corpus.toml to use. Otherwise CORPUS_CONFIG, then the current folder's.",
    ),
]
PartitionOption = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY", help="Only this partition, month or shard. May be repeated."),
]
AtOption = Annotated[
    str | None,
    typer.Option(metavar="VERSION", help="Read this pin or version, and not the present lake."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
TableArgument = Annotated[str, typer.Argument(metavar="SOURCE.TABLE")]
WhereOption = Annotated[
    str | None, typer.Option(metavar="SQL", help='Only rows that meet this: "white_elo > 2000".')
]


class OutputFormat(StrEnum):
    """These are the formats in which `corpus sql` prints."""

    TABLE = "table"
    CSV = "csv"
    EXCEL = "excel"
    JSON = "json"


def _load(context: typer.Context, given: Path | None, at: str | None = None) -> "Config":
    from corpus_assets.config import load_config
    from corpus_assets.lake.recording import config_at

    return config_at(load_config(given or context.obj), at)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("corpus-assets"))
        raise typer.Exit


@app.callback()
def _before_command(
    context: typer.Context,
    config: ConfigOption = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    context.obj = config


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("corpus-demo"),
) -> None:
    """Write a small made-up sample project into a folder and build it."""
    from corpus_assets.cli.demo import run_demo

    raise typer.Exit(0 if run_demo(folder) else DATA_FAILED)


@app.command()
def add(
    context: typer.Context,
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...|URL...|PRESET",
            help="Files, folders, quoted globs or URLs; or lichess, lichess-evals, "
            "lichess-puzzles, mc4-nl, fineweb, fineweb-edu or commoncrawl.",
        ),
    ],
    name: Annotated[str | None, typer.Option(help="The source's name in SQL and Dagster.")] = None,
    months: Annotated[
        str | None, typer.Option(help="For lichess and lichess-evals: 2023-01..2023-12.")
    ] = None,
    size: Annotated[
        str | None,
        typer.Option(
            help="For mc4-nl: micro, tiny, small, medium, large or full; SIZE_en_nl adds English. "
            "For fineweb and fineweb-edu: 10BT, 100BT, 350BT, or a crawl's name."
        ),
    ] = None,
    crawl: Annotated[str | None, typer.Option(help="For commoncrawl: CC-MAIN-2024-22.")] = None,
    files: Annotated[
        int | None, typer.Option(min=1, help="For commoncrawl: how many files. Default: 10.")
    ] = None,
    wet: Annotated[
        bool, typer.Option("--wet", help="For commoncrawl: its extracted text, not its HTML.")
    ] = False,
    tokenizer: Annotated[
        str | None,
        typer.Option(help="For text: a Hugging Face name or a tokenizer.json. It adds `tokens`."),
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(help="A mirror or a local folder with the preset's files.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Add files, URLs or a preset to corpus.toml as a source, creating corpus.toml if need be."""
    from corpus_assets.cli.add import add_source

    options = {"months": months, "size": size, "base-url": base_url, "crawl": crawl}
    options |= {"files": str(files) if files else None, "wet": "yes" if wet else None}
    add_source(config or context.obj, paths, name, options, tokenizer)


@app.command()
def build(
    context: typer.Context,
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE|SOURCE.TABLE]...", help="What to build. Default: all."),
    ] = None,
    partition: PartitionOption = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Threads. Default: one per core.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Rebuild even what is fresh.")] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Take out orphans, and the rows of deleted files.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what it would fetch, build and need.")
    ] = False,
    config: ConfigOption = None,
) -> None:
    """Build what is missing or stale, upstream included."""
    from corpus_assets.cli.interrupts import run_build
    from corpus_assets.console.build import BuildRequest

    request = BuildRequest(targets or [], partition or [], jobs, force, prune, dry_run)
    raise typer.Exit(0 if run_build(_load(context, config), request) else DATA_FAILED)


@app.command()
def status(
    context: typer.Context,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with the keys.")] = False,
    config: ConfigOption = None,
) -> None:
    """Show which partitions are fresh, stale, missing, failed or waiting."""
    from corpus_assets.console.status import show_status

    show_status(_load(context, config), as_json)


@app.command()
def verify(
    context: typer.Context,
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE|SOURCE.TABLE]...", help="What to read. Default: all."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Reread the lake against its manifests, and mark what is damaged for repair."""
    from corpus_assets.cli.verify import run_verify

    raise typer.Exit(0 if run_verify(_load(context, config), targets or []) else DATA_FAILED)


@app.command()
def sql(
    context: typer.Context,
    query: Annotated[str, typer.Argument(help="Such as: select count(*) from sample.games")],
    output: Annotated[
        OutputFormat,
        typer.Option(
            "--format", help="How to print rows. `excel` is CSV in which text stays text."
        ),
    ] = OutputFormat.TABLE,
    at: AtOption = None,
    config: ConfigOption = None,
) -> None:
    """Run a DuckDB query over the lake."""
    from corpus_assets.cli.sql import run_query

    run_query(_load(context, config, at), query, output.value)


@app.command()
def show(
    context: typer.Context,
    table: TableArgument,
    rows: Annotated[int, typer.Option("--rows", "-n", min=1, max=10_000, help="How many.")] = 3,
    where: WhereOption = None,
    at: AtOption = None,
    config: ConfigOption = None,
) -> None:
    """Print a few rows for reading, with boards drawn and ids spelt out."""
    from corpus_assets.cli.show import show_rows

    show_rows(_load(context, config, at), table, rows, where)


@app.command()
def report(
    context: typer.Context,
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="[SOURCE]...", help="Default: all.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: SOURCE-report.html."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option("--from", metavar="VERSION", help="Also show the changes since this version."),
    ] = None,
    at: AtOption = None,
    config: ConfigOption = None,
) -> None:
    """Write a source's counts and charts as one self-contained HTML page."""
    from corpus_assets.cli.report import write_reports

    write_reports(_load(context, config, at), sources or [], output, since)


@app.command()
def export(
    context: typer.Context,
    table: TableArgument,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    output: Annotated[
        str,
        typer.Option(
            "--format", metavar="F", help="huggingface, jsonl, npy, megatron, pgn, fen or lightrnn."
        ),
    ],
    where: WhereOption = None,
    split: Annotated[str | None, typer.Option(help="Only this split. Default: all.")] = None,
    partition: PartitionOption = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this column. May be repeated.")
    ] = None,
    board: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Encode `state`: mover, planes, mover_planes or fen."),
    ] = None,
    move: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Encode moves: alphazero, leela, searchless or uci; for games, san or pgn too.",
        ),
    ] = None,
    legal_mask: Annotated[
        bool, typer.Option("--legal-mask", help="Add each position's legal moves, as a mask.")
    ] = False,
    partial: Annotated[
        bool, typer.Option("--partial", help="Go ahead though some partitions are not built.")
    ] = False,
    allow_stale: Annotated[
        bool, typer.Option("--allow-stale", help="Go ahead though corpus.toml has changed since.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the folder, and all that is in it.")
    ] = False,
    at: AtOption = None,
    config: ConfigOption = None,
) -> None:
    """Write a table as another tool reads it."""
    from corpus_assets.cli.export import run_export
    from corpus_assets.training.read.encoding import encoding_for
    from corpus_assets.training.read.scan import ScanOptions

    encoding = encoding_for({"board": board, "move": move, "legal_mask": legal_mask})
    choice = ScanOptions(
        table, split, where, partition or None, column or None, partial, allow_stale, encoding
    )
    run_export(_load(context, config, at), choice, output, folder, overwrite)


@app.command()
def versions(
    context: typer.Context, as_json: JsonOption = False, config: ConfigOption = None
) -> None:
    """List the lake's versions, with their pins, what changed, and what only each holds."""
    from corpus_assets.console.versions import show_versions

    show_versions(_load(context, config), as_json)


@app.command()
def pin(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="Such as: run1")],
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="Only these have to be fresh. Default: all."),
    ] = None,
    at: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Pin this version, and not the present.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Let the pin go.")] = False,
    config: ConfigOption = None,
) -> None:
    """Keep the present version for good, under a name."""
    from corpus_assets.pipeline.build import versioning

    if remove and (sources or at):
        raise ConfigError("--remove takes only the pin's name.")
    if remove:
        print(f"{name} no longer pins version {versioning.unpin(_load(context, config), name)}.")
    else:
        number = versioning.pin(_load(context, config), name, sources or [], at)
        print(f'{name} pins version {number}. Read it with --at {name}, or Corpus(at="{name}").')


@app.command()
def diff(
    context: typer.Context,
    table: TableArgument,
    old: Annotated[
        str | None,
        typer.Option("--from", metavar="VERSION", help="Default: the table's version before."),
    ] = None,
    new: Annotated[
        str | None, typer.Option("--to", metavar="VERSION", help="Default: the present lake.")
    ] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Compare with what a build would give now.")
    ] = False,
    partition: PartitionOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show which rows of a table were added, removed and changed, and why."""
    from corpus_assets.cli.diff import run_diff

    run_diff(_load(context, config), table, old, new, preview, partition or [], as_json)


@app.command()
def trace(
    context: typer.Context,
    record_id: Annotated[
        str | None, typer.Option("--id", metavar="N", help="A doc_id or a game_id.")
    ] = None,
    url: Annotated[str | None, typer.Option(metavar="URL", help="A document's URL.")] = None,
    at: AtOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show each table that holds a record, or why it was dropped."""
    from corpus_assets.cli.trace import run_trace

    is_found = run_trace(_load(context, config, at), record_id, url, as_json)
    raise typer.Exit(0 if is_found else DATA_FAILED)


@app.command()
def forget(
    context: typer.Context,
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="Where to look for the records. Default: all."),
    ] = None,
    domain: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A site, with its subdomains.")
    ] = None,
    url: Annotated[list[str] | None, typer.Option(metavar="URL", help="One page.")] = None,
    player: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="All games of a player.")
    ] = None,
    record_id: Annotated[
        list[str] | None, typer.Option("--id", metavar="N", help="A doc_id or a game_id.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what matches.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Search the lake for all that was to be forgotten.")
    ] = False,
    config: ConfigOption = None,
) -> None:
    """Remove records from every table and version for good. Each option may be repeated."""
    from corpus_assets.cli.forget import run_forget, run_verify

    given = {"domain": domain, "url": url, "player": player, "id": record_id}
    asked, loaded = {k: values for k, values in given.items() if values}, _load(context, config)
    if verify and (asked or sources or dry_run):
        raise ConfigError("--verify searches for all earlier requests, and takes no other option.")
    is_done = (
        run_verify(loaded) if verify else run_forget(loaded, asked, sources or [], dry_run, yes)
    )
    raise typer.Exit(0 if is_done else DATA_FAILED)


@app.command()
def gc(context: typer.Context, config: ConfigOption = None) -> None:
    """Delete the versions that have expired, and the files that only they hold."""
    from corpus_assets.console.versions import run_gc

    run_gc(_load(context, config))


@app.command()
def ui(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to serve on.")] = 3000,
    config: ConfigOption = None,
) -> None:
    """Start the Dagster UI and daemon on 127.0.0.1."""
    from corpus_assets.cli.ui import serve

    serve(_load(context, config), port)


def main() -> None:
    """Run the `corpus` command, and turn the user's errors into a message and an exit status."""
    tune_process()
    try:
        app(prog_name="corpus")
    except (CorpusError, OSError) as error:
        from corpus_assets.console.terminal import warn

        message = explain_os_error(error, "corpus") if isinstance(error, OSError) else str(error)
        warn(message, label="error")
        sys.exit(WRONG_CALL if isinstance(error, ConfigError) else DATA_FAILED)
