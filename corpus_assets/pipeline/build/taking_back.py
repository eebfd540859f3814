"""Find a replaced partition that has the recipe that is due, and so need not be built again."""

from typing import NamedTuple

from corpus_assets.lake.kept import KEPT
from corpus_assets.lake.lake import Folders
from corpus_assets.lake.manifest import Manifest, Part, Recipe
from corpus_assets.lake.paths import LakePath
from corpus_assets.pipeline.build.tools import Tools
from corpus_assets.pipeline.checks.read_back import alteration
from corpus_assets.pipeline.plan.upgrades import effective_recipe
from corpus_assets.spec.partitions import Address
from corpus_assets.spec.tables import Table
from corpus_assets.util.s3 import S3Path


class Reusable(NamedTuple):
    """Hold a replaced manifest, and the folders in which its files lie."""

    manifest: Manifest
    folders: Folders[LakePath]


def find_reusable(tools: Tools, table: Table, address: Address, recipe: Recipe) -> Reusable | None:
    """Return the last replaced partition that has this recipe and intact files, if any."""
    lake = tools.lake
    for manifest in lake.replaced(address).values():
        # The first releases' manifests show their age by a missing key, which a commit would add.
        is_usable = "unstored_parts" in manifest.model_fields_set and not manifest.forgotten
        if is_usable and effective_recipe(tools.inputs, lake, table, manifest) == recipe:
            for folders in (lake.folders(address, KEPT), lake.folders(address)):
                if all(list(tools.workers.map(_is_intact, folders.files(manifest), per_job=4))):
                    return Reusable(manifest, folders)
    return None


def _is_intact(file: tuple[LakePath, Part]) -> bool:
    """Reread a local file. S3 guards its objects itself, and reading them would take long."""
    return file[0].exists() if isinstance(file[0], S3Path) else alteration(file) is None
