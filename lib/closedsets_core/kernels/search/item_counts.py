"""Counting the items in one candidate's rows, which is most of the work on sparse data.

An element of `arena.item_counts` is a count or, with `as_bitsets`, a WORDS column.
"""

import numpy as np

from closedsets_core.blocks import UInt32s
from closedsets_core.kernels.decorators import inline, signed
from closedsets_core.kernels.intrinsics import count_trailing_zeros, popcount, prefetch_uint32
from closedsets_core.kernels.search.frames import ONE, Arena, Frame, State, as_index
from closedsets_core.kernels.search.row_builder import HEADER_SIZE, LENGTH, WEIGHT, get_row_list
from closedsets_core.kernels.search.words import make_row_bits
from closedsets_core.kernels.vectors import LANES, match_frequent_lanes, store_word_vector

_PREFETCH_DISTANCE = 32
# With fewer items than this for each row, scanning all counts beats listing the nonzero ones.
_MAX_SCANNED_ITEMS_PER_ROW = 64
_UNROLL = 4


@inline
def prefetch_row(uint32s: UInt32s, rows_offset: int, entry: int, stop: int) -> None:
    """Prefetch a row that comes after index `entry` in a row list that ends at `stop`."""
    row = rows_offset + uint32s[as_index(min(entry + _PREFETCH_DISTANCE, stop - 1))]
    prefetch_uint32(uint32s, row)
    prefetch_uint32(uint32s, row + 16)


@inline
def count_row_items(
    arena: Arena, state: State, frame: Frame, candidate: int, as_bitsets: bool
) -> tuple[int, int, int, np.uint64]:
    """Count the items in the rows of `frame` that contain `candidate`.

    Afterwards `arena.active_items` lists the items that are frequent, except the target, and
    only they are nonzero in `arena.item_counts`. Returns their number, the sum of the rows'
    lengths, the sum of their squares, and the target's element of `arena.item_counts` or 0.
    """
    uint32s, counts = arena.uint32s, arena.item_counts
    entries = get_row_list(uint32s, frame, candidate)
    scans_all = frame.item_count < _MAX_SCANNED_ITEMS_PER_ROW * len(entries)
    rows_offset, active_count = frame.rows_offset, 0
    length_sum = square_sum = basket_count = 0
    for entry in entries:
        prefetch_row(uint32s, rows_offset, entry, entries.stop)
        row = rows_offset + uint32s[as_index(entry)]
        length = signed(uint32s[as_index(row + LENGTH)])
        weight = signed(uint32s[as_index(row + WEIGHT)])
        increment = make_row_bits(weight, basket_count) if as_bitsets else np.uint64(weight)
        basket_count += weight
        length_sum += length
        square_sum += length * length
        index, stop = as_index(row + HEADER_SIZE), as_index(row + HEADER_SIZE + length)
        if scans_all:
            # Unrolling past the row's end, into unused counts, makes the loop more predictable.
            while index < stop:
                for lane in range(_UNROLL):
                    is_inside = index + as_index(lane) < stop
                    item = uint32s[index + as_index(lane)]
                    counts[as_index(item if is_inside else frame.item_count + lane)] += increment
                index += as_index(_UNROLL)
        else:
            while index < stop:
                item = arena.active_items[as_index(active_count)] = uint32s[index]
                active_count += counts[item] == 0
                counts[item] += increment
                index += ONE
    min_count, target_value = state.min_count, counts[0] * np.uint64(state.has_target)
    counts[0] -= target_value
    if scans_all:
        # Each call is inlined with a constant, so that its loop has no branch on it.
        if as_bitsets:
            active_count = _filter_all_items(arena, frame.item_count, min_count, True)
        else:
            active_count = _filter_all_items(arena, frame.item_count, min_count, False)
    else:
        active_count = _filter_active_items(arena, active_count, min_count, as_bitsets)
    return active_count, length_sum, square_sum, target_value


@inline
def _filter_all_items(arena: Arena, item_count: int, min_count: int, as_bitsets: bool) -> int:
    """Zero the infrequent counts among all `item_count` items, and list the other items."""
    counts = arena.item_counts
    for unused in range(item_count, item_count + _UNROLL):
        counts[as_index(unused)] = 0
    # Zeroing all counts and restoring the frequent ones avoids masked stores, which can be slow.
    frequent_count, saved_counts = 0, arena.keys
    for first in range(0, item_count, 64):
        frequent_mask = np.uint64(0)
        for lane in range(0, 64, LANES):
            lanes = match_frequent_lanes(counts, first + lane, min_count, as_bitsets)
            frequent_mask |= lanes << as_index(lane)
        while frequent_mask:
            item = first + count_trailing_zeros(frequent_mask)
            arena.active_items[as_index(frequent_count)] = item
            saved_counts[as_index(frequent_count)] = counts[as_index(item)]
            frequent_mask &= frequent_mask - ONE
            frequent_count += 1
        for lane in range(0, 64, LANES):
            store_word_vector(counts, first + lane, 0)
    for index in range(frequent_count):
        counts[arena.active_items[as_index(index)]] = saved_counts[as_index(index)]
    return frequent_count


@inline
def _filter_active_items(arena: Arena, active_count: int, min_count: int, as_bitsets: bool) -> int:
    """Zero the infrequent counts among `arena.active_items[:active_count]`, and list the others."""
    frequent_count = 0
    for index in range(active_count):
        item = arena.active_items[as_index(frequent_count)] = arena.active_items[as_index(index)]
        value = arena.item_counts[item]
        is_frequent = (popcount(value) if as_bitsets else signed(value)) >= min_count
        arena.item_counts[item] = value * np.uint64(is_frequent)
        frequent_count += is_frequent
    return frequent_count
