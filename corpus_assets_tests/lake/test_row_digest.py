import pyarrow as pa

from corpus_assets.lake.row_digest import RowDigest

ROWS = {"s": ["ab", None, "", "c"], "l": [[1, None], None, [], [2]], "b": [True, None, False, True]}


def digest(*tables):
    state = RowDigest()
    for table in tables:
        state.update(table)
    return state.hexdigest()


def test_batching_does_not_matter():
    table = pa.table(ROWS)
    assert digest(table) == digest(*(table.slice(row, 1) for row in range(4)))


def test_every_difference_in_the_rows_does():
    changes = [
        {},
        {"s": ["a", None, "b", "c"]},
        {"s": ["ab", "", None, "c"]},
        {"l": [[None, 1], None, [], [2]]},
        {"l": [[1], None, [None], [2]]},
        {"l": [[1, None], None, [], [3]]},
        {"b": [True, None, True, False]},
    ]
    assert len({digest(pa.table(ROWS | change)) for change in changes}) == len(changes)
