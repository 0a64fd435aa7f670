"""Building the bit columns of a COLUMNS context from its rows.

A row arrives as a mask with one bit for each item. Rows with the same candidates are merged: their
weights are added and their checks intersected. Each row then goes into one bit plane for each
power of two in its weight, and the planes are transposed in tiles of 512 rows.

The arena, from the frame's top to the thread's limit, holds in this order:

    columns     (items + 1, stride, LANES): the last column is the bitset of the frame's rows
    shifts      (stride,): one byte for each word of a column
    masks       (capacity + 1, mask_words + 1): each buffered row's mask, and then its weight
    slots       a hash table of buffered row numbers plus one, in uint32s
    tile        (mask_words, 64, LANES)
"""

from typing import Annotated, Any, TypeAlias

import numpy as np

from closedsets_core.blocks import Words
from closedsets_core.kernels.decorators import inline, signed, step
from closedsets_core.kernels.intrinsics import count_leading_zeros, popcount
from closedsets_core.kernels.search.frames import (
    ALL_ONES,
    COLUMNS,
    HASH_MULTIPLIER,
    ONE,
    Arena,
    Frame,
    State,
    as_index,
    count_key_items,
    make_record_dtype,
    round_up_to_vector,
    track_resident,
)
from closedsets_core.kernels.vectors import (
    LANES,
    VECTOR_BITS,
    store_and,
    store_word_vector,
    swap_bits,
)

# The state of a context under construction.
BUILDER = make_record_dtype(
    "key_items",  # rows that agree on this many leading items are merged; 0 disables merging
    "size",  # COLUMNS: buffered rows. ROWS: uint32s used
    "slots_offset",  # in uint32s
    "slot_bits",  # the hash table has 2**slot_bits slots
    # COLUMNS only. Offsets are in words.
    "item_count",
    "mask_words",
    "capacity",  # of the buffer, in rows
    "max_bits",  # an upper bound on the length of a column, before padding
    "columns_offset",
    "masks_offset",
    "tile_offset",
    "stride",  # vectors from one column to the next; 0 until the first flush
    "vector_count",  # written to each column so far
    "has_overflowed",
    # ROWS only.
    "generation",  # the value that marks the current row's items in `arena.keys`
    "max_row_size",
)
Builder: TypeAlias = Annotated[Any, BUILDER]
Builders: TypeAlias = Annotated[np.ndarray, BUILDER]

MAX_BUFFER_WORDS = 1 << 18
_MAX_PLANES = 32


@step
def start_columns(
    arena: Arena, state: State, builder: Builder, frame: Frame, max_bits: int
) -> bool:
    """Allocate the buffers for building `frame`, and return whether they fit in the arena.

    `max_bits` is an upper bound on the total number of set bits in the weights of the rows.
    """
    builder.item_count = frame.item_count
    mask_words = builder.mask_words = (frame.item_count + 63) >> 6
    key_items = count_key_items(state, frame)
    builder.key_items = key_items if key_items <= 64 else 0
    builder.columns_offset = round_up_to_vector(frame.top)
    buffer_words = min(MAX_BUFFER_WORDS, (state.arena_limit - builder.columns_offset) >> 2)
    builder.capacity = min(max_bits + 1, buffer_words // (mask_words + 2), 1 << min(key_items, 32))
    builder.slot_bits = 65 - count_leading_zeros(np.uint64(max(builder.capacity, 8)))
    slot_words = 1 << (builder.slot_bits - 1) if builder.key_items else 0

    builder.tile_offset = (state.arena_limit - mask_words * VECTOR_BITS) & -LANES
    masks_end = builder.tile_offset - slot_words
    builder.slots_offset = 2 * masks_end
    builder.masks_offset = masks_end - (builder.capacity + 1) * (mask_words + 1)
    builder.size = builder.stride = builder.vector_count = builder.has_overflowed = 0
    builder.max_bits = max_bits
    if builder.capacity < 1 or builder.masks_offset < builder.columns_offset:
        return False
    _clear_slots(arena.words, builder)
    return True


@inline
def _clear_slots(words: Words, builder: Builder) -> None:
    for offset in range(builder.slots_offset >> 1, builder.tile_offset, LANES):
        store_word_vector(words, offset, 0)


@inline
def get_next_mask(builder: Builder) -> int:
    """Return the word offset at which the caller writes a row's mask before `add_mask`."""
    return builder.masks_offset + builder.size * (builder.mask_words + 1)


@inline
def add_mask(arena: Arena, builder: Builder, weight: int) -> bool:
    """Buffer the next mask with `weight`, and return whether the caller must now `flush_masks`."""
    words, uint32s, mask_words = arena.words, arena.uint32s, builder.mask_words
    mask = get_next_mask(builder)
    if builder.key_items:
        key_mask = ALL_ONES >> np.uint64(64 - builder.key_items)
        key = words[as_index(mask)] & key_mask
        if not key:
            return False
        slots = builder.slots_offset
        slot = signed((key * HASH_MULTIPLIER) >> np.uint64(64 - builder.slot_bits))
        while uint32s[as_index(slots + slot)]:
            other = builder.masks_offset + (uint32s[as_index(slots + slot)] - 1) * (mask_words + 1)
            if words[as_index(other)] & key_mask == key:
                for word in range(mask_words):
                    words[as_index(other + word)] &= words[as_index(mask + word)]
                words[as_index(other + mask_words)] += np.uint64(weight)
                return False
            slot = (slot + 1) & ((1 << builder.slot_bits) - 1)
        uint32s[as_index(slots + slot)] = builder.size + 1
    words[as_index(mask + mask_words)] = weight
    builder.size += 1
    return builder.size == builder.capacity


@step
def transpose_tile(words: Words, tile: int) -> None:
    """Transpose the 64 x 64 bit matrix in each lane of the 64 vectors at word offset `tile`."""
    span, mask = 32, np.uint64(0xFFFFFFFF)
    while span:
        for pair in range(32):
            low = tile + LANES * (pair + (pair & -span))
            swap_bits(words, low, low + LANES * span, span, mask)
        span >>= 1
        mask ^= mask << np.uint64(span)


@inline
def _get_column_offset(builder: Builder, item: int) -> int:
    return builder.columns_offset + item * builder.stride * LANES


@inline
def _get_shifts_offset(builder: Builder) -> int:
    return _get_column_offset(builder, builder.item_count + 1)


@step
def _write_tile(words: Words, builder: Builder, shifts: np.uint64) -> None:
    """Append the tile's rows to the columns as one vector with `shifts`, and clear the tile."""
    end = LANES * builder.vector_count
    for word in range(builder.mask_words):
        tile = builder.tile_offset + word * VECTOR_BITS
        transpose_tile(words, tile)
        for item in range(64 * word, min(64 * word + 64, builder.item_count)):
            source = tile + LANES * (item & 63)
            store_and(words, _get_column_offset(builder, item) + end, source, source)
        for vector in range(tile, tile + VECTOR_BITS, LANES):
            store_word_vector(words, vector, 0)
    store_word_vector(words, _get_column_offset(builder, builder.item_count) + end, ALL_ONES)
    words[_get_shifts_offset(builder) + builder.vector_count] = shifts
    builder.vector_count += 1


@inline
def _write_planes(words: Words, builder: Builder, planes: np.uint64) -> None:
    """Append the buffered rows to the columns. `planes` is the bitwise OR of their weights."""
    mask_words, tile = builder.mask_words, builder.tile_offset
    for vector in range(tile, tile + mask_words * VECTOR_BITS, LANES):
        store_word_vector(words, vector, 0)
    tile_rows, shifts = 0, np.uint64(0)
    # Rows with high weights have the fewest checks, so they go first and end subset tests early.
    while planes:
        plane = np.uint64(63 - count_leading_zeros(planes))
        planes ^= ONE << plane
        for mask in range(builder.masks_offset, get_next_mask(builder), mask_words + 1):
            if words[as_index(mask + mask_words)] >> plane & ONE:
                if tile_rows == VECTOR_BITS:
                    _write_tile(words, builder, shifts)
                    tile_rows, shifts = 0, np.uint64(0)
                row = tile + LANES * (tile_rows & 63) + (tile_rows >> 6)
                for word in range(mask_words):
                    words[as_index(row + word * VECTOR_BITS)] = words[as_index(mask + word)]
                shifts |= plane << np.uint64(tile_rows >> 6 << 3)
                tile_rows += 1
        tile_rows = (tile_rows + 63) & -64
    _write_tile(words, builder, shifts)


@step
def flush_masks(words: Words, state: State, builder: Builder, is_last: bool) -> None:
    """Move the buffered rows to the columns, or set `builder.has_overflowed`.

    The first flush fixes the stride, which is exact if `is_last`.
    """
    mask_words, planes, bit_count = builder.mask_words, np.uint64(0), 0
    for weight in range(builder.masks_offset + mask_words, get_next_mask(builder), mask_words + 1):
        planes |= words[as_index(weight)]
        bit_count += popcount(words[as_index(weight)])
    new_vectors = max(1, (bit_count + 63 * popcount(planes) + VECTOR_BITS - 1) // VECTOR_BITS)
    if not builder.stride:
        padding = (builder.max_bits // builder.capacity + 1) * (_MAX_PLANES // LANES + 1)
        stride = new_vectors if is_last else new_vectors + builder.max_bits // VECTOR_BITS + padding
        free_words = builder.masks_offset - builder.columns_offset
        # An odd stride spreads the columns over the cache sets.
        builder.stride = min(stride | 1, free_words // (LANES * (builder.item_count + 1) + 1))
    if builder.vector_count + new_vectors > builder.stride:
        builder.has_overflowed = True
    if not builder.has_overflowed:
        _write_planes(words, builder, planes)
    builder.size = 0
    if not is_last:
        _clear_slots(words, builder)
    track_resident(words, state, builder.columns_offset, _get_shifts_offset(builder), len(words))


@step
def finish_columns(arena: Arena, state: State, builder: Builder, frame: Frame) -> bool:
    """Attach the columns to `frame`. If they do not fit, return false and leave it unchanged."""
    flush_masks(arena.words, state, builder, True)
    if builder.has_overflowed:
        return False
    for item in range(frame.item_count):
        arena.uint32s[frame.columns_offset + item] = _get_column_offset(builder, item) // LANES
    frame.representation = COLUMNS
    frame.vector_count = builder.vector_count
    frame.rows_offset = _get_column_offset(builder, frame.item_count)
    frame.shifts_offset = _get_shifts_offset(builder)
    frame.top = frame.shifts_offset + builder.vector_count
    frame.built_count, frame.built_candidate_count = frame.count, frame.candidate_count
    return True


@inline
def get_column(arena: Arena, frame: Frame, item: int) -> int:
    """Return the word offset of the column of `item` in a COLUMNS `frame`."""
    return LANES * signed(arena.uint32s[as_index(frame.columns_offset + item)])


@inline
def get_row_weight(words: Words, frame: Frame, word: int) -> int:
    """Return the number of baskets that each bit at index `word` of a column represents."""
    shifts = words[as_index(frame.shifts_offset + word // LANES)]
    return 1 << (signed(shifts >> np.uint64(8 * (word % LANES))) & 63)
