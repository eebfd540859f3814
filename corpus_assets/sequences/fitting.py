"""Choose which pieces share a sequence, so that little room is left.

Long pieces are placed first, the longest first, each where it leaves the least room. Short pieces
then fill the gaps in nearly their own order, which keeps `upstream_rows` small on disk.
If that leaves much room, all pieces are placed as the long ones are.
"""

from bisect import bisect_left, insort
from collections import defaultdict, deque
from itertools import islice

import numpy as np

from corpus_assets.util.arrays import Array

_SHORT_SHARE = 8  # A short piece takes at most one in so many of a sequence's places.
_TOLERATED_SHARE = 256  # A gap of up to one in so many places is not worth a change of order.
_KEPT_BACK, _LOOK_AHEAD = 4, 64  # in pieces
_WELL_FILLED = 0.99


def best_fit(sizes: Array, length: int) -> Array:
    """Return the number of each piece's sequence. No piece may be empty or longer than `length`."""
    numbers = _fitted(sizes, length, sizes * _SHORT_SHARE <= length)
    if not len(sizes) or sizes.sum() >= _WELL_FILLED * length * (numbers.max() + 1):
        return numbers
    return min(numbers, _fitted(sizes, length, np.zeros(len(sizes), np.bool_)), key=np.max)


def _fitted(sizes: Array, length: int, is_short: Array) -> Array:
    own, long = sizes.tolist(), np.flatnonzero(~is_short)
    numbers = [0] * len(own)
    gaps = _place(long[np.argsort(-sizes[long], kind="stable")].tolist(), own, length, numbers)
    waiting, number = deque(np.flatnonzero(is_short).tolist()), 0
    while waiting:
        gap = gaps[number] if number < len(gaps) else length
        for piece in _take(waiting, own, gap, length // _TOLERATED_SHARE):
            numbers[piece] = number
        number += 1
    return np.array(numbers, np.int64)


def _place(pieces: list[int], sizes: list[int], length: int, numbers: list[int]) -> list[int]:
    """Put each piece in the least gap that holds it, and return each sequence's gap."""
    gaps, distinct, by_gap = list[int](), list[int](), defaultdict[int, list[int]](list)
    for piece in pieces:
        if (place := bisect_left(distinct, sizes[piece])) == len(distinct):
            number = len(gaps)
            gaps.append(length)
        else:
            number = by_gap[distinct[place]].pop()
            if not by_gap[distinct[place]]:
                del distinct[place]
        numbers[piece] = number
        gaps[number] -= sizes[piece]
        if not by_gap[gaps[number]]:
            insort(distinct, gaps[number])
        by_gap[gaps[number]].append(number)
    return gaps


def _take(waiting: deque[int], sizes: list[int], gap: int, tolerated: int) -> list[int]:
    """Take pieces from near the front that fill a gap as well as they can."""
    taken = []
    while waiting and sizes[waiting[0]] <= gap:
        gap -= sizes[waiting[0]]
        taken.append(waiting.popleft())
    if gap <= tolerated or not waiting:
        return taken
    for _ in range(min(_KEPT_BACK, len(taken))):
        gap += sizes[taken[-1]]
        waiting.appendleft(taken.pop())
    # Bit n of `totals[k]` says whether some of the first k pieces add up to n.
    totals, fitting = [1], (2 << gap) - 1
    for piece in islice(waiting, _LOOK_AHEAD):
        totals.append((totals[-1] | totals[-1] << sizes[piece]) & fitting)
        if totals[-1] >> max(gap - tolerated, 0):
            break
    total = totals.pop().bit_length() - 1
    for piece in reversed([waiting.popleft() for _ in totals]):
        if totals.pop() >> total & 1:
            waiting.appendleft(piece)
        else:
            total -= sizes[piece]
            taken.append(piece)
    return taken
