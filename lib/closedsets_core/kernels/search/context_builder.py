"""Storing baskets in a frame, as ROWS or as COLUMNS. The root and the branches share this code.

While a context is built, `arena.item_counts` maps each incoming item to its index in the frame
plus one, or to 0 if the item is dropped.
"""

import numpy as np

from closedsets_core.blocks import UInt32s
from closedsets_core.kernels.decorators import inline, signed, step
from closedsets_core.kernels.intrinsics import count_leading_zeros
from closedsets_core.kernels.search.column_builder import (
    Builder,
    add_mask,
    finish_columns,
    flush_masks,
    get_next_mask,
    start_columns,
)
from closedsets_core.kernels.search.frames import COLUMNS, ONE, ROWS, Arena, Frame, State, as_index
from closedsets_core.kernels.search.row_builder import add_row, finish_rows, start_rows


@inline
def start_context(
    arena: Arena, state: State, builder: Builder, frame: Frame, as_columns: bool, row_count: int
) -> bool:
    """Prepare `frame` for `row_count` rows, and return false if the arena is too small."""
    frame.representation = COLUMNS if as_columns else ROWS
    if as_columns:
        bits_per_row = 65 - count_leading_zeros(np.uint64(frame.count // row_count))
        max_bits = min(frame.count, bits_per_row * row_count)
        return start_columns(arena, state, builder, frame, max_bits)
    start_rows(arena, state, builder, frame, row_count)
    return True


@inline
def add_basket(
    arena: Arena,
    state: State,
    builder: Builder,
    frame: Frame,
    items: UInt32s,
    start: int,
    stop: int,
    weight: int,
) -> None:
    """Add the row `items[start:stop]`, which represents `weight` baskets, to `frame`."""
    if frame.representation == ROWS:
        add_row(arena, builder, frame, items, start, stop, weight)
        return
    words, mask = arena.words, get_next_mask(builder)
    if builder.mask_words == 1:
        bits = np.uint64(0)
        for index in range(start, stop):
            position = arena.item_counts[items[as_index(index)]]
            bits |= np.uint64(position != 0) << ((position - ONE) & np.uint64(63))
        words[as_index(mask)] = bits
    else:
        for word in range(builder.mask_words):
            words[as_index(mask + word)] = 0
        for index in range(start, stop):
            item = signed(arena.item_counts[items[as_index(index)]]) - 1
            bit = np.uint64(item >= 0) << np.uint64(item & 63)
            words[as_index(mask + (max(item, 0) >> 6))] |= bit
    if add_mask(arena, builder, weight):
        flush_masks(words, state, builder, False)


@step
def finish_context(arena: Arena, state: State, builder: Builder, frame: Frame) -> bool:
    """Finish `frame`, and return whether all its rows fit in the arena."""
    if frame.representation == COLUMNS:
        return finish_columns(arena, state, builder, frame)
    finish_rows(arena, state, builder, frame)
    return True
