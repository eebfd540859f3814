"""Run `corpus export`, show its progress, and say what it wrote."""

from pathlib import Path

from rich import progress as bars
from rich.filesize import decimal

from corpus_assets.cli.interrupts import interruptible
from corpus_assets.config import Config
from corpus_assets.console.terminal import counted, say, stderr, warn
from corpus_assets.exports.folders import check_target, clear_killed_exports
from corpus_assets.exports.formats import export
from corpus_assets.orchestration.home import home_path
from corpus_assets.training.read.scan import ScanOptions


def run_export(
    config: Config, choice: ScanOptions, format_name: str, folder: Path, overwrite: bool
) -> None:
    """Export a table or a mix to a folder."""
    clear_killed_exports(folder)
    check_target(config, folder, overwrite, spared=home_path(config))
    progress = bars.Progress(console=stderr, transient=True, disable=not stderr.is_terminal)
    task = progress.add_task("Exporting", total=None)

    def tell(rows: int, total: int) -> None:
        progress.update(task, advance=rows, total=total)

    with interruptible("Nothing was exported."), progress:
        done = export(config, choice, format_name, folder, overwrite, tell)
    for note in done.notes:
        warn(note)
    sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
    splits = ", ".join(
        f"{counted(len(scan) - done.left_out[name], 'row')} of {name}"
        for name, scan in done.splits.items()
    )
    say(f"Wrote {splits} to {folder}: {counted(len(sizes), 'file')}, {decimal(sum(sizes))}.")
