"""Offer the definitions of a corpus.toml as a Dagster Component, for projects that use `dg`."""

import os
from pathlib import Path

import dagster as dg
from pydantic import Field

from corpus_assets.orchestration.project import corpus_definitions


class CorpusComponent(dg.Component, dg.Model, dg.Resolvable):
    """Adds the tables of a corpus.toml as assets, with their checks, jobs and schedules.

    A project can have one such component, since the names of its resources are fixed.
    """

    config: str = Field(
        default="corpus.toml",
        description="The corpus.toml, or its folder. A relative path starts at the project's root.",
    )

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        """Load the corpus.toml, and return its definitions."""
        return corpus_definitions(Path(context.project_root, os.path.expanduser(self.config)))
