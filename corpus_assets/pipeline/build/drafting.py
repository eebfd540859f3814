"""Build partitions without checking or publishing them, for a preview or for an old version."""

from corpus_assets.inputs.files import Inputs
from corpus_assets.inputs.listing import WHOLE, Partition
from corpus_assets.inputs.programs import refuse_absent
from corpus_assets.lake.commits import with_final_names
from corpus_assets.lake.drafts import DraftLake
from corpus_assets.lake.lake import Lake
from corpus_assets.lake.manifest import Manifest
from corpus_assets.lake.schemas import completed
from corpus_assets.lake.staging import staging
from corpus_assets.pipeline.build.job import Job
from corpus_assets.pipeline.build.journal import Journal
from corpus_assets.pipeline.build.methods import build_partition
from corpus_assets.pipeline.build.upstream import upstream_manifests
from corpus_assets.pipeline.plan.graph import Graph
from corpus_assets.pipeline.plan.preparation import prepared
from corpus_assets.pipeline.plan.raw import file_names, known_files, raw_manifest
from corpus_assets.pipeline.plan.recipes import recipe_for
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import RAW
from corpus_assets.util.workers import Workers


def draft_partition(
    inputs: Inputs, lake: DraftLake, graph: Graph, address: Address, workers: Workers
) -> Manifest:
    """Build one partition on the drafts so far, and add it to them."""
    table = graph.config.assets[address.table_id]
    partition = graph.listing(table).partitions.get(address.partition.key, WHOLE)
    if table.name == RAW:
        lake.drafts[address] = _raw(inputs, lake, graph, address, partition)
        return lake.drafts[address]
    source, made = graph.config.source(table.source), prepared(inputs, table)
    upstream = upstream_manifests(inputs, lake, graph, table, partition)
    recipe = recipe_for(inputs, source, table, partition, upstream)
    refuse_absent(table.method.program, recipe.settings)
    complete = completed(graph.config, lake, table, partition.id)
    with staging(lake, address) as staged:
        what = source, complete or table, partition, recipe, upstream, made
        job = Job(inputs, lake, *what, staged, Journal(staged, None), workers, lambda _: None)
        draft = build_partition(job) if complete else job.manifest()
        lake.add(draft, staged, with_final_names(draft))
    return lake.drafts[address]


def _raw(
    inputs: Inputs, lake: Lake, graph: Graph, address: Address, partition: Partition
) -> Manifest:
    listing = graph.listings[address.source]
    known = known_files(inputs, lake, listing, partition, force=False)
    names = file_names(inputs, listing, partition, lake.manifest(address))
    files = [known.get(name) or inputs.fingerprint(name, lambda _: None) for name in names]
    copies = [inputs.fingerprint(copy.name, lambda _: None) for copy in partition.copies]
    return raw_manifest(address.source, partition, files, copies)
