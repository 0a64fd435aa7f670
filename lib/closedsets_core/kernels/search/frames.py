"""The state of one thread's search: a stack of contexts in an arena.

A context stores the baskets of one itemset, restricted to the items that are frequent in them.
Its first items are *candidates*, most frequent first. The others are *checks*: items that an outer
level has branched on. A branch adds one candidate to the itemset. The earlier candidates remain
candidates, and the later ones become checks. A branch whose closure contains a check is a
duplicate of another branch.

A search for frequent sets computes no closures, and its contexts have no checks.

With `state.has_target`, candidate 0 of every context is the *target*, which marks the positive
baskets. It is counted, but it is never dropped, branched on or added to a closure. Since it is a
candidate, rows merge only within a class.
"""

from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np

from closedsets_core.blocks import UInt32s, Words
from closedsets_core.kernels.decorators import inline
from closedsets_core.kernels.vectors import LANES, release_pages

# The kind of itemset to find.
CLOSED, MAXIMAL, FREQUENT = range(3)
# The representation of a context.
ROWS, COLUMNS, WORDS, PRODUCTS = range(4)
# The outcome of a branch.
ACCEPTED, REJECTED, ARENA_FULL = range(3)

# A vector operation may access this many elements past the end of a list.
PADDING = 32
# A page fault maps up to this many neighbouring words.
FAULT_AROUND_WORDS = 1 << 14
LOW_32_BITS = np.uint64(0xFFFFFFFF)
HALF_WORD_BITS = np.uint64(32)
ONE = np.uint64(1)
ALL_ONES = np.uint64(2**64 - 1)
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def make_record_dtype(*fields: str) -> np.dtype[Any]:
    """Return a structured dtype in which each of `fields` is an int64."""
    return np.dtype([(field, np.int64) for field in fields], align=True)


FRAME = make_record_dtype(
    "representation",
    "count",  # of the itemset
    "positive_count",  # of the itemset and the target; valid only with `state.has_target`
    "length",  # of the itemset
    "candidate_count",
    "item_count",  # candidates and checks
    "cursor",  # the next candidate to branch on
    "stop",  # the end of the range of candidates to branch on
    "path_hash",  # of the branches from the root to this frame
    "entry_intersections",  # `state.intersection_count` when the frame was pushed
    "top",  # the first free word of the arena
    "ranks_offset",  # in uint32s: each candidate's rank
    "counts_offset",  # in uint32s: each candidate's count. Unused in WORDS.
    "columns_offset",  # in uint32s: the location of each item's rows. WORDS: in words, the columns
    "rows_offset",  # ROWS: in uint32s, the first row. COLUMNS: in words, the bitset of its rows
    "vector_count",  # COLUMNS: the length of a column
    "shifts_offset",  # COLUMNS: in words, the base-2 logarithm of each word's row weight
    "untested_count",  # WORDS: the later items are known to contain no candidate's rows
    "built_count",  # COLUMNS: `count` and `candidate_count` when the columns were built
    "built_candidate_count",
)
STATE = make_record_dtype(
    "depth",  # the index of the top frame
    "arena_limit",  # the end of this thread's range of the arena, in words
    "kind",
    "min_count",
    "has_target",  # 0 or 1, which is also the index of the first candidate to branch on
    "min_positive_count",
    "uses_products",  # store every context below the root as PRODUCTS
    "min_length",
    "max_length",
    "is_counting",  # count the results without writing them
    "skipped_depth",  # frames down to this depth are not results
    "shard",  # of `shard_count` searches that divide one root context
    "shard_count",
    "shard_depth",  # a subtree at this depth belongs to one shard; all traverse the levels above
    "max_resident_words",  # if the arena maps a file; otherwise 0
    "resident_first",  # the range of words accessed since the last `release_pages`
    "resident_stop",
    "resident_words",  # an upper bound on their number
    "result_count",
    "work",  # approximate CPU cycles
    "intersection_count",  # of columns
    "column_bias",  # see `Tuning`
    "compaction_bias",
    "word_limit",
)
Frame: TypeAlias = Annotated[Any, FRAME]
State: TypeAlias = Annotated[Any, STATE]
Frames: TypeAlias = Annotated[np.ndarray, FRAME]
States: TypeAlias = Annotated[np.ndarray, STATE]


class Arena(NamedTuple):
    """A thread's memory. Threads share `words`, and each writes only to its own range of it."""

    words: Words  # the contexts
    uint32s: UInt32s  # a view of `words`
    itemset: UInt32s  # (items + PADDING,): the ranks of the current itemset, in insertion order
    sorted_prefixes: UInt32s  # see `output.py`
    keys: Words  # (2 * items + SORT_PADDING,): scratch
    item_counts: Words  # (items + 128,): scratch by item, all zero between branches
    active_items: UInt32s  # (items + PADDING,): scratch, the nonzero indices of `item_counts`


@inline
def as_index(offset: int) -> np.uint64:
    """Cast `offset` to unsigned, so that Numba emits no test for a negative index."""
    return np.uint64(offset)


@inline
def round_up_to_vector(word_count: int) -> int:
    """Round `word_count` up to a multiple of LANES."""
    return (word_count + LANES - 1) & -LANES


@inline
def track_resident(words: Words, state: State, first: int, stop: int, word_count: int) -> None:
    """Record an access to at most `word_count` words of `words[first:stop]`.

    If the arena maps a file, its pages are released once `state.max_resident_words` is exceeded.
    """
    if state.max_resident_words:
        state.resident_first = min(state.resident_first, first) if state.resident_words else first
        state.resident_stop = max(state.resident_stop, stop)
        state.resident_words += word_count
        span = state.resident_stop - state.resident_first
        if min(span, state.resident_words) > state.max_resident_words:
            release_pages(words)
            state.resident_stop = state.resident_words = 0


@inline
def init_frame(
    frame: Frame, representation: int, candidate_count: int, item_count: int, top: int
) -> None:
    """Allocate the frame's lists of ranks, counts and columns at word offset `top`."""
    frame.representation = representation
    frame.candidate_count, frame.item_count = candidate_count, item_count
    frame.ranks_offset = 2 * top
    frame.counts_offset = frame.ranks_offset + candidate_count
    frame.columns_offset = frame.counts_offset + candidate_count
    frame.top = (frame.columns_offset + item_count + 2) >> 1


@inline
def estimate_list_words(item_count: int) -> int:
    """Return an upper bound on the words that the lists of a frame with `item_count` items take."""
    return 2 * item_count + PADDING


@inline
def can_extend(state: State, frame: Frame) -> bool:
    """Return whether a branch of `frame` can lead to an itemset within the length limits."""
    return (
        (frame.candidate_count > state.has_target)
        & (frame.length < state.max_length)
        & (frame.length + frame.candidate_count >= state.min_length)
    )


@inline
def has_too_few_positives(state: State, frame: Frame) -> bool:
    """Return whether neither the itemset of `frame` nor any superset has enough positives."""
    return frame.positive_count < state.min_positive_count


@inline
def needs_only_counts(state: State, frame: Frame) -> bool:
    """Return whether each branch of `frame` is a frequent set of the maximum length.

    Such a branch reads only its candidate's rank and count, so `frame` needs no baskets.
    """
    return (state.kind == FREQUENT) & (frame.length + 1 >= state.max_length)


@inline
def count_key_items(state: State, frame: Frame) -> int:
    """Return the number of leading items on which two rows of `frame` must agree to be merged.

    A check matters to a closure only if it is in all of the merged rows. Maximality depends on
    its exact count.
    """
    return frame.item_count if state.kind == MAXIMAL else frame.candidate_count
