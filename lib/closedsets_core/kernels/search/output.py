"""Writing the current itemset to the output block, with its ranks in ascending order.

Row `n` of `arena.sorted_prefixes` is the sorted `arena.itemset[:n]`. A branch usually adds one or
two ranks to its parent's itemset, and each new row costs one vector insertion. The array has shape
(MAX_PREFIX_LENGTH + 1, PREFIX_STRIDE), flattened. A row starts with a vector of zeros, and is
padded with NO_RANK.
"""

from closedsets_core.blocks import Itemsets
from closedsets_core.kernels.decorators import inline, kernel
from closedsets_core.kernels.search.frames import Arena, Frame, State, as_index
from closedsets_core.kernels.search.key_sort import sort_by_radix
from closedsets_core.kernels.vectors import UINT32_LANES, copy_uint32_vector, insert_sorted_uint32

# A longer itemset is sorted when it is written.
MAX_PREFIX_LENGTH = 128
PREFIX_STRIDE = MAX_PREFIX_LENGTH + 2 * UINT32_LANES
POSITIVE_COUNT_BITS = 31


@inline
def extend_sorted_prefixes(arena: Arena, valid_length: int, length: int) -> None:
    """Compute rows `valid_length + 1` to `length` of `arena.sorted_prefixes`."""
    for size in range(valid_length, min(length, MAX_PREFIX_LENGTH)):
        row, rank = PREFIX_STRIDE * size + UINT32_LANES, arena.itemset[as_index(size)]
        for source in range(row, row + size + 1, UINT32_LANES):
            insert_sorted_uint32(arena.sorted_prefixes, source + PREFIX_STRIDE, source, rank)


@kernel
def init_sorted_prefixes(arena: Arena, length: int) -> None:
    """Compute `arena.sorted_prefixes` for the root's itemset, `arena.itemset[:length]`."""
    extend_sorted_prefixes(arena, 0, length)


@inline
def pack_counts(count: int, positive_count: int) -> int:
    """Return the value of `Itemsets.counts` in a search with a target. It sorts by `count`."""
    return count << POSITIVE_COUNT_BITS | positive_count


@inline
def emit_itemset(arena: Arena, state: State, output: Itemsets, frame: Frame) -> None:
    """Write `frame` to row `state.result_count` of `output`, and up to 15 items past it."""
    row, count = state.result_count, frame.count
    start, length = output.offsets[as_index(row)], frame.length
    output.offsets[as_index(row + 1)] = start + length
    output.counts[as_index(row)] = (
        pack_counts(count, frame.positive_count) if state.has_target else count
    )
    if length <= MAX_PREFIX_LENGTH:
        source = PREFIX_STRIDE * length + UINT32_LANES
        for index in range(0, length, UINT32_LANES):
            copy_uint32_vector(output.items, start + index, arena.sorted_prefixes, source + index)
    else:
        for index in range(length):
            arena.keys[index] = arena.itemset[index]
        source = sort_by_radix(arena.keys, length)
        for index in range(length):
            output.items[start + index] = arena.keys[source + index]
