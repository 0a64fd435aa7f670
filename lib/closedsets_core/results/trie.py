"""Construction of a prefix trie within a memory budget."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Itemsets, UInt32s, count_rows
from closedsets_core.errors import RunError
from closedsets_core.kernels.results.index import PrefixTrie, insert_rows

MAX_ARRAY_LENGTH = 2**31
# The parent, the item, two hash slots, and one array of the final copy.
_BYTES_PER_NODE = 20


class ItemsetTotals(NamedTuple):
    """The size of a collection of itemsets."""

    set_count: int
    occurrence_count: int  # the sum of the lengths
    max_length: int


def sum_itemsets(blocks: Iterable[Itemsets]) -> ItemsetTotals:
    """Return the totals of `blocks`."""
    set_count = occurrence_count = max_length = 0
    for block in blocks:
        set_count += count_rows(block)
        occurrence_count += len(block.items)
        max_length = max(max_length, int(np.diff(block.offsets).max(initial=0)))
    return ItemsetTotals(set_count, occurrence_count, max_length)


def allocate_zeros(length: int) -> UInt32s:
    """Allocate an array of `length` zeros, which kernels index with 32 bits."""
    if length > MAX_ARRAY_LENGTH:
        raise RunError("There are too many itemsets to index. Raise the threshold.")
    return np.zeros(length, np.uint32)


def build_trie(
    iter_blocks: Callable[[], Iterable[Itemsets]],
    totals: ItemsetTotals,
    reserve: Callable[[int], None],
) -> tuple[PrefixTrie, UInt32s]:
    """Return the trie of the rows of `iter_blocks()`, and the node at which each row ends.

    `reserve` is called with the total bytes before each allocation, and raises if they do not fit.
    """
    capacity = 2 * totals.set_count + totals.max_length
    while True:
        capacity = min(capacity, totals.occurrence_count) + 1
        reserve(_BYTES_PER_NODE * capacity + 4 * totals.set_count)
        trie = PrefixTrie(allocate_zeros(capacity), allocate_zeros(capacity))
        slots, end_nodes = allocate_zeros(2 * capacity), allocate_zeros(totals.set_count)
        node_count, start = 1, 0
        for block in iter_blocks():
            stop = start + count_rows(block)
            node_count = insert_rows(
                trie, slots, node_count, block.offsets, block.items, end_nodes[start:stop]
            )
            if not node_count:
                break
            start = stop
        del slots
        if node_count:
            return PrefixTrie(*(column[:node_count].copy() for column in trie)), end_nodes
        del trie, end_nodes
        capacity *= 2
