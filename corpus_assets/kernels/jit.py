"""Define the decorators that compile hot loops with Numba, and the CPU instructions they share."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils, event
from numba.extending import intrinsic

from corpus_assets.kernels.cache import KernelCache
from corpus_assets.kernels.sources import sources_of

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a kernel cannot allocate, and passing an array costs no reference count.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Log one line when a kernel is compiled, to explain the pause of a first build."""

    is_given = False

    def on_start(self, started: Any) -> None:
        is_ours = started.data["dispatcher"].py_func.__module__.startswith("corpus_assets.")
        if is_ours and not self.is_given:
            self.is_given = True
            logging.getLogger(__name__).info("Compiling kernels on their first use; then cached.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def kernel(function: Function) -> Function:
    """Compile an entry point that Python calls, and cache the machine code on disk."""
    # Numba's cache sees neither an edit to a helper in another file nor the bounds-check switch.
    # The cache does key on the function's name, so a stamp of both is added to the name.
    function.__qualname__ += "_" + _build_stamp(function.__module__)
    compiled = numba.njit(**_OPTIONS)(function)
    # Cache beside the source, or else in the user's cache folder. If neither is writable, do not.
    with suppress(RuntimeError):
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a helper on a hot path into each kernel that calls it. Python cannot call it."""
    compiled = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    return cast(Function, compiled)


def outlined(function: Function) -> Function:
    """Compile a large or rarely used helper as a real call. Python cannot call it."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


@cache
def _build_stamp(module: str) -> str:
    stamp = hashlib.sha256(b"checked" if numba.config.BOUNDSCHECK else b"unchecked")
    for source in sources_of(module):
        stamp.update(source)
    return stamp.hexdigest()[:10]


def _bit_counter(emit: Callable[[Any, Any, Any], Any]) -> Callable[[int], int]:
    def typed(typing_context: Any, bits: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            zero_is_poison = context.get_constant(numba.boolean, False)
            return emit(builder, arguments[0], zero_is_poison)

        return numba.int64(numba.int64), generate

    return cast(Callable[[int], int], intrinsic(typed))


trailing_zeros = _bit_counter(lambda builder, bits, flag: builder.cttz(bits, flag))
leading_zeros = _bit_counter(lambda builder, bits, flag: builder.ctlz(bits, flag))
reversed_bytes = _bit_counter(lambda builder, bits, flag: builder.bswap(bits))
popcount = _bit_counter(lambda builder, bits, flag: builder.ctpop(bits))


def pointer_into(
    context: Any, builder: Any, types: Any, arguments: Any, kind: Any, length: int
) -> Any:
    """Emit a pointer for an intrinsic whose arguments start with a byte array and a position."""
    array = context.make_array(types[0])(context, builder, arguments[0])
    position = context.cast(builder, arguments[1], types[1], numba.int64)
    if context.enable_boundscheck:
        for index in (position, builder.add(position, position.type(length - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [position]), kind.as_pointer())


def _word_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    word = context.get_value_type(numba.int64)
    return pointer_into(context, builder, signature.args, arguments, word, 8)


def _load_word(typing_context: Any, data: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_word_pointer(context, builder, signature, arguments), align=1)

    return numba.int64(data, position), generate


def _store_word(typing_context: Any, data: Any, position: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _word_pointer(context, builder, signature, arguments), align=1)
        return context.get_dummy_value()

    return numba.void(data, position, numba.int64), generate


# Eight bytes of a contiguous byte array as one little-endian integer, at any alignment.
eight_bytes = cast(Callable[[Any, int], int], intrinsic(_load_word))
put_eight_bytes = cast(Callable[[Any, int, int], None], intrinsic(_store_word))


@inlined
def choose(condition: bool, if_true: int, if_false: int) -> int:
    """Pick one of two integers without a jump, for conditions that a CPU cannot predict."""
    return if_false ^ ((if_true ^ if_false) & -int(condition))


# Numba tests every signed index for being negative. Indexing with unsigned(i) skips that.
unsigned = cast(Callable[[int], int], numba.uint64)
signed = cast(Callable[[Any], int], numba.int64)
