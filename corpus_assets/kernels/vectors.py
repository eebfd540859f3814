"""Compare and copy many bytes in one step. LLVM picks the CPU's widest instructions."""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic

from corpus_assets.kernels.jit import pointer_into

WINDOW = 64  # bytes, so that a mask of them is one integer
_BYTES, _WORDS = (ir.VectorType(ir.IntType(bits), WINDOW) for bits in (8, 64))


def _comparison(operator: str) -> Callable[[Any, int, int], int]:
    def typed(typing_context: Any, data: Any, position: Any, byte: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = pointer_into(context, builder, signature.args, arguments, _BYTES, WINDOW)
            everywhere = _everywhere(builder, builder.trunc(arguments[2], _BYTES.element), _BYTES)
            hits = builder.icmp_signed(operator, builder.load(pointer, align=1), everywhere)
            return builder.bitcast(hits, ir.IntType(WINDOW))

        return numba.int64(data, position, numba.int64), generate

    return cast(Callable[[Any, int, int], int], intrinsic(typed))


def _where_masked(typing_context: Any, data: Any, position: Any, mask: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = pointer_into(context, builder, signature.args, arguments, _WORDS, WINDOW)
        masks, values = (_everywhere(builder, one, _WORDS) for one in arguments[2:])
        hits = builder.icmp_signed(
            "==", builder.and_(builder.load(pointer, align=8), masks), values
        )
        return builder.bitcast(hits, ir.IntType(WINDOW))

    return numba.int64(data, position, numba.int64, numba.int64), generate


def _everywhere(builder: Any, value: Any, vector: Any) -> Any:
    lane = ir.IntType(32)
    first = builder.insert_element(vector(ir.Undefined), value, lane(0))
    return builder.shuffle_vector(first, first, ir.VectorType(lane, WINDOW)(None))


def _copy_window(typing_context: Any, data: Any, position: Any, out: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        origin, target = (
            pointer_into(context, builder, signature.args[at:], arguments[at:], _BYTES, WINDOW)
            for at in (0, 2)
        )
        builder.store(builder.load(origin, align=1), target, align=1)
        return context.get_dummy_value()

    return numba.void(data, position, out, size), generate


def _stream_bits(typing_context: Any, bits: Any, out: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target = pointer_into(context, builder, signature.args[1:], arguments[1:], _BYTES, WINDOW)
        flags = builder.bitcast(arguments[0], ir.VectorType(ir.IntType(1), WINDOW))
        store = builder.store(builder.zext(flags, _BYTES), target, align=WINDOW)
        store.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))
        return context.get_dummy_value()

    return numba.void(numba.int64, out, size), generate


# Both comparisons take (data, position, byte), and set bit i for the byte at position + i.
where_equal = _comparison("==")
where_below_or_wide = _comparison("<")  # below the byte, or not ASCII
# where_masked(data, position, mask, value) sets bit i if data[position + i] & mask == value.
where_masked = cast(Callable[[Any, int, int, int], int], intrinsic(_where_masked))
# copy_window(data, position, out, size) copies WINDOW bytes from data[position:] to out[size:].
copy_window = cast(Callable[[Any, int, Any, int], None], intrinsic(_copy_window))
# stream_bits(bits, out, size) writes each bit as a byte. The write bypasses the CPU's cache, which
# is quicker for large output. out[size:] has to be aligned to WINDOW, as Arrow's buffers are.
stream_bits = cast(Callable[[int, Any, int], None], intrinsic(_stream_bits))
