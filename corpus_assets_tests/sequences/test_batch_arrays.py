"""The arrays of a batch of sequences, beside plain loops."""

import random

import numpy as np
import pyarrow as pa
import pytest

from corpus_assets.sequences.table import sequence_columns
from corpus_assets.spec.columns import list_of, schema_of
from corpus_assets.training.read.batches import as_batch
from corpus_assets.training.read.collectors import collector, picked

WIDTH = 6
SCHEMA = schema_of(sequence_columns(WIDTH, has_mask=False)[:2])


@pytest.mark.parametrize("rows", [0, 1, 200])
def test_documents_and_their_tokens_are_numbered(rows):
    rng = random.Random(rows)
    lengths = [rng.randint(0, WIDTH) for _ in range(rows)]
    starts = [rng.choices(range(n), k=rng.randrange(4)) if n else [] for n in lengths]
    lists = [[[7] * length for length in lengths], starts]
    columns = {f.name: pa.array(own, f.type) for f, own in zip(SCHEMA, lists, strict=True)}
    ids, positions = np.zeros((2, rows, WIDTH), np.int32)
    for row, length in enumerate(lengths):
        for place in range(length):
            earlier = {0, *(start for start in starts[row] if start <= place)}
            ids[row, place], positions[row, place] = len(earlier), place - max(earlier)
    batch = as_batch(columns, SCHEMA)
    np.testing.assert_array_equal(batch["segment_ids"], ids, strict=True)
    np.testing.assert_array_equal(batch["position_ids"], positions, strict=True)


@pytest.mark.parametrize("picks", [[3, 0, 1, 2, 0], [1], [3, 3], [2]])
@pytest.mark.parametrize(("second", "most"), [(pa.uint8(), 255), (pa.uint16(), 65_535)])
def test_rows_are_picked_from_partitions_of_any_width(picks, second, most):
    field, window = SCHEMA.field(0), collector(SCHEMA.field(0), 4, is_narrowed=True)
    window.add(pa.array([[9], [1, 255], []], list_of(pa.uint8())), 1, 2)
    window.add(pa.array([[most], [2, 3, 4]], list_of(second)), 0, 2)
    rows = [[1, 255], [], [most], [2, 3, 4]]
    taken = picked(window.finish(), np.array(picks), field)
    assert taken == pa.array([rows[pick] for pick in picks], field.type)
