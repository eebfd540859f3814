"""A source's partitions as Dagster knows them.

They are static, because `dagster asset materialize` cannot use dynamic ones without a prepared
instance. A file that arrives later shows once the code location is reloaded.
"""

import dagster as dg

from corpus_assets.storage.listing import Listing


def partitions_definition(listing: Listing) -> dg.PartitionsDefinition[str]:
    ids = [partition.id for partition in listing.partitions.values()]
    dimensions = {
        name: dg.StaticPartitionsDefinition(sorted({getattr(key, name) for key in ids}))
        for name in listing.dimensions
    }
    if len(dimensions) == 1:
        return dimensions[listing.dimensions[0]]
    return dg.MultiPartitionsDefinition(dimensions)
