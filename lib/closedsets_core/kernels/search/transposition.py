"""Converting the results of a transposed search, which are sets of rows, to itemsets."""

from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Int64s, Itemsets, UInt32s, Words
from closedsets_core.kernels.decorators import inline, kernel
from closedsets_core.kernels.intrinsics import count_trailing_zeros
from closedsets_core.kernels.search.frames import ALL_ONES, ONE, as_index

# Rows are intersected in chunks of this many words.
CHUNK_WORDS = 16


class RowBitsets(NamedTuple):
    """The rows of a context, and the limits on the counts of its results."""

    bits: Words  # (rows, row_words): bit `r` of a row is set if it contains rank `r`
    row_words: int  # a multiple of CHUNK_WORDS
    weights: Int64s  # (rows,)
    min_count: int
    max_counts: Int64s  # by an itemset's greatest rank; 0 excludes the itemset
    max_length: int


@kernel
def set_row_bits(bits: Words, row_words: int, rows: UInt32s, ranks: UInt32s) -> None:
    """For each `i`, set bit `ranks[i]` of row `rows[i]` in `bits`, of shape (rows, row_words)."""
    for index in range(len(rows)):
        bits[rows[index] * row_words + (ranks[index] >> 6)] |= ONE << as_index(ranks[index] & 63)


@inline
def _write_common_items(
    table: RowBitsets, row_sets: Itemsets, index: int, chunk: Words, output: Itemsets, start: int
) -> None:
    """Write the ranks that all rows of `row_sets[index]` contain to `output.items[start:]`."""
    stop, first_word = start + row_sets.counts[index], 0
    while start < stop:
        for word in range(CHUNK_WORDS):
            chunk[word] = ALL_ONES
        for position in range(row_sets.offsets[index], row_sets.offsets[index + 1]):
            source = as_index(row_sets.items[as_index(position)] * table.row_words + first_word)
            for word in range(CHUNK_WORDS):
                chunk[word] &= table.bits[source + as_index(word)]
        nonzero_words = np.uint64(0)
        for word in range(CHUNK_WORDS):
            nonzero_words |= np.uint64(chunk[word] != 0) << as_index(word)
        while nonzero_words:
            word = count_trailing_zeros(nonzero_words)
            bits = chunk[as_index(word)]
            output.items[as_index(start)] = 64 * (first_word + word) + count_trailing_zeros(bits)
            start += 1
            bits = chunk[as_index(word)] = bits & (bits - ONE)
            nonzero_words ^= np.uint64(bits == 0) << as_index(word)
        first_word += CHUNK_WORDS


@kernel
def intersect_rows(
    table: RowBitsets, row_sets: Itemsets, first: int, chunk: Words, output: Itemsets
) -> tuple[int, int]:
    """Write the itemsets of `row_sets[first:]` that pass the limits, until `output` is full.

    The count of a row set must be the number of its common items. `chunk` is scratch of shape
    (CHUNK_WORDS,). `output` must have a row for each row set, and capacity for the longest itemset.
    Returns the index of the next row set, and the number of itemsets in `output`.
    """
    itemset_count = start = 0
    for index in range(first, len(row_sets.counts)):
        length, count = row_sets.counts[index], 0
        for position in range(row_sets.offsets[index], row_sets.offsets[index + 1]):
            count += table.weights[row_sets.items[as_index(position)]]
        if count < table.min_count or length > table.max_length:
            continue
        if start + length > len(output.items):
            return index, itemset_count
        _write_common_items(table, row_sets, index, chunk, output, start)
        if count <= table.max_counts[output.items[start + length - 1]]:
            start += length
            output.counts[itemset_count] = count
            itemset_count += 1
            output.offsets[itemset_count] = start
    return len(row_sets.counts), itemset_count
