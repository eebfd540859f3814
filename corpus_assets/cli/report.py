"""Run `corpus report`, which writes a page for each source."""

from collections.abc import Sequence
from pathlib import Path

from corpus_assets.config import Config
from corpus_assets.console.terminal import say
from corpus_assets.errors import ConfigError, DataError
from corpus_assets.inputs.files import Inputs
from corpus_assets.inspection.differences.tables import served_at
from corpus_assets.inspection.report import report
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.served import Served
from corpus_assets.pipeline.plan.status import status_in_version, status_of
from corpus_assets.util.messages import listed


def write_reports(
    config: Config, names: Sequence[str], output: Path | None, since: str | None
) -> None:
    """Write a report for each named source, or for all. Only a report is ever overwritten."""
    sources = [config.source(name).name for name in names or config.sources]
    if output and len(sources) > 1:
        raise ConfigError(f"--output is for one source. Name one of {listed(config.sources)}.")
    inputs, lake = Inputs.of(config), Lake.of(config)
    if lake.at:
        statuses = [status_in_version(Served(config, lake), name) for name in sources]
    else:
        statuses = status_of(config, inputs, lake, sources).sources
    if not any(status.manifests for status in statuses):
        raise DataError("There is nothing to report on yet. Run `corpus build`.")
    for status in statuses:
        path = output or Path(f"{status.source.name}-report.html")
        if path.exists() and not _is_report(path):
            raise ConfigError(f"{path} is no report, and is not overwritten. Name another with -o.")
        page = report(inputs, lake, status, served_at(config, since) if since else None)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
        say(f"Wrote {path}")


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(1024)
    return not head or b": corpus report</title>" in head
