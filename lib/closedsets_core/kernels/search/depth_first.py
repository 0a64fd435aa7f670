"""The search loop. Its stack is explicit, so it can pause and resume."""

from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Baskets, Int64s, Itemsets, UInt32s
from closedsets_core.kernels.decorators import inline, kernel, signed
from closedsets_core.kernels.intrinsics import popcount
from closedsets_core.kernels.search.column_builder import Builder, Builders
from closedsets_core.kernels.search.columns import branch_columns
from closedsets_core.kernels.search.compaction import (
    compact_columns,
    record_subtree_cost,
    should_compact,
)
from closedsets_core.kernels.search.context_builder import add_basket, finish_context, start_context
from closedsets_core.kernels.search.frames import (
    ACCEPTED,
    ARENA_FULL,
    COLUMNS,
    FREQUENT,
    HASH_MULTIPLIER,
    MAXIMAL,
    ROWS,
    WORDS,
    Arena,
    Frame,
    Frames,
    State,
    States,
    as_index,
    can_extend,
    init_frame,
    needs_only_counts,
)
from closedsets_core.kernels.search.output import emit_itemset, extend_sorted_prefixes
from closedsets_core.kernels.search.products import branch_products
from closedsets_core.kernels.search.rows import branch_rows
from closedsets_core.kernels.search.words import branch_words, convert_columns_to_words

# The results of `advance_search`. The last two skip a subtree of the top frame's latest branch:
# - OUT_OF_MEMORY: the caller must mine that branch.
# - POWER_SET: the branch's itemset is frequent with every subset of its candidates, and the caller
#   must count those supersets, whose number can exceed 64 bits. The branch is the next frame.
FINISHED, PAUSED, OUT_OF_MEMORY, POWER_SET = range(4)

# The `path_hash` of a frame inside a subtree that belongs to this shard.
_ASSIGNED = -1
# Enumerating a smaller power set is faster than returning to Python.
_MIN_POWER_SET_ITEMS = 10


class Search(NamedTuple):
    """All the memory of one thread's search."""

    arena: Arena
    states: States  # (1,)
    builders: Builders  # (1,)
    frames: Frames  # (root candidates + 2,): the stack
    subtree_costs: Int64s  # (65,): see `compaction.py`
    output: Itemsets  # the first `state.result_count` rows are valid


@inline
def _assign_shard(state: State, parent: Frame, child: Frame, rank: int) -> bool:
    """Set `child.path_hash` for the branch on `rank`, and return whether it is this shard's."""
    if parent.path_hash == _ASSIGNED:
        child.path_hash = _ASSIGNED
        return True
    mixed = np.uint64(parent.path_hash + rank + 1) * HASH_MULTIPLIER
    child.path_hash = signed(mixed >> np.uint64(24))
    return child.path_hash % state.shard_count == state.shard


@inline
def _is_result(state: State, frame: Frame) -> bool:
    """Return whether the itemset of an accepted `frame` has the requested kind and length."""
    if state.kind == MAXIMAL and (frame.candidate_count or frame.item_count):
        return False
    return state.min_length <= frame.length <= state.max_length


@inline
def _is_power_set(arena: Arena, frame: Frame) -> bool:
    """Return whether `frame` has many candidates, and all of them are in all of its baskets."""
    if frame.candidate_count < _MIN_POWER_SET_ITEMS or frame.representation == WORDS:
        return False
    return arena.uint32s[as_index(frame.counts_offset + frame.candidate_count - 1)] == frame.count


@inline
def _prepare_frame(search: Search, state: State, builder: Builder, depth: int) -> None:
    """Prepare the frame at `depth` for its branches, in the cheapest representation."""
    parent, frame = search.frames[as_index(depth - 1)], search.frames[as_index(depth)]
    if frame.representation == COLUMNS and not needs_only_counts(state, frame):
        if frame.count <= state.word_limit:
            convert_columns_to_words(search.arena, state, frame)
        elif parent.representation == COLUMNS and should_compact(
            state, frame, search.subtree_costs
        ):
            compact_columns(search.arena, state, builder, frame)
    frame.cursor, frame.stop = state.has_target, frame.candidate_count
    frame.entry_intersections = state.intersection_count


@kernel
def advance_search(search: Search, work_limit: int) -> int:
    """Take branches until `search.output` is full or `work_limit` cycles are spent.

    At least one branch is taken. Returns FINISHED, PAUSED, OUT_OF_MEMORY or POWER_SET.
    `search.output` must have capacity for one more itemset of any length.
    """
    arena, frames, output, costs = search.arena, search.frames, search.output, search.subtree_costs
    state, builder, uint32s = search.states[0], search.builders[0], search.arena.uint32s
    max_rows, max_items = len(output.counts), len(output.items) - len(arena.itemset)
    deadline, depth = state.work + work_limit, state.depth
    is_counting_frequent = state.is_counting and state.kind == FREQUENT
    status = PAUSED
    while status == PAUSED:
        parent, child = frames[as_index(depth)], frames[as_index(depth + 1)]
        candidate = parent.cursor
        if candidate >= parent.stop:
            if depth == 0:
                status = FINISHED
                break
            if parent.representation == COLUMNS:
                record_subtree_cost(state, parent, costs)
            depth -= 1
            continue
        parent.cursor += 1
        if parent.representation == WORDS:
            child.count = popcount(arena.words[as_index(parent.columns_offset + candidate)])
        else:
            child.count = uint32s[as_index(parent.counts_offset + candidate)]
        child.length = parent.length + 1
        if child.count < state.min_count or child.length + candidate < state.min_length:
            continue

        rank = uint32s[as_index(parent.ranks_offset + candidate)]
        arena.itemset[as_index(parent.length)] = rank
        is_assigned = _assign_shard(state, parent, child, rank)
        # In a WORDS context the order of candidates depends on the order of rows, which differs
        # between shards.
        if depth + 1 >= state.shard_depth or child.count <= state.word_limit:
            if not is_assigned:
                continue
            child.path_hash = _ASSIGNED

        if needs_only_counts(state, parent):
            outcome, child.candidate_count = ACCEPTED, 0
            state.work += 20
        elif parent.representation == WORDS:
            outcome = branch_words(arena, state, parent, child, candidate)
        elif parent.representation == ROWS:
            outcome = branch_rows(arena, state, builder, parent, child, candidate)
        elif parent.representation == COLUMNS:
            outcome = branch_columns(arena, state, parent, child, candidate, costs)
        else:
            outcome = branch_products(arena, state, builder, parent, child, candidate)

        if outcome == ARENA_FULL:
            status = OUT_OF_MEMORY
        elif outcome == ACCEPTED:
            if not state.is_counting:
                extend_sorted_prefixes(arena, parent.length, child.length)
            if is_assigned and depth >= state.skipped_depth and _is_result(state, child):
                if not state.is_counting:
                    emit_itemset(arena, state, output, child)
                state.result_count += 1
            if not can_extend(state, child):
                pass
            elif is_counting_frequent and needs_only_counts(state, child):
                state.result_count += child.candidate_count
            elif is_counting_frequent and _is_power_set(arena, child):
                status = POWER_SET
            else:
                depth += 1
                _prepare_frame(search, state, builder, depth)
        if state.work >= deadline:
            break
        if not state.is_counting and (
            state.result_count == max_rows
            or output.offsets[as_index(state.result_count)] >= max_items
        ):
            break
    state.depth = depth
    return status


@kernel
def init_root(search: Search, ranks: UInt32s, counts: UInt32s, top: int) -> None:
    """Store the candidates of `search.frames[0]` at word offset `top`.

    `ranks` and `counts` have shape (candidates,). The frame's `item_count` must be set.
    """
    uint32s, root = search.arena.uint32s, search.frames[0]
    init_frame(root, ROWS, len(ranks), root.item_count, top)
    for item in range(len(ranks)):
        uint32s[root.ranks_offset + item] = ranks[item]
        uint32s[root.counts_offset + item] = counts[item]


@kernel
def start_root(search: Search, as_columns: bool, row_count: int) -> bool:
    """Prepare the root for `row_count` rows with its `count`, and return whether they can fit."""
    state, builder, root = search.states[0], search.builders[0], search.frames[0]
    return start_context(search.arena, state, builder, root, as_columns, row_count)


@kernel
def add_to_root(search: Search, baskets: Baskets) -> None:
    """Add `baskets` to the root context. See `context_builder.py` for the mapping of ranks."""
    state, builder, root = search.states[0], search.builders[0], search.frames[0]
    offsets, items, weights = baskets
    for row in range(len(weights)):
        start, stop = offsets[row], offsets[row + 1]
        add_basket(search.arena, state, builder, root, items, start, stop, weights[row])


@kernel
def finish_root(search: Search) -> bool:
    """Finish the root context, and return whether it fits in the arena."""
    return finish_context(search.arena, search.states[0], search.builders[0], search.frames[0])
