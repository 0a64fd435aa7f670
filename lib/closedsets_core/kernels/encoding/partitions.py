"""The second scan, which sizes the candidate partitions, and the projection of partitions."""

import numpy as np

from closedsets_core.blocks import NO_RANK, Baskets, Flags, Int64s, UInt32s, Words
from closedsets_core.kernels.decorators import kernel
from closedsets_core.kernels.intrinsics import count_trailing_zeros, popcount

MAX_BUCKETS = 256
# The length of each bit column in `count_pairs_by_columns`.
PAIR_COLUMN_WORDS = 64


@kernel
def count_bucket_entries(
    baskets: Baskets, buckets: UInt32s, bucket_count: int, bitset: Words, entries: Int64s
) -> None:
    """Count each row once for each bucket that it contains. `buckets` is indexed by item.

    `entries` has the shape (bucket_count, bucket_count, 3). `entries[previous + 1, bucket]` sums
    the number, lengths and weight bits of the rows that have `bucket`, and `previous` as the next
    lower one. `bitset` is zeroed scratch space of MAX_BUCKETS bits.
    """
    offsets, items, weights = baskets
    for row in range(len(weights)):
        for index in range(offsets[row], offsets[row + 1]):
            bucket = buckets[items[np.uint64(index)]]
            bitset[bucket >> 6] |= np.uint64(1) << np.uint64(bucket & 63)
        after_previous, length = 0, offsets[row + 1] - offsets[row]
        weight_bits = popcount(weights[row])
        for word in range(len(bitset)):
            bits, bitset[word] = bitset[word], 0
            while bits:
                bucket = 64 * word + count_trailing_zeros(bits)
                bits &= bits - np.uint64(1)
                entry = np.uint64(3 * (after_previous * bucket_count + bucket))
                entries[entry] += 1
                entries[entry + np.uint64(1)] += length
                entries[entry + np.uint64(2)] += weight_bits
                after_previous = bucket + 1


@kernel
def count_pairs_by_rows(baskets: Baskets, first: int, stop: int, counts: UInt32s) -> None:
    """Add to `counts[item - first, other]`, of shape (stop - first, stop), each pair's count."""
    offsets, items, weights = baskets
    for row in range(len(weights)):
        basket = items[offsets[row] : offsets[row + 1]]
        for item in basket:
            if first <= item < stop:
                for other in basket:
                    if other < stop:
                        counts[np.uint64((item - first) * stop + other)] += weights[row]


@kernel
def count_pairs_by_columns(
    baskets: Baskets, first: int, stop: int, counts: UInt32s, weight_bit: int, columns: Words
) -> None:
    """Like `count_pairs_by_rows`, for `other < item` and for one bit of the weights.

    `columns` is scratch space of shape (stop + 1, PAIR_COLUMN_WORDS).
    """
    offsets, items, weights = baskets
    for first_row in range(0, len(weights), 64 * PAIR_COLUMN_WORDS):
        for word in range(len(columns)):
            columns[word] = 0
        for index in range(min(64 * PAIR_COLUMN_WORDS, len(weights) - first_row)):
            row = first_row + index
            bit = np.uint64(weights[row] >> weight_bit & 1) << np.uint64(index & 63)
            for item in items[offsets[row] : offsets[row + 1]]:
                columns[np.uint64(min(item, stop) * PAIR_COLUMN_WORDS + (index >> 6))] |= bit
        for item in range(first, stop):
            column = columns[item * PAIR_COLUMN_WORDS :]
            for other in range(item):
                other_column, count = columns[other * PAIR_COLUMN_WORDS :], 0
                for word in range(PAIR_COLUMN_WORDS):
                    count += popcount(column[word] & other_column[word])
                counts[np.uint64((item - first) * stop + other)] += count << weight_bit


@kernel
def mark_partition_rows(
    baskets: Baskets, partition_indices: UInt32s, row_bitsets: Words, word_count: int
) -> None:
    """Set a row's bit in the bitset of each partition to which one of its items is assigned.

    `partition_indices` is indexed by item, with NO_RANK for no partition. `row_bitsets` is zeroed,
    and has the shape (partition count, word_count).
    """
    offsets, items, weights = baskets
    for row in range(len(weights)):
        bit = np.uint64(1) << np.uint64(row & 63)
        for index in range(offsets[row], offsets[row + 1]):
            partition = partition_indices[items[np.uint64(index)]]
            # Setting no bit in the first bitset is cheaper than a conditional branch.
            is_assigned = partition != NO_RANK
            word = np.uint64(partition * is_assigned * word_count + (row >> 6))
            row_bitsets[word] |= bit * np.uint64(is_assigned)


@kernel
def project_marked_rows(
    baskets: Baskets, row_bitset: Words, item_mask: Flags, output: Baskets
) -> int:
    """Copy the rows in `row_bitset` to `output`, with only the items in `item_mask`.

    `output` has the size of `baskets`, plus one item. Returns the number of rows.
    """
    offsets, items, weights = baskets
    row_count = end = output.offsets[0] = 0
    for word in range(len(row_bitset)):
        bits = row_bitset[word]
        while bits:
            row = np.uint64(64 * word + count_trailing_zeros(bits))
            bits &= bits - np.uint64(1)
            for index in range(offsets[row], offsets[row + np.uint64(1)]):
                item = output.items[np.uint64(end)] = items[np.uint64(index)]
                end += item_mask[item]
            output.weights[np.uint64(row_count)] = weights[row]
            row_count += 1
            output.offsets[np.uint64(row_count)] = end
    return row_count
