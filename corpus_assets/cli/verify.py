"""Run `corpus verify`, which rereads the lake and reports what is damaged."""

from collections.abc import Sequence
from functools import partial

from rich.filesize import decimal

from corpus_assets.config import Config
from corpus_assets.console.progress import BuildProgress
from corpus_assets.console.terminal import counted, say, warn
from corpus_assets.lake.lake import Lake
from corpus_assets.pipeline.build.outcomes import Outcome
from corpus_assets.pipeline.checks.verify import stray_files, survey, verify
from corpus_assets.pipeline.plan.tasks import select_assets
from corpus_assets.spec.tables import RAW
from corpus_assets.util.messages import listed
from corpus_assets.util.workers import Workers, available_cores


def run_verify(config: Config, targets: Sequence[str]) -> bool:
    """Reread the lake, and return whether it is sound. Without targets, orphans are read too."""
    lake, selected = Lake.of(config), select_assets(config, targets)
    tables = sorted({(t.source, t.name) for t in selected}) if targets else [("", "")]
    findings = [finding for table in tables for finding in survey(lake, *table)]
    manifests = [m for m, _ in findings if m and m.table != RAW]
    strays = [name for table in tables for name in stray_files(lake, *table, findings)]
    findings = [finding for finding in findings if finding.manifest is None]
    sizes = [manifest.bytes for manifest in manifests]
    with Workers(available_cores()) as workers, BuildProgress(len(sizes), sum(sizes)) as progress:
        for manifest in manifests:
            progress.start(manifest.address, manifest.bytes)
            advance = partial(progress.advance, manifest.address)
            findings.append(verify(lake, manifest, workers, advance))
            progress.finish(Outcome(manifest.address, manifest))
            progress.end_task(manifest.bytes)

    damaged = [finding for finding in findings if finding.problems]
    for found, problems in damaged:
        for problem in problems:
            say(f"{found.address}: {problem}" if found else problem)
    if strays:
        warn(f"no manifest lists {listed(strays)}. Views ignore such files, but a glob reads them.")
    files = sum(len(manifest.parts) + len(manifest.reject_parts) for manifest in manifests)
    read = f"{counted(files, 'file')}, {decimal(sum(sizes))}"
    if damaged:
        say(f"{len(damaged):,} of {counted(len(findings), 'partition')} damaged ({read}).")
        say("Run `corpus build` to repair them from their inputs.")
    else:
        say(f"{counted(len(findings), 'partition')} intact ({read}).")
    return not damaged
