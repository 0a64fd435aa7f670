"""Enumeration of the paths of a closure index, which are the frequent itemsets."""

from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Int64s, Itemsets, UInt32s
from closedsets_core.kernels.decorators import inline, kernel, signed
from closedsets_core.kernels.results.index import ClosureIndex, find_first_edge


class ItemsetFilter(NamedTuple):
    """The conditions on an enumerated itemset."""

    min_length: int
    max_length: int
    required: UInt32s  # ascending ranks
    min_count: int = 1
    min_last_rank: int = 0  # of the itemset's least frequent item
    min_count_ratio: float = 0.0  # of the itemset's count to that item's


class PathCursor(NamedTuple):
    """The state of a paused depth-first traversal."""

    depth: Int64s  # (1,) -1 after the traversal has finished
    states: Int64s  # (max_length + 1,) by depth, like the arrays below
    next_edges: Int64s  # -1 at depth 0 before the traversal has started
    items: Int64s  # the item of the incoming edge; at depth 0, an exclusive bound on the ranks
    missing_counts: Int64s  # the number of required items that are not yet on the path


@inline
def _find_start_edge(
    index: ClosureIndex, itemset_filter: ItemsetFilter, cursor: PathCursor, depth: int
) -> int:
    """Return the first edge at `depth` that skips no required item and can reach `min_length`."""
    state, missing_count = cursor.states[depth], cursor.missing_counts[depth]
    edge = signed(index.starts[state]) + max(0, itemset_filter.min_length - depth - 1)
    if missing_count:
        edge = max(edge, find_first_edge(index, state, itemset_filter.required[missing_count - 1]))
    return edge


@kernel
def list_frequent_sets(
    index: ClosureIndex, itemset_filter: ItemsetFilter, cursor: PathCursor, output: Itemsets
) -> int:
    """Resume the traversal at `cursor` until `output` is full. Returns the number of rows."""
    depth, row_count, item_count = cursor.depth[0], 0, 0
    if cursor.next_edges[0] < 0:
        cursor.next_edges[0] = max(
            _find_start_edge(index, itemset_filter, cursor, 0),
            find_first_edge(index, 0, itemset_filter.min_last_rank),
        )
    while depth >= 0 and row_count < len(output.counts) and item_count + depth < len(output.items):
        edge, missing_count = cursor.next_edges[depth], cursor.missing_counts[depth]
        if edge >= index.stops[cursor.states[depth]] or index.items[edge] >= cursor.items[depth]:
            depth -= 1
            continue
        cursor.next_edges[depth] += 1
        item, state = index.items[edge], index.targets[edge]
        count = index.counts[state]
        if count < itemset_filter.min_count or (
            depth and count < itemset_filter.min_count_ratio * index.counts[cursor.states[1]]
        ):
            continue
        if missing_count and item == itemset_filter.required[missing_count - 1]:
            missing_count -= 1
        length = depth + 1
        if length + missing_count > itemset_filter.max_length:
            depth -= 1
            continue
        cursor.items[length] = item
        if not missing_count and length >= itemset_filter.min_length:
            for offset in range(length):
                path_item = cursor.items[np.uint64(length - offset)]
                output.items[np.uint64(item_count + offset)] = path_item
            output.counts[row_count] = count
            item_count += length
            row_count += 1
            output.offsets[row_count] = item_count
        if length < itemset_filter.max_length:
            depth = length
            cursor.states[depth], cursor.missing_counts[depth] = state, missing_count
            cursor.next_edges[depth] = _find_start_edge(index, itemset_filter, cursor, depth)
    cursor.depth[0] = depth
    return row_count
