"""The statistics of a context's baskets, which determine its size and cost."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from closedsets_core.blocks import Baskets, Int64s
from closedsets_core.encoding.baskets import add_item_counts
from closedsets_core.runtime.threads import map_ordered

# Equal rows merge only within a segment, so a segment must not be small.
_MIN_SEGMENT_BLOCKS = 2


class BasketBlocks(Protocol):
    """A sequence of blocks that several threads may read, such as a list or a `Spool`."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Baskets: ...

    def __iter__(self) -> Iterator[Baskets]: ...


class Segment(NamedTuple):
    """The totals of the range of a context's blocks that one thread processes."""

    block_indices: range
    basket_count: int
    row_count: int
    total_length: int  # of the rows
    squared_length_sum: float
    weight_bit_count: int  # the number of set bits in the rows' weights


class ContextShape(NamedTuple):
    """The item counts of a context, its non-empty segments, and the sums of their fields."""

    item_counts: Int64s  # by rank
    segments: list[Segment]
    basket_count: int
    row_count: int
    total_length: int
    squared_length_sum: float
    weight_bit_count: int

    @classmethod
    def measure(cls, blocks: BasketBlocks, item_count: int, threads: int = 1) -> "ContextShape":
        """Return the shape of `blocks`, whose ranks are less than `item_count`.

        Each of at most `threads` threads measures one segment.
        """
        thread_count = max(1, min(threads, len(blocks) // _MIN_SEGMENT_BLOCKS))
        bounds = [len(blocks) * index // thread_count for index in range(thread_count + 1)]
        ranges = [range(start, stop) for start, stop in pairwise(bounds)]
        item_counts, segments = np.zeros(item_count, np.int64), []
        measure_segment = partial(_measure_segment, blocks, item_count)
        for counts, segment in map_ordered(measure_segment, ranges, thread_count):
            item_counts += counts
            segments.append(segment)
        totals = map(sum, zip(*(segment[1:] for segment in segments), strict=True))
        return cls(item_counts, [segment for segment in segments if segment.row_count], *totals)


def _measure_segment(
    blocks: BasketBlocks, item_count: int, block_indices: range
) -> tuple[Int64s, Segment]:
    item_counts = np.zeros(item_count, np.int64)
    basket_count = row_count = total_length = bit_count = 0
    square_sum = 0.0
    for block in map(blocks.__getitem__, block_indices):
        add_item_counts(block, item_counts)
        basket_count += int(block.weights.sum())
        row_count += len(block.weights)
        total_length += len(block.items)
        square_sum += float(np.square(np.diff(block.offsets), dtype=float).sum())
        bit_count += int(np.bitwise_count(block.weights).sum())
    segment = Segment(block_indices, basket_count, row_count, total_length, square_sum, bit_count)
    return item_counts, segment
