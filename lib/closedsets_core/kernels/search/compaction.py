"""Rebuilding a frame's inherited columns from its own rows, where a cost estimate favours it.

`subtree_costs[n]` is a running mean of the column intersections in the subtrees of frames with `n`
candidates. Its last element covers all larger frames.
"""

from closedsets_core.blocks import Int64s
from closedsets_core.kernels.decorators import inline, step
from closedsets_core.kernels.intrinsics import count_trailing_zeros, popcount
from closedsets_core.kernels.search.column_builder import (
    Builder,
    add_mask,
    finish_columns,
    flush_masks,
    get_column,
    get_next_mask,
    get_row_weight,
    start_columns,
    transpose_tile,
)
from closedsets_core.kernels.search.frames import ONE, Arena, Frame, State, as_index, track_resident
from closedsets_core.kernels.vectors import LANES, VECTOR_BITS, store_and, store_word_vector

# A bias of at least this many percent forces its choice.
FORCING_BIAS = 10_000
# Compacting one vector of every column costs about this many intersections of a vector.
_COMPACTION_COST = 1500


@inline
def record_subtree_cost(state: State, frame: Frame, subtree_costs: Int64s) -> None:
    """Add the finished subtree of `frame` to `subtree_costs`."""
    size = as_index(min(frame.candidate_count, len(subtree_costs) - 1))
    cost = state.intersection_count - frame.entry_intersections
    subtree_costs[size] += (cost - subtree_costs[size]) >> 2


@inline
def estimate_subtree_cost(subtree_costs: Int64s, candidate_count: int) -> int:
    """Return the expected intersections below a frame: at least one for each pair of candidates."""
    size = min(candidate_count, len(subtree_costs) - 1)
    cost = max(subtree_costs[as_index(size)], subtree_costs[as_index(max(size - 1, 0))])
    if not cost:
        # A task may start at a large subtree, where an underestimate is most expensive.
        cost = size * size * size // 3
    return max(cost, candidate_count * (candidate_count + 1) >> 1)


@inline
def should_compact(state: State, frame: Frame, subtree_costs: Int64s) -> bool:
    """Return whether shorter columns would save more in the subtree of `frame` than they cost."""
    intersections = estimate_subtree_cost(subtree_costs, frame.candidate_count)
    if intersections * state.compaction_bias < 100 * _COMPACTION_COST // 8:
        return False
    # Columns shrink with the count, and each candidate that has been removed lets more rows merge.
    count_ratio = length_ratio = frame.count / frame.built_count
    if frame.candidate_count <= 64:
        removed_count = min(frame.built_candidate_count, 64) - frame.candidate_count
        length_ratio *= max(0.1, 1 - 0.08 * removed_count)
        max_bits = 3.0 * float(ONE << as_index(min(frame.candidate_count, 63)))
        length_ratio = min(length_ratio, max_bits / (VECTOR_BITS * frame.vector_count))
    saving = intersections * ((1 - length_ratio) * frame.vector_count - 2)
    transposition_cost = 200 * (1 + (frame.item_count >> 6))
    cost = frame.vector_count * (
        _COMPACTION_COST * min(1.5 * count_ratio, 1.0) + transposition_cost
    )
    return state.compaction_bias >= FORCING_BIAS or saving * state.compaction_bias > 100 * cost


@step
def compact_columns(arena: Arena, state: State, builder: Builder, frame: Frame) -> None:
    """Give `frame` new columns of only its rows, with equal rows merged, if the arena has space."""
    words, bit_count = arena.words, 0
    for word in range(frame.rows_offset, frame.rows_offset + LANES * frame.vector_count):
        bit_count += popcount(words[as_index(word)])
    # The old columns are transposed back to masks in a second tile, at the end of the arena.
    mask_words, arena_limit = (frame.item_count + 63) >> 6, state.arena_limit
    tile = state.arena_limit = (arena_limit - mask_words * VECTOR_BITS) & -LANES
    has_started = start_columns(arena, state, builder, frame, bit_count)
    state.arena_limit = arena_limit
    if not has_started:
        return
    state.work += 16 * bit_count + 500 * mask_words * frame.vector_count
    for vector in range(frame.vector_count):
        for item in range(frame.item_count):
            source = get_column(arena, frame, item) + LANES * vector
            store_and(words, tile + LANES * item, source, source)
        for item in range(frame.item_count, 64 * mask_words):
            store_word_vector(words, tile + LANES * item, 0)
        for word in range(mask_words):
            transpose_tile(words, tile + word * VECTOR_BITS)
        for lane in range(LANES):
            weight = get_row_weight(words, frame, LANES * vector + lane)
            rows = words[frame.rows_offset + LANES * vector + lane]
            while rows:
                row, mask = tile + LANES * count_trailing_zeros(rows) + lane, get_next_mask(builder)
                rows &= rows - ONE
                for word in range(mask_words):
                    words[as_index(mask + word)] = words[as_index(row + word * VECTOR_BITS)]
                if add_mask(arena, builder, weight):
                    flush_masks(words, state, builder, False)
        if builder.has_overflowed:
            return
        if vector & 1023 == 1023:
            track_resident(words, state, 0, len(words), len(words))
    finish_columns(arena, state, builder, frame)
