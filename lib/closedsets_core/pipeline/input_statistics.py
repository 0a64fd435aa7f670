"""Statistics of an input, from one pass: basket lengths, first baskets and top items."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import LabelledBaskets, Source, count_rows
from closedsets_core.encoding.flist import FList
from closedsets_core.encoding.labels import compute_label_hashes
from closedsets_core.pipeline.input_scan import InputScan
from closedsets_core.progress import Progress
from closedsets_core.query import Query
from closedsets_core.readers import strings

PREVIEW_BASKET_COUNT, PREVIEW_ITEM_COUNT = 5, 10

_SKETCH_SIZE = 4096
# A giant basket is at least this many times as long as the median non-empty basket.
_GIANT_LENGTH_FACTOR = 10
# Giant baskets are reported if they are few, yet contain a large part of all item pairs.
_MAX_GIANT_FRACTION, _MAX_GIANT_COUNT_IN_SMALL_INPUT = 0.02, 3
_MIN_GIANT_PAIR_FRACTION = 0.25


class BasketPreview(NamedTuple):
    """The first items of a basket, and its length."""

    labels: list[bytes]
    length: int


class GiantBaskets(NamedTuple):
    """The few baskets that have more than `length_limit` items."""

    length_limit: int
    basket_count: int
    pair_fraction: float  # of the item pairs in all baskets


class InputStatistics:
    """Reads `source` into `scan`, and collects statistics of its blocks on the way."""

    def __init__(self, source: Source, scan: InputScan, progress: Progress) -> None:
        self.length_counts: Counter[int] = Counter()  # baskets of each length, without weights
        self._scan = scan
        self._previews: dict[int, list[BasketPreview]] = {}  # by block
        self._min_hashes = np.empty(0, np.uint32)
        self._lock = threading.Lock()
        scan.read((partial(self._observe_block, *task) for task in enumerate(source)), progress)

    @property
    def previews(self) -> list[BasketPreview]:
        """The first baskets of the input."""
        previews = chain.from_iterable(self._previews[index] for index in sorted(self._previews))
        return list(previews)[:PREVIEW_BASKET_COUNT]

    def estimate_label_count(self) -> int:
        """Estimate the number of distinct labels, within a few percent, by their lowest hashes."""
        if len(self._min_hashes) < _SKETCH_SIZE:
            return len(self._min_hashes)
        return _SKETCH_SIZE * 2**32 // (int(self._min_hashes[-1]) + 1)

    def find_top_items(self) -> FList:
        """Return an F-list that has at least the `PREVIEW_ITEM_COUNT` most frequent items."""
        counts = np.sort(self._scan.get_largest_counts(PREVIEW_ITEM_COUNT))[-PREVIEW_ITEM_COUNT:]
        min_count = max(1, int(counts[0])) if len(counts) else 1
        # With very many labels, the counts are upper bounds.
        while True:
            flist = self._scan.build_flist(min_count, Query())
            if len(flist.counts) >= len(counts) or min_count == 1:
                return flist
            min_count //= 2

    def _observe_block(self, index: int, task: Callable[[], LabelledBaskets]) -> LabelledBaskets:
        block = task()
        offsets, items, _ = block.baskets
        lengths, basket_counts = np.unique(np.diff(offsets), return_counts=True)
        hashes = compute_label_hashes(block.labels)
        with self._lock:
            if len(self._min_hashes) == _SKETCH_SIZE:
                hashes = hashes[hashes < self._min_hashes[-1]]
            self._min_hashes = np.union1d(self._min_hashes, hashes)[:_SKETCH_SIZE]
            self.length_counts.update(
                dict(zip(lengths.tolist(), basket_counts.tolist(), strict=True))
            )
        if index < PREVIEW_BASKET_COUNT:
            row_count = min(PREVIEW_BASKET_COUNT, count_rows(block.baskets))
            baskets = (items[offsets[row] : offsets[row + 1]] for row in range(row_count))
            self._previews[index] = [
                BasketPreview(
                    strings.gather(block.labels, basket[:PREVIEW_ITEM_COUNT]).tolist(), len(basket)
                )
                for basket in baskets
            ]
        return block


def compute_median_length(length_counts: Mapping[int, int]) -> int:
    """Return the lower median of the lengths in a non-empty histogram."""
    lengths = sorted(length_counts)
    cumulative_counts = np.cumsum([length_counts[length] for length in lengths])
    return lengths[int(np.searchsorted(cumulative_counts, cumulative_counts[-1] / 2))]


def find_giant_baskets(length_counts: Mapping[int, int]) -> GiantBaskets | None:
    """Return the baskets that are few and far longer than the rest, if they dominate the pairs."""
    non_empty = {length: total for length, total in length_counts.items() if length}
    if not non_empty:
        return None
    min_limit = _GIANT_LENGTH_FACTOR * compute_median_length(non_empty)
    max_count = max(_MAX_GIANT_COUNT_IN_SMALL_INPUT, _MAX_GIANT_FRACTION * sum(non_empty.values()))
    round_limits = (factor * 10**power for power in count(1) for factor in (1, 2, 3, 5))
    for limit in round_limits:
        giants = {length: total for length, total in non_empty.items() if length > limit}
        if limit >= min_limit and sum(giants.values()) <= max_count:
            break
    pair_fraction = _count_pairs(giants) / max(1, _count_pairs(non_empty))
    if pair_fraction < _MIN_GIANT_PAIR_FRACTION:
        return None
    return GiantBaskets(limit, sum(giants.values()), pair_fraction)


def _count_pairs(length_counts: Mapping[int, int]) -> int:
    return sum(total * length * (length - 1) // 2 for length, total in length_counts.items())
