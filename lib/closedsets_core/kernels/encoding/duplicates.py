"""A hash table that merges baskets with the same items."""

from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Baskets, Int64s, UInt32s
from closedsets_core.kernels.decorators import inline, kernel
from closedsets_core.kernels.encoding.labels import hash_key


class BasketTable(NamedTuple):
    slots: UInt32s  # a row's index + 1, or 0; the length is a power of two above the capacity
    hashes: UInt32s  # by row; the length is the capacity
    rows: Baskets
    size: Int64s  # one element: the number of rows
    marks: Int64s  # by item: the position of the last input row that had it, counted from 1


@inline
def _has_marked_items(table: BasketTable, row: int, length: int, mark: int) -> bool:
    """Return whether the table's `row` consists of the `length` items that have `mark`."""
    start, stop = table.rows.offsets[row], table.rows.offsets[row + 1]
    marked_count = 0
    for index in range(start, stop):
        marked_count += table.marks[table.rows.items[np.uint64(index)]] == mark
    return marked_count == length and stop - start == length


@kernel
def merge_rows(table: BasketTable, baskets: Baskets, first: int, position: int) -> int:
    """Add the rows of `baskets` from `first` to `table`, summing the weights of equal rows.

    `position` is the number of input rows before `baskets`. Returns the index of the first row that
    did not fit, or the number of rows.
    """
    offsets, items, weights = baskets
    slots, rows, slot_mask = table.slots, table.rows, np.uint64(len(table.slots) - 1)
    for row in range(first, len(weights)):
        start, length, mark = offsets[row], offsets[row + 1] - offsets[row], position + row + 1
        hash_sum = 0  # a sum, because items are in any order
        for index in range(start, start + length):
            item = items[np.uint64(index)]
            table.marks[item] = mark
            hash_sum += hash_key(np.uint64(item) + np.uint64(1))
        row_hash = np.uint32(hash_sum)
        slot = np.uint64(row_hash) & slot_mask
        while slots[slot] and not (
            table.hashes[slots[slot] - 1] == row_hash
            and _has_marked_items(table, slots[slot] - 1, length, mark)
        ):
            slot = (slot + np.uint64(1)) & slot_mask
        if slots[slot]:
            rows.weights[slots[slot] - 1] += weights[row]
            continue
        size = table.size[0]
        end = rows.offsets[size]
        if size == len(table.hashes) or end + length > len(rows.items):
            return row
        for index in range(length):
            rows.items[np.uint64(end + index)] = items[np.uint64(start + index)]
        rows.offsets[size + 1], rows.weights[size] = end + length, weights[row]
        table.hashes[size] = row_hash
        table.size[0] = slots[slot] = size + 1
    return len(weights)
