"""The closure index: an automaton that maps an itemset to its closure.

The automaton reads an itemset by descending rank, that is, least frequent item first. State 0 is
the empty set. The other states are the closed sets, by descending count, and the closure of an
itemset is its first superset in that order. A state has an edge for each item that can follow, so
the paths from state 0 are exactly the frequent itemsets.
"""

from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Int64s, Itemsets, UInt32s, Words
from closedsets_core.kernels.decorators import inline, kernel, signed, step

# Error codes of `link_states`.
EDGE_OVERFLOW, STACK_OVERFLOW = -1, -2

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class ClosureIndex(NamedTuple):
    """The edges of state `s` are `starts[s]:stops[s]`, by ascending item."""

    counts: UInt32s  # (states,)
    lengths: UInt32s  # (states,)
    starts: UInt32s  # (states,)
    stops: UInt32s  # (states,)
    items: UInt32s  # (edges,)
    targets: UInt32s  # (edges,) states


class PrefixTrie(NamedTuple):
    """The distinct prefixes of some rows of items. Node 0 is the empty prefix."""

    parents: UInt32s  # (nodes,)
    items: UInt32s  # (nodes,) the last item of the prefix


class ContextStack(NamedTuple):
    """A stack of contexts. An entry is a prefix that can follow, and the first state with it."""

    nodes: UInt32s  # (entries,)
    states: UInt32s  # (entries,) ascending within a context
    offsets: UInt32s  # (contexts + 1,) into the entries


class LinkScratch(NamedTuple):
    """The working memory of `link_states`."""

    visit_stamps: UInt32s  # (nodes,) 1 + the last state that visited the node
    item_counts: UInt32s  # (items,) all zero between states
    distinct_items: UInt32s  # (items,)


@inline
def find_lower_bound(values: UInt32s, low: int, high: int, value: int) -> int:
    """Return the first index in ascending `values[low:high]` with at least `value`, or `high`."""
    size = high - low
    while size > 1:
        half = size >> 1
        low += half * (values[np.uint32(low + half - 1)] < value)  # no branch to mispredict
        size -= half
    return low + (size > 0 and values[np.uint32(low)] < value)


@inline
def find_first_edge(index: ClosureIndex, state: int, min_item: int) -> int:
    """Return the first edge of `state` whose item is at least `min_item`."""
    start, stop = signed(index.starts[np.uint32(state)]), signed(index.stops[np.uint32(state)])
    # Items are distinct, so the edge is at most this one, and equal if no lower rank is missing.
    last = start + min_item
    if last < stop and index.items[np.uint32(last)] == min_item:
        return last
    return find_lower_bound(index.items, start, min(stop, last), min_item)


@inline
def follow_edge(index: ClosureIndex, state: int, item: int) -> int:
    """Return the state after `item`, which has the lowest rank so far, or 0 if it is infrequent."""
    edge = np.uint32(find_first_edge(index, state, item))
    if edge < index.stops[np.uint32(state)] and index.items[edge] == item:
        return index.targets[edge]
    return 0


@kernel
def find_closures(index: ClosureIndex, itemsets: Itemsets, states: UInt32s) -> None:
    """Set `states` (rows,) to the state of each itemset, or to 0 if it is empty or infrequent."""
    for row in range(len(states)):
        state = 0
        for position in range(itemsets.offsets[row + 1] - 1, itemsets.offsets[row] - 1, -1):
            state = follow_edge(index, state, itemsets.items[position])
            if state == 0:
                break
        states[row] = state


@kernel
def list_incoming_edges(
    index: ClosureIndex, itemsets: Itemsets, length: int, keys: Words, counts: UInt32s
) -> int:
    """List the last edge on the path of each itemset of `length` items. Returns their number.

    `index` has all shorter itemsets. `keys` gets `source << 32 | item`, and `counts` the count.
    """
    size = 0
    for row in range(len(itemsets.counts)):
        start, stop = itemsets.offsets[row], itemsets.offsets[row + 1]
        if stop - start == length:
            state = 0
            for position in range(stop - 1, start, -1):
                state = follow_edge(index, state, itemsets.items[position])
            keys[size] = np.uint64(state) << np.uint64(32) | np.uint64(itemsets.items[start])
            counts[size] = itemsets.counts[row]
            size += 1
    return size


@kernel
def insert_rows(
    trie: PrefixTrie,
    slots: UInt32s,
    node_count: int,
    offsets: Int64s,
    items: UInt32s,
    end_nodes: UInt32s,
) -> int:
    """Insert the rows of `items` into `trie`, and set `end_nodes` (rows,) to their last nodes.

    `slots` is a hash table from (parent, item) to node, longer than the trie's capacity. Returns
    the new `node_count`, or 0 if the trie is full.
    """
    for row in range(len(end_nodes)):
        node = np.uint32(0)
        for position in range(offsets[row], offsets[row + 1]):
            item = items[position]
            key = (np.uint64(node) << np.uint64(32) | np.uint64(item)) * _HASH_MULTIPLIER
            key = (key ^ key >> np.uint64(32)) * _HASH_MULTIPLIER
            slot = signed((key >> np.uint64(33)) * np.uint64(len(slots)) >> np.uint64(31))
            while slots[slot]:
                if trie.parents[slots[slot]] == node and trie.items[slots[slot]] == item:
                    break
                slot = slot + 1 if slot + 1 < len(slots) else 0
            if not slots[slot]:
                if node_count == len(trie.parents):
                    return 0
                trie.parents[node_count], trie.items[node_count] = node, item
                slots[slot] = node_count
                node_count += 1
            node = slots[slot]
        end_nodes[row] = node
    return node_count


@step
def sort_range(values: UInt32s, start: int, stop: int) -> None:
    """Sort `values[start:stop]` in place, by Shell sort."""
    gap = stop - start
    while gap > 1:
        gap = gap * 5 // 11 if gap > 12 else 1
        for source in range(start + gap, stop):
            value, target = values[source], source
            while target >= start + gap and values[target - gap] > value:
                values[target] = values[target - gap]
                target -= gap
            values[target] = value


@step
def _collect_ancestors(
    trie: PrefixTrie, stack: ContextStack, scratch: LinkScratch, start: int, stop: int, stamp: int
) -> int:
    """Copy the nodes of entries `start:stop`, and their ancestors, to the far end of `stack`.

    Entries are in the order of their states, so the first visit to a node has its first state.
    Returns the number of nodes, or -1 if they could not be copied back to `start` without overlap.
    """
    node_count, last = 0, len(stack.nodes) - 1
    for entry in range(start, stop):
        node = stack.nodes[entry]
        while node and scratch.visit_stamps[node] != stamp:
            target = last - node_count
            if target < max(stop, start + node_count + 1):
                return -1
            scratch.visit_stamps[node] = stamp
            stack.nodes[target], stack.states[target] = node, stack.states[entry]
            node_count += 1
            node = trie.parents[node]
    return node_count


@step
def _push_contexts(
    trie: PrefixTrie, stack: ContextStack, scratch: LinkScratch, top: int, node_count: int
) -> int:
    """Replace context `top` by one context for each item of the `node_count` collected nodes.

    Returns the number of these items, which are left ascending in `scratch.distinct_items`.
    """
    cursors, distinct_items = scratch.item_counts, scratch.distinct_items
    last, item_count, offset = len(stack.nodes) - 1, 0, signed(stack.offsets[top])
    for entry in range(last, last - node_count, -1):
        item = trie.items[stack.nodes[entry]]
        if not cursors[item]:
            distinct_items[item_count] = item
            item_count += 1
        cursors[item] += 1
    sort_range(distinct_items, 0, item_count)
    for position in range(item_count):
        size, cursors[distinct_items[position]] = cursors[distinct_items[position]], offset
        offset += size
        stack.offsets[top + position + 1] = offset
    for entry in range(last, last - node_count, -1):
        node = stack.nodes[entry]
        target = cursors[trie.items[node]]
        cursors[trie.items[node]] += 1
        stack.nodes[target], stack.states[target] = trie.parents[node], stack.states[entry]
    for position in range(item_count):
        cursors[distinct_items[position]] = 0
    return item_count


@kernel
def link_states(
    index: ClosureIndex, trie: PrefixTrie, stack: ContextStack, scratch: LinkScratch
) -> int:
    """Fill in the edges of `index`. Returns their number, or an overflow code.

    `stack` starts with the context of state 0. High ranks are visited first, so a state is first
    reached by the path after which the most items can follow.
    """
    edge_count, top = 0, 1
    while top:
        top -= 1
        start, stop = signed(stack.offsets[top]), signed(stack.offsets[top + 1])
        state = signed(stack.states[start])
        if index.stops[state]:
            continue
        node_count = _collect_ancestors(trie, stack, scratch, start, stop, state + 1)
        if node_count < 0:
            return STACK_OVERFLOW
        item_count = _push_contexts(trie, stack, scratch, top, node_count)
        if edge_count + item_count > len(index.items):
            return EDGE_OVERFLOW
        for position in range(item_count):
            index.items[edge_count + position] = scratch.distinct_items[position]
            index.targets[edge_count + position] = stack.states[stack.offsets[top + position]]
        index.starts[state], index.stops[state] = edge_count, edge_count + item_count
        edge_count += item_count
        top += item_count
    return edge_count
