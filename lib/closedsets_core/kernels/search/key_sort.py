"""Sorting distinct 64-bit keys without data-dependent branches.

Each function sorts `keys[:size]` and returns the offset of the result in `keys`, which must have
`2 * size + SORT_PADDING` elements.
"""

import numpy as np

from closedsets_core.blocks import Words
from closedsets_core.kernels.decorators import inline, step
from closedsets_core.kernels.search.frames import ALL_ONES, ONE, as_index
from closedsets_core.kernels.vectors import LANES, count_smaller_words, store_word_vector

_RADIX_BITS = 7
_RADIX = 1 << _RADIX_BITS
_MAX_RANK_SORT_SIZE = 80
SORT_PADDING = _RADIX + 2 * LANES


@step
def sort_by_radix(keys: Words, size: int) -> int:
    """Sort `keys[:size]` by an LSD radix sort that skips the bits on which all keys agree."""
    varying_bits = np.uint64(0)
    for index in range(size):
        varying_bits |= keys[as_index(index)] ^ keys[0]
    source, target, buckets = 0, size, 2 * size
    digit_mask, shift = np.uint64(_RADIX - 1), np.uint64(0)
    while varying_bits:
        if not varying_bits & ONE:
            varying_bits, shift = varying_bits >> ONE, shift + ONE
            continue
        for digit in range(0, _RADIX, LANES):
            store_word_vector(keys, buckets + digit, 0)
        for index in range(source, source + size):
            keys[as_index(buckets) + (keys[as_index(index)] >> shift & digit_mask)] += ONE
        offset = np.uint64(target)
        for digit in range(buckets, buckets + _RADIX):
            offset, keys[as_index(digit)] = offset + keys[as_index(digit)], offset
        for index in range(source, source + size):
            key = keys[as_index(index)]
            bucket = as_index(buckets) + (key >> shift & digit_mask)
            keys[keys[bucket]] = key
            keys[bucket] += ONE
        source, target = target, source
        varying_bits >>= np.uint64(_RADIX_BITS)
        shift += np.uint64(_RADIX_BITS)
    return source


@inline
def sort_keys(keys: Words, size: int) -> int:
    """Sort `keys[:size]` by the method that is fastest for `size`."""
    if size < 2:
        return 0
    if size > _MAX_RANK_SORT_SIZE:
        return sort_by_radix(keys, size)
    # Rank sort: the index of a key is the number of smaller keys.
    store_word_vector(keys, size, ALL_ONES)
    result = size + LANES
    for index in range(size):
        key, target = keys[as_index(index)], result
        for others in range(0, size, LANES):
            target += count_smaller_words(keys, others, key)
        keys[as_index(target)] = key
    return result
