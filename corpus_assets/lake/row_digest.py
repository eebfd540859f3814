"""Hash rows in a way that ignores how they are batched, encoded or compressed."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpus_assets.util.arrays import is_present, numbers_of, string_buffers
from corpus_assets.util.arrow_types import is_bytes, is_ragged, is_text, without_maps
from corpus_assets.util.hashing import digest_of


class RowDigest:
    """Hash rows. Each column feeds separate hashes of its nulls, its lengths and its values."""

    def __init__(self) -> None:
        self._hashes: dict[str, xxhash.xxh3_128] = defaultdict(xxhash.xxh3_128)

    def update(self, rows: pa.Table) -> None:
        for field, column in zip(rows.schema, rows.columns, strict=True):
            for chunk in column.chunks:
                self._add(field.name, chunk, field.nullable)

    def hexdigest(self, *others: "RowDigest") -> str:
        """Return the hash of its columns, together with any that other digests were given."""
        hashes = (pair for digest in (self, *others) for pair in digest._hashes.items())
        return digest_of(sorted((name, part.hexdigest()) for name, part in hashes))

    def _add(self, name: str, values: pa.Array, is_nullable: bool) -> None:
        if len(values) == 0:
            return
        if is_nullable:
            self._hashes[f"{name} nulls"].update((~is_present(values)).data)
        if values.null_count:
            values = values.drop_null()
        if len(values) == 0:
            return
        kind = values.type
        if pa.types.is_map(kind):
            self._add(name, values.cast(without_maps(kind)), is_nullable=False)
        elif is_ragged(kind) or pa.types.is_fixed_size_list(kind):
            self._hashes[f"{name} lengths"].update(numbers_of(pc.list_value_length(values)).data)
            self._add(f"{name} entries", values.flatten(), kind.value_field.nullable)
        elif pa.types.is_struct(kind):
            for field, entries in zip(kind, values.flatten(), strict=True):
                self._add(f"{name}.{field.name}", entries, field.nullable)
        elif is_text(kind) or is_bytes(kind):
            offsets, data = string_buffers(values)
            self._hashes[f"{name} lengths"].update(np.diff(offsets).data)
            self._hashes[name].update(data[offsets[0] : offsets[-1]].data)
        elif pa.types.is_dictionary(kind):
            texts = values.dictionary.cast(pa.binary()).to_pylist()
            codes = np.array([xxhash.xxh64_intdigest(text) for text in texts], np.uint64)
            self._hashes[name].update(codes.take(numbers_of(values.indices)).data)
        else:
            self._hashes[name].update(numbers_of(values).view(np.uint8).data)
