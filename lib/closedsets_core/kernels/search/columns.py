"""COLUMNS, the representation of dense contexts: DCI_CLOSED on weighted bit columns.

A frame shares the columns of the ancestor that built them, and stores only the bitset of its own
rows. Every column and bitset has `frame.vector_count` vectors.
"""

from closedsets_core.blocks import Int64s, Words
from closedsets_core.kernels.decorators import inline, signed, step
from closedsets_core.kernels.search.column_builder import get_column
from closedsets_core.kernels.search.compaction import estimate_subtree_cost
from closedsets_core.kernels.search.frames import (
    ACCEPTED,
    ARENA_FULL,
    CLOSED,
    COLUMNS,
    FAULT_AROUND_WORDS,
    FREQUENT,
    HALF_WORD_BITS,
    LOW_32_BITS,
    MAXIMAL,
    REJECTED,
    Arena,
    Frame,
    State,
    as_index,
    estimate_list_words,
    has_too_few_positives,
    init_frame,
    round_up_to_vector,
    track_resident,
)
from closedsets_core.kernels.search.key_sort import sort_keys
from closedsets_core.kernels.vectors import (
    LANES,
    count_missing_baskets,
    has_missing_rows,
    store_and,
    store_word_vector,
)

# A long column is counted in chunks of this many vectors, and abandoned once it is infrequent.
_CHUNK_VECTORS = 32


@inline
def _contains_rows(words: Words, state: State, frame: Frame, column: int) -> bool:
    """Return whether the column at word offset `column` contains every row of `frame`."""
    word, stop, rows = 0, LANES * frame.vector_count, frame.rows_offset
    while word < stop and not has_missing_rows(words, rows + word, column + word):
        word += LANES
    if frame.vector_count > _CHUNK_VECTORS:
        track_resident(words, state, column, rows + stop, word + FAULT_AROUND_WORDS)
    return word == stop


@step
def _count_missing_in_chunks(
    words: Words, state: State, frame: Frame, column: int, max_missing: int
) -> int:
    missing = first = 0
    while first < frame.vector_count and missing <= max_missing:
        size, word = min(_CHUNK_VECTORS, frame.vector_count - first), LANES * first
        missing += count_missing_baskets(
            words, frame.rows_offset + word, column + word, frame.shifts_offset + first, size
        )
        first += size
    stop = frame.rows_offset + LANES * frame.vector_count
    track_resident(words, state, column, stop, LANES * first + FAULT_AROUND_WORDS)
    return missing


@inline
def _count_missing(words: Words, state: State, frame: Frame, column: int, max_missing: int) -> int:
    """Return how many baskets of `frame` are not in `column`; exact only up to `max_missing`."""
    if frame.vector_count > _CHUNK_VECTORS:
        return _count_missing_in_chunks(words, state, frame, column, max_missing)
    return count_missing_baskets(
        words, frame.rows_offset, column, frame.shifts_offset, frame.vector_count
    )


@inline
def branch_columns(
    arena: Arena, state: State, parent: Frame, child: Frame, candidate: int, subtree_costs: Int64s
) -> int:
    """Build `child`, the branch of `parent` on `candidate`, and return the outcome.

    `child.count` and `child.length` must already include the candidate.
    """
    words, uint32s, keys = arena.words, arena.uint32s, arena.keys
    rows = child.rows_offset = round_up_to_vector(parent.top)
    child.vector_count, child.shifts_offset = parent.vector_count, parent.shifts_offset
    top = rows + LANES * child.vector_count
    # The second list is for `convert_columns_to_words`.
    if top + 2 * estimate_list_words(parent.item_count) > state.arena_limit:
        return ARENA_FULL
    column = get_column(arena, parent, candidate)
    for word in range(0, LANES * child.vector_count, LANES):
        store_and(words, rows + word, parent.rows_offset + word, column + word)
    if child.vector_count > _CHUNK_VECTORS:
        track_resident(words, state, column, top, 4 * (top - rows + FAULT_AROUND_WORDS))
    state.work += 4 * parent.item_count + (candidate + 1) * child.vector_count
    state.intersection_count += candidate + 1

    if state.has_target:
        negative_count = _count_missing(
            words, state, child, get_column(arena, parent, 0), child.count
        )
        keys[0], child.positive_count = 0, child.count - negative_count
        if has_too_few_positives(state, child):
            return REJECTED
    check_stop = candidate + 1 if state.kind == FREQUENT else parent.item_count
    for check in range(candidate + 1, check_stop):
        if _contains_rows(words, state, child, get_column(arena, parent, check)):
            return REJECTED
    if state.kind == CLOSED and child.length >= state.max_length:
        child.candidate_count = 0
        return _check_closed(arena, state, parent, child, candidate)

    # Items in every row join the closure. The other frequent ones go to `keys`, to be sorted.
    min_missing, max_missing = signed(state.kind != FREQUENT), child.count - state.min_count
    candidate_count, length = state.has_target, child.length
    for item in range(state.has_target, candidate):
        missing = _count_missing(words, state, child, get_column(arena, parent, item), max_missing)
        arena.itemset[as_index(length)] = uint32s[as_index(parent.ranks_offset + item)]
        length += missing < min_missing
        keys[as_index(candidate_count)] = missing << 32 | item
        candidate_count += (missing >= min_missing) & (missing <= max_missing)
    child.length, child.candidate_count = length, candidate_count
    if state.kind != MAXIMAL:
        if candidate_count == state.has_target:
            return ACCEPTED
    elif candidate_count and _try_adding_all_candidates(arena, state, parent, child, top):
        candidate_count = 0

    init_frame(child, COLUMNS, candidate_count, candidate_count + check_stop - candidate - 1, top)
    child.built_count = parent.built_count
    child.built_candidate_count = parent.built_candidate_count
    sorted_keys = sort_keys(keys, candidate_count)
    for index in range(candidate_count):
        key = keys[as_index(sorted_keys + index)]
        item, missing = signed(key & LOW_32_BITS), signed(key >> HALF_WORD_BITS)
        rank = uint32s[as_index(parent.ranks_offset + item)]
        location = uint32s[as_index(parent.columns_offset + item)]
        uint32s[as_index(child.ranks_offset + index)] = rank
        uint32s[as_index(child.counts_offset + index)] = child.count - missing
        uint32s[as_index(child.columns_offset + index)] = location
    _copy_checks(arena, state, parent, child, candidate + 1)
    # Counting a check costs a whole column, and keeping it costs a vector in each context below.
    is_large = estimate_subtree_cost(subtree_costs, candidate_count) > 8 + 2 * child.vector_count
    if is_large or not candidate_count or child.count <= state.word_limit:
        _remove_infrequent_checks(arena, state, child)
    return ACCEPTED


@step
def _check_closed(arena: Arena, state: State, parent: Frame, child: Frame, candidate: int) -> int:
    """Return REJECTED if the closure of `child` contains an item before `candidate`."""
    for item in range(state.has_target, candidate):
        if _contains_rows(arena.words, state, child, get_column(arena, parent, item)):
            return REJECTED
    return ACCEPTED


@inline
def _copy_checks(arena: Arena, state: State, parent: Frame, child: Frame, first: int) -> None:
    """Copy the relevant items of `parent` from `first` on to the allocated checks of `child`.

    A check that lacks a row with all the candidates cannot be in any closure below `child`. Only
    the first vector is searched for such rows, because it has the rows with the fewest checks.
    """
    words, uint32s, item_count = arena.words, arena.uint32s, child.candidate_count
    common_rows = child.top
    if state.kind == CLOSED:
        store_and(words, common_rows, child.rows_offset, child.rows_offset)
        for item in range(item_count):
            store_and(words, common_rows, common_rows, get_column(arena, child, item))
    else:
        store_word_vector(words, common_rows, 0)
    for check in range(first, first + child.item_count - item_count):
        location = uint32s[as_index(parent.columns_offset + check)]
        uint32s[as_index(child.columns_offset + item_count)] = location
        item_count += not has_missing_rows(words, common_rows, LANES * signed(location))
    child.item_count = item_count


@inline
def _remove_infrequent_checks(arena: Arena, state: State, frame: Frame) -> None:
    """Count the checks of `frame`. Without candidates, one frequent check disproves maximality."""
    words, uint32s, columns = arena.words, arena.uint32s, frame.columns_offset
    item_count, max_missing = frame.candidate_count, frame.count - state.min_count
    for check in range(frame.candidate_count, frame.item_count):
        location = uint32s[as_index(columns + item_count)] = uint32s[as_index(columns + check)]
        missing = _count_missing(words, state, frame, LANES * signed(location), max_missing)
        item_count += missing <= max_missing
        if item_count and not frame.candidate_count:
            break
    frame.item_count = item_count


@step
def _try_adding_all_candidates(
    arena: Arena, state: State, parent: Frame, child: Frame, scratch: int
) -> bool:
    """If the candidates in `arena.keys` are frequent together, add them all to `child`.

    No smaller subset of them can then be maximal. `scratch` is the first free word offset.
    """
    words, rows, word_count = arena.words, child.rows_offset, LANES * child.vector_count
    if scratch + word_count > state.arena_limit or state.max_resident_words:
        return False
    count, common = child.count, rows
    for index in range(child.candidate_count - 1, -1, -1):
        column = get_column(arena, parent, signed(arena.keys[as_index(index)] & LOW_32_BITS))
        count -= count_missing_baskets(
            words, common, column, child.shifts_offset, child.vector_count
        )
        if count < state.min_count:
            return False
        for word in range(0, word_count, LANES):
            store_and(words, scratch + word, common + word, column + word)
        common = scratch
    for word in range(0, word_count, LANES):
        store_and(words, rows + word, common + word, common + word)
    for index in range(child.candidate_count):
        item = signed(arena.keys[as_index(index)] & LOW_32_BITS)
        rank = arena.uint32s[as_index(parent.ranks_offset + item)]
        arena.itemset[as_index(child.length + index)] = rank
    child.count, child.length = count, child.length + child.candidate_count
    child.candidate_count = 0
    return True
