"""Property tests over ranks, workers, batch sizes and stopping points."""

import json
import random
from collections import Counter
from fractions import Fraction
from itertools import islice

import numpy as np
import pytest

from corpus_assets.training.plan.interleaving import Interleaving
from corpus_assets.training.plan.orders import Cycle, RoundRobin, Shuffled, Stored
from corpus_assets.training.plan.row_ranges import RowRanges
from corpus_assets.training.plan.sharding import Rows, Sharding
from corpus_assets_tests.rounds import rounds
from corpus_assets_tests.training.conftest import all_texts, texts

ORDERS = ["stored", "round_robin", "shuffle"]


def real_texts(batch):
    return batch["text"][~batch["is_padding"]].tolist() if "is_padding" in batch else texts([batch])


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("table", ["nl.documents", "even", "uneven"])
@rounds(2, 8)
def test_through_two_resumes_on_other_ranks(corpus, table, order, count):
    rng = random.Random(f"{table} {order}")
    for _ in range(count):
        options = {"order": order, "seed": rng.randrange(99), "epoch": rng.randrange(3)}
        options |= {"where": rng.choice([None, "record % 3 > 0"]), "columns": ["text"]}
        options |= {"stop": rng.choice(["all", "first", "cycle"])}
        whole = Counter(texts(corpus.loader(table, 1000, **options)))
        if table == "nl.documents" or options["stop"] == "all":
            every = all_texts("nl") + (all_texts("en") if table != "nl.documents" else [])
            assert whole == Counter(
                t for t in every if not options["where"] or int(t.split()[-1]) % 3 != 2
            )
        seen, state = Counter(), None
        for is_last in (False, False, True):
            size, ranks = rng.choice([1, 3, 16, 50, 999]), rng.choice([1, 2, 3, 7, 11])
            tail = rng.choice(["keep", "pad", "drop"])
            loaders = [
                corpus.loader(table, size, rank=r, world_size=ranks, tail=tail, **options)
                for r in range(ranks)
            ]
            for loader in loaders if state else ():
                loader.load_state_dict(state)
            (length,) = {len(loader) for loader in loaders}
            steps = length if is_last else rng.randint(0, length)
            for loader in loaders:
                batches = list(loader if is_last else islice(loader, steps))
                assert len(batches) == steps
                full = batches if tail != "keep" else batches[:-1]
                assert {len(batch["text"]) for batch in full} <= {size}
                seen.update(text for batch in batches for text in real_texts(batch))
            (saved,) = {json.dumps(loader.state_dict()) for loader in loaders}
            state = json.loads(saved)
        assert not seen - whole
        assert (whole - seen).total() == loader.summary.dropped < size * ranks
        assert tail == "drop" or seen == whole


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("table", ["nl.documents", "uneven"])
def test_the_same_ranks_resume_in_the_same_order(corpus, table, order):
    def loader():
        return corpus.loader(
            table,
            9,
            order=order,
            rank=1,
            world_size=2,
            stop="cycle" if order == "shuffle" else "all",
        )

    expected, found, state = texts(loader()), [], loader().state_dict()
    for steps in (0, 1, 4, 3, 10_000, 1):
        resumed = loader()
        resumed.load_state_dict(state)
        found += texts(islice(resumed, steps))
        state = resumed.state_dict()
    assert (found, len(state["history"])) == (expected, 1)


def numbered(order, skipped=0):
    """Each row as 100 * row group + place in it, with no file read."""
    rows = []
    for ranges, picks in order.chunks(skipped):
        held = [100 * group + start + n for group, start, length in ranges for n in range(length)]
        rows += held if picks is None else [held[pick] for pick in picks]
    return rows


def random_order(rng):
    sizes = np.array([rng.choice([0, 1, 2, 9, 40]) for _ in range(rng.randint(1, 6))])
    ranges, window = RowRanges.whole(np.arange(len(sizes)), sizes), rng.randint(1, 30)
    partitions = [RowRanges.whole(np.array([group]), sizes) for group in range(len(sizes))]
    orders = [
        Stored(ranges),
        Shuffled(ranges, "seed", window),
        RoundRobin(0, len(ranges), partitions, window),
    ]
    order = rng.choice(orders)
    assert sorted(numbered(order)) == numbered(orders[0])
    return (
        Cycle(0, rng.randrange(200), len(order), lambda _: order)
        if len(order) and rng.random() < 0.2
        else order
    )


@rounds(50, 250)
def test_plans_with_workers_and_many_resumes(count):
    rng = random.Random(0)
    for _ in range(count):
        orders = [random_order(rng) for _ in range(rng.randint(1, 3))]
        rows = Rows(orders, [rng.choice([1, 1, 0.3, 7]) for _ in orders])
        left = [len(order) for order in orders]
        for _ in range(4):
            sharding = Sharding(rng.randint(1, 5), rng.randint(1, 9), rng.randint(1, 3))
            steps = rng.randint(0, -(-len(rows) // (sharding.world_size * sharding.batch_size)))
            before, taken = rows, [Counter() for _ in orders]
            rows = sharding.left_of(before, steps)
            assert len(rows) == max(
                len(before) - steps * sharding.world_size * sharding.batch_size, 0
            )
            for rank, lane in np.ndindex(sharding.world_size, sharding.lanes):
                share = sharding.lane(before, rank, lane)
                served = min(sharding.batches_of(lane, steps) * sharding.batch_size, len(share))
                for table, delivered in enumerate(share.interleaving.counts(served).tolist()):
                    every = numbered(share.orders[table])
                    assert numbered(share.orders[table], delivered) == every[delivered:]
                    taken[table].update(every[:delivered])
            for table, (old, new) in enumerate(zip(before.orders, rows.orders, strict=True)):
                left[table] -= taken[table].total()
                assert len(new) == left[table]
                assert taken[table] + Counter(numbered(new)) == Counter(numbered(old))


def test_interleaving_equals_sorting_every_row_by_its_time():
    rng = random.Random(1)
    for _ in range(300):
        lengths = [rng.choice([0, 1, 5, 60]) for _ in range(rng.randint(1, 5))]
        weights = [rng.choice([1, 1, 2, 0.25, 1024]) for _ in lengths]
        due = sorted(
            (Fraction(2 * row + 1) / Fraction(weight), table, row)
            for table, (length, weight) in enumerate(zip(lengths, weights, strict=True))
            for row in range(length)
        )
        start, stop = sorted(rng.randint(0, len(due)) for _ in range(2))
        firsts, lasts, picks = Interleaving(lengths, weights).stretch(start, stop)
        held = [
            (table, row)
            for table, span in enumerate(zip(firsts, lasts, strict=True))
            for row in range(*span)
        ]
        assert [held[pick] for pick in picks] == [entry[1:] for entry in due[start:stop]]
