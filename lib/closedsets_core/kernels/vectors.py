"""Intrinsics on vectors of eight words, the unit in which bit columns are stored.

A column's bit represents `1 << shift` baskets. Each word has its own one-byte shift, so the shifts
of a vector fill one word. Offsets count array elements.
"""

import mmap
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from closedsets_core.kernels.decorators import intrinsic

if TYPE_CHECKING:
    from closedsets_core.kernels.build.emitter import Emitter

LANES = 8
UINT32_LANES = 16
VECTOR_BITS = 64 * LANES

_Words: TypeAlias = np.ndarray[Any, np.dtype[np.uint64]]
_UInt32s: TypeAlias = np.ndarray[Any, np.dtype[np.uint32]]


def _read_words(emit: "Emitter", words: Any, offset: Any) -> Any:
    return emit.read(words, offset, emit.vector(emit.int64, LANES))


def _read_uint32s(emit: "Emitter", values: Any, offset: Any) -> Any:
    return emit.read(values, offset, emit.vector(emit.int32, UINT32_LANES))


def _read_missing_rows(emit: "Emitter", words: Any, rows: Any, column: Any) -> Any:
    complement = emit.not_(_read_words(emit, words, column))
    return emit.and_(_read_words(emit, words, rows), complement)


def _count_lane_bits(emit: "Emitter", vector: Any) -> Any:
    return emit.call_llvm("ctpop.v8i64", vector.type, vector)


@intrinsic(int, _Words, int, int, int, int)
def count_missing_baskets(
    emit: "Emitter", words: Any, rows: Any, column: Any, shifts: Any, vector_count: Any
) -> Any:
    """Return the number of baskets in `rows` but not in `column`, over `vector_count` vectors.

    `rows`, `column` and `shifts` are offsets into `words`.
    """
    total = emit.declare_variable(emit.vector(emit.int64, LANES)(None))
    with emit.for_range(vector_count) as loop:
        offset = emit.mul(loop.index, emit.int64(LANES))
        missing = _read_missing_rows(emit, words, emit.add(rows, offset), emit.add(column, offset))
        shift = emit.read(words, emit.add(shifts, loop.index), emit.vector(emit.int8, LANES))
        counts = emit.shl(_count_lane_bits(emit, missing), emit.zext(shift, missing.type))
        emit.store(emit.add(emit.load(total), counts), total)
    return emit.call_llvm("vector.reduce.add.v8i64", emit.int64, emit.load(total))


@intrinsic(bool, _Words, int, int)
def has_missing_rows(emit: "Emitter", words: Any, rows: Any, column: Any) -> Any:
    """Return whether the vector at offset `rows` has a bit that the one at `column` lacks."""
    missing = _read_missing_rows(emit, words, rows, column)
    nonzero_lanes = emit.pack_mask(emit.icmp_unsigned("!=", missing, missing.type(None)))
    return emit.icmp_unsigned("!=", nonzero_lanes, emit.int64(0))


@intrinsic(None, _Words, int, int, int)
def store_and(emit: "Emitter", words: Any, target: Any, left: Any, right: Any) -> None:
    """Write the bitwise AND of the vectors at offsets `left` and `right` to offset `target`."""
    result = emit.and_(_read_words(emit, words, left), _read_words(emit, words, right))
    emit.write(words, target, result)


@intrinsic(None, _Words, int, np.uint64)
def store_word_vector(emit: "Emitter", words: Any, target: Any, word: Any) -> None:
    """Fill the vector at offset `target` with `word`."""
    emit.write(words, target, emit.broadcast(word, LANES))


@intrinsic(None, _Words, int, int, np.uint64, np.uint64)
def swap_bits(emit: "Emitter", words: Any, low: Any, high: Any, shift: Any, mask: Any) -> None:
    """Swap the bits `mask` of the vector at `high` and `mask << shift` of the vector at `low`."""
    first, second = _read_words(emit, words, low), _read_words(emit, words, high)
    shifts = emit.broadcast(shift, LANES)
    delta = emit.and_(emit.xor(emit.lshr(first, shifts), second), emit.broadcast(mask, LANES))
    emit.write(words, low, emit.xor(first, emit.shl(delta, shifts)))
    emit.write(words, high, emit.xor(second, delta))


@intrinsic(int, _Words, int, np.uint64)
def match_superset_lanes(emit: "Emitter", words: Any, offset: Any, bits: Any) -> Any:
    """Return an 8-bit mask whose bit `i` is set if `words[offset + i]` has all of `bits`."""
    missing = emit.and_(emit.not_(_read_words(emit, words, offset)), emit.broadcast(bits, LANES))
    return emit.pack_mask(emit.icmp_unsigned("==", missing, missing.type(None)))


@intrinsic(np.uint64, _Words, int, int, bool)
def match_frequent_lanes(
    emit: "Emitter", words: Any, offset: Any, min_count: Any, is_bitset: Any
) -> Any:
    """Return an 8-bit mask whose bit `i` is set if `words[offset + i]` is at least `min_count`.

    With `is_bitset`, a word's count is its number of set bits.
    """
    values = _read_words(emit, words, offset)
    counts = emit.select(is_bitset, _count_lane_bits(emit, values), values)
    return emit.pack_mask(emit.icmp_signed(">=", counts, emit.broadcast(min_count, LANES)))


@intrinsic(int, _Words, int, np.uint64)
def count_smaller_words(emit: "Emitter", words: Any, offset: Any, word: Any) -> Any:
    """Return how many words of the vector at `offset` are less than `word`."""
    values = _read_words(emit, words, offset)
    return emit.ctpop(emit.pack_mask(emit.icmp_unsigned("<", values, emit.broadcast(word, LANES))))


@intrinsic(None, _UInt32s, int, _UInt32s, int)
def copy_uint32_vector(
    emit: "Emitter", target: Any, target_offset: Any, source: Any, source_offset: Any
) -> None:
    """Copy 16 values from `source` at `source_offset` to `target` at `target_offset`."""
    emit.write(target, target_offset, _read_uint32s(emit, source, source_offset))


@intrinsic(None, _UInt32s, int, int, np.uint32)
def insert_sorted_uint32(
    emit: "Emitter", values: Any, target: Any, source: Any, value: Any
) -> None:
    """Write to offset `target` one vector of a sorted list with `value` inserted.

    Reads the list's vector at offset `source`, and the vector before it.
    """
    current = _read_uint32s(emit, values, source)
    previous = _read_uint32s(emit, values, emit.sub(source, emit.int64(UINT32_LANES)))
    shifted = emit.shuffle_vector(previous, current, current.type([*range(15, 31)]))
    clamped = emit.call_llvm(
        "umax.v16i32", current.type, shifted, emit.broadcast(value, UINT32_LANES)
    )
    emit.write(values, target, emit.call_llvm("umin.v16i32", current.type, clamped, current))


@intrinsic(None, _Words)
def release_pages(emit: "Emitter", words: Any) -> None:
    """Remove `words`, which maps a whole file, from the resident set. The file keeps the data."""
    byte_count = emit.mul(words.nitems, emit.int64(8))
    # The constant has the same value on Linux and macOS.
    emit.call_c("madvise", emit.int32, words.data, byte_count, emit.int32(mmap.MADV_DONTNEED))
