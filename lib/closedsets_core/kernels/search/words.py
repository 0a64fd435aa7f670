"""WORDS, the representation of contexts of at most 64 baskets: each item's column is one word.

A row of weight `w` takes `w` bits, so a count is a population count. Candidates keep their
parent's order. The columns are followed by a vector of zeros, so that they can be read by vectors.
"""

import numpy as np

from closedsets_core.blocks import Words
from closedsets_core.kernels.decorators import inline, step
from closedsets_core.kernels.intrinsics import count_trailing_zeros, popcount
from closedsets_core.kernels.search.column_builder import get_column, get_row_weight
from closedsets_core.kernels.search.frames import (
    ACCEPTED,
    ALL_ONES,
    ARENA_FULL,
    CLOSED,
    FAULT_AROUND_WORDS,
    FREQUENT,
    MAXIMAL,
    ONE,
    REJECTED,
    WORDS,
    Arena,
    Frame,
    State,
    as_index,
    estimate_list_words,
    has_too_few_positives,
    track_resident,
)
from closedsets_core.kernels.vectors import (
    LANES,
    match_superset_lanes,
    store_and,
    store_word_vector,
)

# The base-2 logarithm of the word size.
_COMPRESSION_STEPS = 6


@inline
def start_words(frame: Frame, max_candidates: int, top: int) -> None:
    """Allocate the ranks of `max_candidates` candidates at word offset `top`, then the columns."""
    frame.representation = WORDS
    frame.ranks_offset = 2 * top
    frame.columns_offset = top + (max_candidates >> 1) + 1


@inline
def finish_words(arena: Arena, frame: Frame, item_count: int) -> None:
    """End `frame` after its first `item_count` columns."""
    frame.item_count = frame.untested_count = item_count
    store_word_vector(arena.words, frame.columns_offset + item_count, 0)
    frame.top = frame.columns_offset + item_count + LANES


@inline
def branch_words(arena: Arena, state: State, parent: Frame, child: Frame, candidate: int) -> int:
    """Build `child`, the branch of `parent` on `candidate`, and return the outcome.

    `child.count` and `child.length` must already include the candidate.
    """
    words, uint32s = arena.words, arena.uint32s
    columns, min_count = parent.columns_offset, state.min_count
    rows = words[as_index(columns + candidate)]
    has_closure = state.kind != FREQUENT
    first_check = columns + candidate + 1
    check_stop = columns + parent.item_count if has_closure else first_check
    for check in range(first_check, min(check_stop, columns + parent.untested_count), LANES):
        if match_superset_lanes(words, check, rows):
            state.work += 20 + check - first_check
            return REJECTED
    if parent.top + estimate_list_words(parent.item_count) > state.arena_limit:
        return ARENA_FULL
    state.work += 60 + 2 * parent.item_count

    start_words(child, candidate, parent.top)
    item_count, length = state.has_target, child.length
    if state.has_target:
        column = words[as_index(child.columns_offset)] = words[as_index(columns)] & rows
        uint32s[as_index(child.ranks_offset)], child.positive_count = 0, popcount(column)
        if has_too_few_positives(state, child):
            return REJECTED
    child_columns, child_ranks = child.columns_offset, child.ranks_offset
    ranks = parent.ranks_offset
    for item in range(state.has_target, candidate):
        column, rank = words[as_index(columns + item)] & rows, uint32s[as_index(ranks + item)]
        arena.itemset[as_index(length)] = uint32s[as_index(child_ranks + item_count)] = rank
        words[as_index(child_columns + item_count)] = column
        is_in_closure = (column == rows) & has_closure
        length += is_in_closure
        item_count += (not is_in_closure) & (popcount(column) >= min_count)
    child.length, child.candidate_count = length, item_count
    if item_count or state.kind == MAXIMAL:
        finish_words(arena, child, _copy_checks(words, state, child, rows, first_check, check_stop))
        if state.kind == CLOSED:
            _remove_rejected_candidates(arena, state, child)
    return ACCEPTED


@inline
def _copy_checks(
    words: Words, state: State, child: Frame, rows: np.uint64, first: int, stop: int
) -> int:
    """Append the relevant checks in `words[first:stop]` to `child`, and return its item count.

    A check that lacks a row with all the candidates cannot be in any closure below `child`.
    """
    columns, item_count, min_count = child.columns_offset, child.candidate_count, state.min_count
    common_rows = rows if state.kind == CLOSED else np.uint64(0)
    for item in range(item_count):
        common_rows &= words[as_index(columns + item)]
    if not common_rows:
        for check in range(first, stop):
            column = words[as_index(columns + item_count)] = words[as_index(check)] & rows
            item_count += popcount(column) >= min_count
        return item_count
    for group in range(first, stop, 64):
        matches = np.uint64(0)
        for lane in range(0, min(64, stop - group), LANES):
            matches |= np.uint64(match_superset_lanes(words, group + lane, common_rows) << lane)
        while matches:
            column = words[as_index(group + count_trailing_zeros(matches))] & rows
            matches &= matches - ONE
            words[as_index(columns + item_count)] = column
            item_count += popcount(column) >= min_count
    return item_count


@inline
def _remove_rejected_candidates(arena: Arena, state: State, frame: Frame) -> None:
    """Remove each candidate whose column is within a check's: any set with it is a duplicate."""
    words, uint32s = arena.words, arena.uint32s
    columns, ranks = frame.columns_offset, frame.ranks_offset
    first_check, check_stop = columns + frame.candidate_count, columns + frame.item_count
    if first_check == check_stop:
        return
    candidate_count = state.has_target
    for item in range(candidate_count, frame.candidate_count):
        column, matches = words[as_index(columns + item)], 0
        for check in range(first_check, check_stop, LANES):
            matches |= match_superset_lanes(words, check, column)
        words[as_index(columns + candidate_count)] = column
        uint32s[as_index(ranks + candidate_count)] = uint32s[as_index(ranks + item)]
        candidate_count += matches == 0
    removed_count = frame.candidate_count - candidate_count
    for check in range(first_check, check_stop, LANES):
        store_and(words, check - removed_count, check, check)
    finish_words(arena, frame, frame.item_count - removed_count)
    frame.candidate_count = frame.untested_count = candidate_count


@inline
def make_row_bits(weight: int, first_bit: int) -> np.uint64:
    """Return the bits of a row: `weight` consecutive ones, starting at `first_bit`."""
    return ALL_ONES >> np.uint64(64 - weight) << np.uint64(first_bit)


@inline
def _plan_compression(mask: np.uint64, moves: Words) -> None:
    """Set `moves[i]` to the bits that step `i` of `_compress_bits` shifts right by `2**i`.

    Each bit of `mask` moves by the number of zeros below it, one binary digit in each step.
    """
    zeros = ~mask << ONE
    for index in range(_COMPRESSION_STEPS):
        parity = zeros
        for shift in range(_COMPRESSION_STEPS):
            parity ^= parity << (ONE << as_index(shift))
        move = moves[index] = parity & mask
        mask = mask ^ move | move >> (ONE << as_index(index))
        zeros &= ~parity


@inline
def _compress_bits(bits: np.uint64, moves: Words) -> np.uint64:
    """Pack `bits`, a subset of the mask that `moves` was planned for, into the lowest positions."""
    for index in range(_COMPRESSION_STEPS):
        moving = bits & moves[index]
        bits = bits ^ moving | moving >> (ONE << as_index(index))
    return bits


@step
def convert_columns_to_words(arena: Arena, state: State, frame: Frame) -> None:
    """Convert a COLUMNS `frame` of at most 64 baskets to WORDS, at its top."""
    words, moves, columns, basket_count = arena.words, arena.keys, frame.top, 0
    for item in range(0, frame.item_count, LANES):
        store_word_vector(words, columns + item, 0)
    for word in range(LANES * frame.vector_count):
        rows = words[as_index(frame.rows_offset + word)]
        if not rows:
            continue
        _plan_compression(rows, moves)
        # Multiplying by `copies` repeats the packed rows once for each basket of their weight.
        copies = np.uint64(0)
        for _ in range(get_row_weight(words, frame, word)):
            copies |= ONE << as_index(basket_count)
            basket_count += popcount(rows)
        for item in range(frame.item_count):
            column = get_column(arena, frame, item)
            packed = _compress_bits(words[as_index(column + word)] & rows, moves)
            words[as_index(columns + item)] |= packed * copies
            track_resident(words, state, column, columns, FAULT_AROUND_WORDS)
    frame.representation, frame.columns_offset = WORDS, columns
    finish_words(arena, frame, frame.item_count)
