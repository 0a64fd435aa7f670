"""Multikey quicksort of records, eight key bytes at a time, without branches on comparisons.

`keys[i]` caches the current key word of the record at `starts[i]`.
"""

import numpy as np

from closedsets_core.blocks import Bytes, UInt32s, Words
from closedsets_core.kernels.decorators import inline, kernel, signed
from closedsets_core.kernels.sorting.records import RecordWidths, load_key_word
from closedsets_core.kernels.vectors import LANES, count_smaller_words, store_word_vector

_MAX_SMALL_RANGE = 64
# The elements that `keys` needs after the last record's, for `_sort_small_range`.
SCRATCH_WORDS = 3 * _MAX_SMALL_RANGE + LANES
# Added to a depth: advance by one word, and set the low bit, which marks the cached keys as stale.
_NEXT_WORD = 9


@inline
def _partition_keys(keys: Words, starts: UInt32s, first: int, stop: int, pivot: np.uint64) -> int:
    """Move the keys up to `pivot` to the front of the range, and return the index after them."""
    boundary = np.uint64(first)
    for index in range(np.uint64(first), np.uint64(stop)):
        key, start = keys[index], starts[index]
        keys[index], starts[index] = keys[boundary], starts[boundary]
        keys[boundary], starts[boundary] = key, start
        boundary += np.uint64(key <= pivot)
    return signed(boundary)


@inline
def _sort_small_range(keys: Words, starts: UInt32s, first: int, size: int) -> None:
    """Sort `size` records from `first`: a key's index counts the smaller and earlier equal keys."""
    key_copies = len(starts)
    start_copies = key_copies + _MAX_SMALL_RANGE + LANES
    tie_counts = start_copies + _MAX_SMALL_RANGE
    for index in range(size):
        keys[np.uint64(key_copies + index)] = keys[np.uint64(first + index)]
        keys[np.uint64(start_copies + index)] = starts[np.uint64(first + index)]
        keys[np.uint64(tie_counts + index)] = 0
    store_word_vector(keys, key_copies + size, np.uint64(2**64 - 1))
    for index in range(size):
        key, smaller_count = keys[np.uint64(key_copies + index)], 0
        for vector in range(key_copies, key_copies + size, LANES):
            smaller_count += count_smaller_words(keys, vector, key)
        target = np.uint64(first + smaller_count) + keys[np.uint64(tie_counts + smaller_count)]
        keys[np.uint64(tie_counts + smaller_count)] += np.uint64(1)
        keys[target], starts[target] = key, keys[np.uint64(start_copies + index)]


@inline
def _push_range(stack: UInt32s, top: int, first: int, stop: int, depth: int) -> int:
    """Push the range if it has more than one record, and return the new `top`."""
    stack[np.uint64(top)], stack[np.uint64(top + 1)], stack[np.uint64(top + 2)] = first, stop, depth
    return top + 3 * (stop - first > 1)


@kernel
def sort_records(
    data: Bytes, widths: RecordWidths, starts: UInt32s, stride: int, keys: Words, stack: UInt32s
) -> None:
    """Permute `starts` so that each index that is a multiple of `stride` has its sorted value.

    The records between two such indices are in any order. `stride` is a power of two. `keys` has
    `len(starts) + SCRATCH_WORDS` elements, and `stack` has three for every two records.
    """
    top, random_state = _push_range(stack, 0, 0, len(starts), 1), np.uint64(1)
    while top:
        top -= 3
        first, stop, depth = signed(stack[top]), signed(stack[top + 1]), signed(stack[top + 2])
        if (first - 1 | stride - 1) + 1 >= stop:
            continue
        if depth & 1:
            depth -= 1
            for index in range(np.uint64(first), np.uint64(stop)):
                keys[index] = load_key_word(data, widths, starts[index], depth)
        if stop - first <= _MAX_SMALL_RANGE:
            _sort_small_range(keys, starts, first, stop - first)
            for index in range(first + 1, stop + 1):
                key = keys[np.uint64(index - 1)]
                ends_tie = (index == stop) | (keys[np.uint64(index)] != key)
                # Records whose key word is zero have ended, so they are equal.
                tie_stop = index * (ends_tie & (key != 0))
                top = _push_range(stack, top, first, tie_stop, depth + _NEXT_WORD)
                first = index if ends_tie else first
            continue
        random_state = random_state * np.uint64(6364136223846793005) + np.uint64(1)
        third = (stop - first) // 3
        sample = first + signed((random_state >> np.uint64(32)) * np.uint64(third) >> np.uint64(32))
        low, center, high = keys[sample], keys[sample + third], keys[sample + 2 * third]
        pivot = max(min(low, center), min(max(low, center), high))
        first_above = _partition_keys(keys, starts, first, stop, pivot)
        top = _push_range(stack, top, first_above, stop, depth)
        if first_above < stop and low != center != high != low:
            top = _push_range(stack, top, first, first_above, depth)
        elif pivot:
            first_equal = _partition_keys(keys, starts, first, first_above, pivot - np.uint64(1))
            top = _push_range(stack, top, first_equal, first_above, depth + _NEXT_WORD)
            top = _push_range(stack, top, first, first_equal, depth)
