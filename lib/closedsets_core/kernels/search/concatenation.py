"""Concatenating the parts of a root context, which threads have built from disjoint baskets.

`parts` has shape (part count,). Its frames have the root's items and representation, and lie above
the root in the arena.
"""

from closedsets_core.kernels.decorators import inline, kernel
from closedsets_core.kernels.search.column_builder import get_column
from closedsets_core.kernels.search.frames import (
    ROWS,
    Arena,
    Frame,
    Frames,
    States,
    as_index,
    round_up_to_vector,
)
from closedsets_core.kernels.search.row_builder import get_row_list, skip_equal_candidates
from closedsets_core.kernels.vectors import LANES, store_and


@inline
def _sum_sizes(arena: Arena, parts: Frames, stop: int) -> int:
    """Return the total size of `parts[:stop]`: the uint32s of their rows, or their vectors."""
    size = 0
    for index in range(stop):
        part = parts[index]
        is_rows = part.representation == ROWS
        size += arena.uint32s[part.columns_offset] if is_rows else part.vector_count
    return size


@inline
def _sum_list_lengths(arena: Arena, parts: Frames, stop: int, candidate: int) -> int:
    length = 0
    for index in range(stop):
        length += len(get_row_list(arena.uint32s, parts[index], candidate))
    return length


@kernel
def allocate_concatenation(arena: Arena, frames: Frames, parts: Frames) -> None:
    """Lay out the root, `frames[0]`, for the baskets of all `parts`. Only its lists are written."""
    root, uint32s, size = frames[0], arena.uint32s, _sum_sizes(arena, parts, len(parts))
    root.representation = parts[0].representation
    if root.representation == ROWS:
        root.rows_offset = 2 * root.top
        for candidate in range(root.candidate_count):
            uint32s[root.columns_offset + candidate] = size
            size += _sum_list_lengths(arena, parts, len(parts), candidate)
        uint32s[root.columns_offset + root.candidate_count] = size
        root.top = (root.rows_offset + size + 2) >> 1
    else:
        first_vector, stride = round_up_to_vector(root.top) // LANES, size | 1
        for item in range(root.item_count):
            uint32s[root.columns_offset + item] = first_vector + item * stride
        root.vector_count = size
        root.rows_offset = LANES * (first_vector + root.item_count * stride)
        root.shifts_offset = root.rows_offset + LANES * stride
        root.top = root.shifts_offset + size
        root.built_count, root.built_candidate_count = root.count, root.candidate_count


@inline
def _copy_rows(arena: Arena, root: Frame, parts: Frames, index: int) -> None:
    uint32s, part, first_id = arena.uint32s, parts[index], _sum_sizes(arena, parts, index)
    source, target = as_index(part.rows_offset), as_index(root.rows_offset + first_id)
    for offset in range(uint32s[part.columns_offset]):
        uint32s[target + as_index(offset)] = uint32s[source + as_index(offset)]
    for candidate in range(root.candidate_count):
        entries = get_row_list(uint32s, part, candidate)
        start = get_row_list(uint32s, root, candidate).start
        shift = start + _sum_list_lengths(arena, parts, index, candidate) - entries.start
        for entry in entries:
            uint32s[as_index(entry + shift)] = uint32s[as_index(entry)] + first_id


@inline
def _copy_columns(arena: Arena, root: Frame, parts: Frames, index: int) -> None:
    words, part, first_vector = arena.words, parts[index], _sum_sizes(arena, parts, index)
    for item in range(root.item_count + 1):
        is_item = item < root.item_count
        source = get_column(arena, part, item) if is_item else part.rows_offset
        target = get_column(arena, root, item) if is_item else root.rows_offset
        for word in range(0, LANES * part.vector_count, LANES):
            store_and(words, target + LANES * first_vector + word, source + word, source + word)
    for vector in range(part.vector_count):
        words[root.shifts_offset + first_vector + vector] = words[part.shifts_offset + vector]


@kernel
def copy_part(arena: Arena, frames: Frames, parts: Frames, index: int) -> None:
    """Copy `parts[index]` into the root, `frames[0]`. Threads may copy different parts at once."""
    if frames[0].representation == ROWS:
        _copy_rows(arena, frames[0], parts, index)
    else:
        _copy_columns(arena, frames[0], parts, index)


@kernel
def finish_concatenation(arena: Arena, frames: Frames, states: States, max_row_size: int) -> None:
    """Finish the root once all parts are copied. `max_row_size` is their builders' maximum."""
    skip_equal_candidates(arena, states[0], frames[0], max_row_size)
