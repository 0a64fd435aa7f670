"""The number of paths in a closure index, which is the number of frequent itemsets."""

import numpy as np

from closedsets_core.blocks import compute_offsets, get_byte_size
from closedsets_core.errors import Option
from closedsets_core.kernels.results.frequent import ItemsetFilter
from closedsets_core.kernels.results.index import ClosureIndex
from closedsets_core.results.index import IndexTooLargeError

# The sort order and the source of an edge, with their temporary arrays.
_BYTES_PER_EDGE = 20
_PYTHON_INTEGER_BYTES = 40


def count_paths(index: ClosureIndex, itemset_filter: ItemsetFilter, memory: int) -> int:
    """Count the itemsets of `index` that pass the length and item conditions of the filter.

    A dynamic program takes the items by descending rank, and keeps the number of paths to each
    state for each length. Raises `IndexTooLargeError` if it and `index` exceed `memory` bytes.
    """
    state_count, longest_length = len(index.counts), int(index.lengths.max())
    min_length = max(1, itemset_filter.min_length)
    required = set(itemset_filter.required.tolist())
    if min_length > longest_length:
        return 0
    # Without an effective maximum, the last row accumulates all lengths from `min_length` up.
    has_maximum = itemset_filter.max_length < longest_length
    last_length = itemset_filter.max_length if has_maximum else min_length

    fits_int64 = state_count << longest_length < 2**63
    entry_bytes = 8 if fits_int64 else _PYTHON_INTEGER_BYTES + longest_length // 7
    # The table, and two temporary copies of a part of it.
    table_bytes = 3 * entry_bytes * state_count * (last_length + 1)
    if get_byte_size(index) + _BYTES_PER_EDGE * len(index.items) + table_bytes > memory:
        raise IndexTooLargeError(
            "The table for counting frequent itemsets does not fit in the memory limit. Raise ",
            Option("memory"),
            ".",
        )

    by_start = np.argsort(index.starts).astype(np.uint32)
    sources = np.repeat(by_start, (index.stops - index.starts)[by_start])
    edge_order = np.argsort(index.items)
    item_offsets = compute_offsets(np.bincount(index.items))
    items = np.flatnonzero(np.diff(item_offsets))[::-1].tolist()
    if not required.issubset(items):
        return 0

    path_counts = np.zeros((last_length + 1, state_count), np.int64 if fits_int64 else object)
    path_counts[0, 0] = 1
    for item in items:
        if item < itemset_filter.min_last_rank:
            path_counts[0, 0] = 0
        edges = edge_order[item_offsets[item] : item_offsets[item + 1]]
        extended = path_counts[:, sources[edges]]
        if item in required:
            path_counts[:] = 0
        if not has_maximum:
            extended[-2] += extended[-1]
        targets = index.targets[edges]
        for length in np.flatnonzero(extended[:-1].any(axis=1)).tolist():
            np.add.at(path_counts[length + 1], targets, extended[length])
    return int(path_counts[min_length:].sum())
