"""ROWS, the representation of sparse contexts: rows of items, and a row list for each candidate.

A branch reads only the rows of its candidate, and stores them in the cheapest representation.
`row_builder.py` describes the memory layout.
"""

import numpy as np

from closedsets_core.kernels.decorators import inline, signed, step
from closedsets_core.kernels.intrinsics import popcount
from closedsets_core.kernels.search.column_builder import Builder
from closedsets_core.kernels.search.compaction import FORCING_BIAS
from closedsets_core.kernels.search.context_builder import add_basket, finish_context, start_context
from closedsets_core.kernels.search.frames import (
    ACCEPTED,
    ARENA_FULL,
    FREQUENT,
    LOW_32_BITS,
    REJECTED,
    ROWS,
    Arena,
    Frame,
    State,
    as_index,
    can_extend,
    estimate_list_words,
    has_too_few_positives,
    init_frame,
    needs_only_counts,
)
from closedsets_core.kernels.search.item_counts import count_row_items, prefetch_row
from closedsets_core.kernels.search.key_sort import sort_keys
from closedsets_core.kernels.search.products import encode_rows
from closedsets_core.kernels.search.row_builder import (
    WEIGHT,
    estimate_row_words,
    get_row_items,
    get_row_list,
)
from closedsets_core.kernels.search.words import finish_words, start_words
from closedsets_core.kernels.vectors import VECTOR_BITS


@inline
def estimate_column_speedup(
    row_count: float, pair_count: float, candidate_count: float, item_count: float
) -> float:
    """Return the cost of branching on every candidate in ROWS, divided by the cost in COLUMNS.

    `pair_count` is the sum over the rows of their number of candidates times their length.
    """
    row_cost = pair_count + 50 * candidate_count
    intersections = candidate_count * (candidate_count / 2 + item_count / 2)
    build_cost = row_count * (10 + item_count / 16) + 1000
    return row_cost / (intersections * (2 + row_count / VECTOR_BITS) + build_cost)


@step
def branch_rows(
    arena: Arena, state: State, builder: Builder, parent: Frame, child: Frame, candidate: int
) -> int:
    """Build `child`, the branch of `parent` on `candidate`, and return the outcome.

    `child.count` and `child.length` must already include the candidate.
    """
    uint32s, keys, counts, active = arena.uint32s, arena.keys, arena.item_counts, arena.active_items
    count, has_closure = child.count, state.kind != FREQUENT
    needs_baskets = not needs_only_counts(state, child)
    as_bitsets = count <= state.word_limit and needs_baskets
    active_count, length_sum, square_sum, target_value = count_row_items(
        arena, state, parent, candidate, as_bitsets
    )
    counts[0] += target_value
    child.positive_count = popcount(target_value) if as_bitsets else signed(target_value)
    state.work += 100 + 6 * length_sum + 12 * active_count

    # Candidates go to `keys`, checks stay in `active`, and the closure goes to the itemset.
    keys[0], candidate_count, candidate_sum = 0, state.has_target, child.positive_count
    check_count = check_sum = duplicate_count = 0
    length = child.length
    for index in range(active_count):
        item = active[as_index(index)]
        value = counts[item]
        item_count = popcount(value) if as_bitsets else signed(value)
        is_in_closure = (item_count == count) & has_closure
        is_candidate = (item < candidate) & (not is_in_closure)
        is_check = (item > candidate) & has_closure & (not is_in_closure)
        counts[item] = value * np.uint64(is_candidate | is_check)
        duplicate_count += is_in_closure & (item > candidate)
        rank = uint32s[as_index(parent.ranks_offset + min(item, candidate))]
        arena.itemset[as_index(length)] = rank
        length += is_in_closure & (item < candidate)
        keys[as_index(candidate_count)] = (count - item_count) << 32 | item
        candidate_count += is_candidate
        candidate_sum += item_count * is_candidate
        active[as_index(check_count)] = item
        check_count += is_check
        check_sum += item_count * is_check
    child.length, child.candidate_count = length, candidate_count
    child.item_count = candidate_count + check_count

    outcome = REJECTED if duplicate_count or has_too_few_positives(state, child) else ACCEPTED
    needs_context = outcome == ACCEPTED and can_extend(state, child)
    if needs_context and parent.top + estimate_list_words(child.item_count) > state.arena_limit:
        outcome, needs_context = ARENA_FULL, False
    sorted_keys = sort_keys(keys, candidate_count) if needs_context and needs_baskets else 0
    for index in range(candidate_count):
        active[as_index(check_count + index)] = keys[as_index(sorted_keys + index)] & LOW_32_BITS

    if needs_context and as_bitsets:
        _build_words(arena, parent, child)
    elif needs_context:
        _build_item_lists(arena, parent, child)
        if state.uses_products:
            if not encode_rows(arena, state, builder, parent, child, candidate):
                outcome = ARENA_FULL
        elif needs_baskets:
            row_count = len(get_row_list(uint32s, parent, candidate))
            skew = square_sum / length_sum / length_sum * row_count
            item_sum = candidate_sum + check_sum
            pair_count = skew * row_count * (candidate_sum / count) * (item_sum / count)
            speedup = estimate_column_speedup(
                row_count, pair_count, candidate_count, child.item_count
            )
            row_words = estimate_row_words(row_count, min(length_sum, item_sum))
            as_columns = (
                state.column_bias >= FORCING_BIAS
                or speedup * state.column_bias > 100
                or child.top + row_words > state.arena_limit
            )
            if not _project_rows(arena, state, builder, parent, child, candidate, as_columns):
                outcome = ARENA_FULL
    for index in range(candidate_count + check_count):
        counts[active[as_index(index)]] = 0
    return outcome


@inline
def _get_parent_item(arena: Arena, child: Frame, item: int) -> int:
    """Map `item` of `child` to its parent's. `arena.active_items` has checks, then candidates."""
    check_count = child.item_count - child.candidate_count
    index = item + check_count if item < child.candidate_count else item - child.candidate_count
    return arena.active_items[as_index(index)]


@inline
def _build_words(arena: Arena, parent: Frame, child: Frame) -> None:
    """Store the bitsets in `arena.item_counts` as the columns of `child`."""
    start_words(child, child.candidate_count, parent.top)
    for item in range(child.item_count):
        source = _get_parent_item(arena, child, item)
        arena.words[as_index(child.columns_offset + item)] = arena.item_counts[as_index(source)]
        if item < child.candidate_count:
            rank = arena.uint32s[as_index(parent.ranks_offset + source)]
            arena.uint32s[as_index(child.ranks_offset + item)] = rank
    finish_words(arena, child, child.item_count)


@inline
def _build_item_lists(arena: Arena, parent: Frame, child: Frame) -> None:
    """Store the ranks and counts of `child`, and put the map for `add_basket` in `item_counts`."""
    uint32s, counts = arena.uint32s, arena.item_counts
    init_frame(child, ROWS, child.candidate_count, child.item_count, parent.top)
    for item in range(child.item_count):
        source = _get_parent_item(arena, child, item)
        if item < child.candidate_count:
            rank = uint32s[as_index(parent.ranks_offset + source)]
            uint32s[as_index(child.ranks_offset + item)] = rank
            uint32s[as_index(child.counts_offset + item)] = counts[as_index(source)]
        counts[as_index(source)] = item + 1


@inline
def _project_rows(
    arena: Arena,
    state: State,
    builder: Builder,
    parent: Frame,
    child: Frame,
    candidate: int,
    as_columns: bool,
) -> bool:
    """Store the rows of `parent` that contain `candidate` in `child`. Return whether they fit."""
    uint32s = arena.uint32s
    entries = get_row_list(uint32s, parent, candidate)
    if not start_context(arena, state, builder, child, as_columns, len(entries)):
        return False
    for entry in entries:
        prefetch_row(uint32s, parent.rows_offset, entry, entries.stop)
        row = parent.rows_offset + uint32s[as_index(entry)]
        items, weight = get_row_items(uint32s, row), uint32s[as_index(row + WEIGHT)]
        add_basket(arena, state, builder, child, uint32s, items.start, items.stop, weight)
    return finish_context(arena, state, builder, child)
