"""Compute XXH64 with seed 0 inside kernels. The xxhash package needs a Python call per record."""

from corpus_assets.kernels.jit import eight_bytes, inlined, outlined, signed, unsigned
from corpus_assets.kernels.lexing import at
from corpus_assets.util.arrays import Array


def _wrapped(value: int) -> int:
    return (value + (1 << 63)) % (1 << 64) - (1 << 63)


_P1 = _wrapped(0x9E3779B185EBCA87)
_P2 = _wrapped(0xC2B2AE3D27D4EB4F)
_P3 = _wrapped(0x165667B19E3779F9)
_P4 = _wrapped(0x85EBCA77C2B2AE63)
_P5 = _wrapped(0x27D4EB2F165667C5)
_FIRST_LANES = _wrapped(_P1 + _P2), _P2, 0, _wrapped(-_P1)


@inlined
def _shift_right(value: int, bits: int) -> int:
    return signed(unsigned(value) >> unsigned(bits))


@inlined
def _rotate(value: int, bits: int) -> int:
    return value << bits | _shift_right(value, 64 - bits)


@inlined
def _times(left: int, right: int) -> int:
    """Multiply as unsigned, like `_plus`, since signed overflow is undefined in compiled code."""
    return signed(unsigned(left) * unsigned(right))


@inlined
def _plus(left: int, right: int) -> int:
    return signed(unsigned(left) + unsigned(right))


@inlined
def _round(lane: int, word: int) -> int:
    return _times(_rotate(_plus(lane, _times(word, _P2)), 31), _P1)


@outlined
def xxh64(data: Array, length: int) -> int:
    """Return the hash of data[:length] as a signed integer. `data` needs eight bytes of slack."""
    position, state = 0, _P5
    if length >= 32:
        a, b, c, d = _FIRST_LANES
        while position + 32 <= length:
            a = _round(a, eight_bytes(data, position))
            b = _round(b, eight_bytes(data, position + 8))
            c = _round(c, eight_bytes(data, position + 16))
            d = _round(d, eight_bytes(data, position + 24))
            position += 32
        state = _plus(_plus(_rotate(a, 1), _rotate(b, 7)), _plus(_rotate(c, 12), _rotate(d, 18)))
        for lane in (a, b, c, d):
            state = _plus(_times(state ^ _round(0, lane), _P1), _P4)
    state = _plus(state, length)
    while position + 8 <= length:
        state = _plus(_times(_rotate(state ^ _round(0, eight_bytes(data, position)), 27), _P1), _P4)
        position += 8
    if position + 4 <= length:
        word = eight_bytes(data, position) & 0xFFFFFFFF
        state = _plus(_times(_rotate(state ^ _times(word, _P1), 23), _P2), _P3)
        position += 4
    for tail in range(position, length):
        state = _times(_rotate(state ^ _times(at(data, tail), _P5), 11), _P1)
    state = _times(state ^ _shift_right(state, 33), _P2)
    state = _times(state ^ _shift_right(state, 29), _P3)
    return state ^ _shift_right(state, 32)
