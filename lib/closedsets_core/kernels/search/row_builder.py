"""Building a ROWS context: equal rows are merged, and each candidate gets a list of its rows.

From `frame.rows_offset`, `arena.uint32s` holds one unused element, the rows, and the row lists. A
row is a header followed by item indices, and its id is its offset from `frame.rows_offset`. The
list of candidate `i` lies between the offsets at `frame.columns_offset + i` and the next element.
"""

import numpy as np

from closedsets_core.blocks import UInt32s
from closedsets_core.kernels.decorators import inline, signed, step
from closedsets_core.kernels.intrinsics import count_leading_zeros
from closedsets_core.kernels.search.column_builder import Builder
from closedsets_core.kernels.search.frames import (
    FREQUENT,
    HALF_WORD_BITS,
    HASH_MULTIPLIER,
    LOW_32_BITS,
    ONE,
    PADDING,
    Arena,
    Frame,
    State,
    as_index,
    count_key_items,
)
from closedsets_core.kernels.search.key_sort import sort_by_radix

# The fields of a row's header. Merging can make LENGTH less than CAPACITY.
LENGTH, WEIGHT, CAPACITY, HASH = range(4)
HEADER_SIZE = 4

# A branch costs the length of its rows, so above this length it pays to skip equal candidates.
_LONG_ROW_SIZE = 512
# A hash table that fits in the cache finds the common rows, and merging rare ones saves little.
_MAX_SLOT_BITS = 17


@inline
def estimate_row_words(row_count: int, item_count: int) -> int:
    """Return an upper bound on the words for `row_count` rows with `item_count` items in total."""
    table_or_lists = max(item_count, 4 * row_count + 16)
    return (HEADER_SIZE * row_count + item_count + table_or_lists >> 1) + PADDING


@inline
def get_row_list(uint32s: UInt32s, frame: Frame, candidate: int) -> range:
    """Return the indices of `uint32s` that hold the ids of the rows with `candidate`."""
    bounds = frame.columns_offset + candidate
    start, stop = uint32s[as_index(bounds)], uint32s[as_index(bounds + 1)]
    return range(frame.rows_offset + start, frame.rows_offset + stop)


@inline
def get_row_items(uint32s: UInt32s, row: int) -> range:
    """Return the indices of `uint32s` that hold the items of the row at offset `row`."""
    return range(row + HEADER_SIZE, row + HEADER_SIZE + uint32s[as_index(row + LENGTH)])


@step
def start_rows(arena: Arena, state: State, builder: Builder, frame: Frame, row_count: int) -> None:
    """Prepare `frame` for `row_count` rows. The arena must have `estimate_row_words` free."""
    frame.rows_offset = 2 * frame.top
    builder.size = 1  # The row id 0 marks an empty slot.
    builder.key_items = count_key_items(state, frame)
    slot_bits = 65 - count_leading_zeros(np.uint64(max(row_count, 2)))
    builder.slot_bits = min(_MAX_SLOT_BITS, slot_bits)
    builder.slots_offset = 2 * state.arena_limit - (1 << builder.slot_bits)
    for slot in range(builder.slots_offset, 2 * state.arena_limit):
        arena.uint32s[as_index(slot)] = 0
    for item in range(frame.item_count):
        arena.keys[as_index(item)] = arena.uint32s[as_index(frame.columns_offset + item + 1)] = 0
    builder.generation = builder.max_row_size = 0


@inline
def add_row(
    arena: Arena, builder: Builder, frame: Frame, items: UInt32s, start: int, stop: int, weight: int
) -> None:
    """Append `items[start:stop]` with `weight`, or merge it into an earlier row.

    Until `finish_rows`, `uint32s[frame.columns_offset + 1 + i]` counts the rows of item `i`.
    """
    uint32s, key_items = arena.uint32s, np.uint64(builder.key_items)
    row = frame.rows_offset + builder.size
    end, key, key_length = row + HEADER_SIZE, np.uint64(0), 0
    for index in range(start, stop):
        position = arena.item_counts[items[as_index(index)]]
        uint32s[as_index(end)] = position - ONE
        end += position != 0
        uint32s[as_index(frame.columns_offset) + position] += 1
        # The hash is a sum, because items arrive in any order.
        mixed, is_key = position * HASH_MULTIPLIER, position - ONE < key_items
        key += (mixed ^ mixed >> HALF_WORD_BITS) * np.uint64(is_key)
        key_length += is_key
    if not key_length:
        return
    slot = builder.slots_offset + signed(key * HASH_MULTIPLIER >> np.uint64(64 - builder.slot_bits))
    uint32s[as_index(row + LENGTH)] = uint32s[as_index(row + CAPACITY)] = end - row - HEADER_SIZE
    uint32s[as_index(row + WEIGHT)], uint32s[as_index(row + HASH)] = weight, key
    # Merging is only an optimization, so a collision overwrites the slot.
    other_id = uint32s[as_index(slot)]
    other = frame.rows_offset + other_id
    has_same_hash = (other_id != 0) & (uint32s[as_index(other + HASH)] == np.uint32(key))
    if not has_same_hash or not _try_merging(arena, builder, other, row, key_length):
        uint32s[as_index(slot)] = builder.size
        builder.size = end - frame.rows_offset
        builder.max_row_size = max(builder.max_row_size, end - row)
    else:
        for index in range(row + HEADER_SIZE, end):
            uint32s[as_index(frame.columns_offset + 1 + uint32s[as_index(index)])] -= 1


@inline
def _try_merging(arena: Arena, builder: Builder, target: int, row: int, key_length: int) -> bool:
    """Merge `row` into `target` if both have the same `key_length` key items.

    Their weights are added, and their other items intersected.
    """
    uint32s, marks = arena.uint32s, arena.keys
    target_items = get_row_items(uint32s, target)
    if len(target_items) < key_length:
        return False
    builder.generation += 1
    generation = np.uint64(builder.generation)
    for index in get_row_items(uint32s, row):
        marks[uint32s[as_index(index)]] = generation
    for index in target_items:
        if uint32s[as_index(index)] < builder.key_items:
            if marks[uint32s[as_index(index)]] != generation:
                return False
            key_length -= 1
    if key_length:
        return False
    end = target + HEADER_SIZE
    for index in target_items:
        item = uint32s[as_index(end)] = uint32s[as_index(index)]
        end += marks[item] == generation
    uint32s[as_index(target + LENGTH)] = end - target - HEADER_SIZE
    uint32s[as_index(target + WEIGHT)] += uint32s[as_index(row + WEIGHT)]
    return True


@inline
def finish_rows(arena: Arena, state: State, builder: Builder, frame: Frame) -> None:
    """Build the row list of each candidate of `frame`, and set `frame.top`."""
    uint32s, cursors, candidate_count = arena.uint32s, arena.keys, frame.candidate_count
    rows, end = frame.rows_offset, builder.size
    for item in range(candidate_count):
        uint32s[as_index(frame.columns_offset + item)] = end
        cursors[as_index(item)] = rows + end
        end += uint32s[as_index(frame.columns_offset + item + 1)]
    uint32s[as_index(frame.columns_offset + candidate_count)] = end
    frame.top = (rows + end + 2) >> 1
    # All checks write to one unused element, which is cheaper than a conditional branch.
    for item in range(candidate_count, frame.item_count):
        cursors[as_index(item)] = rows + end
    row, stop = rows + 1, rows + builder.size
    while row < stop:
        for index in get_row_items(uint32s, row):
            position = uint32s[as_index(index)]
            uint32s[cursors[position]] = row - rows
            cursors[position] += np.uint64(position < candidate_count)
        row += HEADER_SIZE + uint32s[as_index(row + CAPACITY)]
    skip_equal_candidates(arena, state, frame, builder.max_row_size)


@step
def skip_equal_candidates(arena: Arena, state: State, frame: Frame, max_row_size: int) -> None:
    """Zero the count of each candidate with the same rows as a later one: it is a duplicate."""
    if max_row_size <= _LONG_ROW_SIZE or state.kind == FREQUENT:
        return
    uint32s, keys = arena.uint32s, arena.keys
    for item in range(frame.candidate_count):
        key = np.uint64(0)
        for entry in get_row_list(uint32s, frame, item):
            key = (key + uint32s[as_index(entry)]) * HASH_MULTIPLIER
        keys[item] = key & ~LOW_32_BITS | np.uint64(item)
    sorted_keys = sort_by_radix(keys, frame.candidate_count)
    for index in range(sorted_keys + 1, sorted_keys + frame.candidate_count):
        item, other = signed(keys[index - 1] & LOW_32_BITS), signed(keys[index] & LOW_32_BITS)
        rows, other_rows = get_row_list(uint32s, frame, item), get_row_list(uint32s, frame, other)
        is_equal = item < other and len(rows) == len(other_rows)
        for entry in range(len(rows) if is_equal else 0):
            is_equal &= uint32s[rows.start + entry] == uint32s[other_rows.start + entry]
        if is_equal:
            uint32s[frame.counts_offset + item] = 0
