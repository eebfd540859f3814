"""Offer the build methods of all tables the operations that they can ask for."""

from corpus_assets.pipeline.build.branch import build_branch
from corpus_assets.pipeline.build.duplicate_groups import build_grouped
from corpus_assets.pipeline.build.from_all import build_from_all
from corpus_assets.pipeline.build.from_files import build_from_files
from corpus_assets.pipeline.build.from_function import build_from_function
from corpus_assets.pipeline.build.from_query import build_from_query
from corpus_assets.pipeline.build.from_table import build_from_table
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.token_packing import build_packed
from corpus_assets.util.imports import deferred


class JobEngine(Job):
    """A job engine is a job whose methods are the build operations, which each take a job first."""

    parse_files = build_from_files
    map_batches = build_from_table
    pack_tokens = build_packed
    aggregate = build_from_all
    group_duplicates = build_grouped
    run_query = build_from_query
    call_function = build_from_function
    copy_rows = build_branch
    search_positions = deferred("pipeline.build.searches:build_searched")  # imports python-chess
