"""The criteria that select contrasts. Their thresholds rise as they observe closed itemsets.

Blocks come from a search with a target, so their counts are packed with their positives. A
criterion that has seen only some itemsets has lower thresholds, so each reducer can have its own.
"""

import math
import threading
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from closedsets_core.blocks import Flags, Int64s, Itemsets, take_rows
from closedsets_core.encoding.flist import FList
from closedsets_core.kernels.search.output import POSITIVE_COUNT_BITS
from closedsets_core.query import Query
from closedsets_core.result_stream import ResultStream, TransformedStream
from closedsets_core.results.contrast_set import ClassSizes
from closedsets_core.results.fisher import add_tolerance
from closedsets_core.search.config import SearchConfig
from closedsets_core.sorting.top_values import TopValues

# No search finds more itemsets than this.
_MAX_ITEMSET_COUNT = 2**63


def unpack_counts(packed_counts: Int64s) -> tuple[Int64s, Int64s]:
    """Return the counts and the positives that `packed_counts` hold."""
    return packed_counts >> POSITIVE_COUNT_BITS, packed_counts & (2**POSITIVE_COUNT_BITS - 1)


class Criterion(ABC):
    """Selects among closed itemsets by `query`. It is thread-safe.

    No itemset below `min_count` or `min_positive_count` can affect the selection.
    """

    def __init__(self, query: Query, sizes: ClassSizes) -> None:
        self.min_count = query.resolve_min_count(sizes.basket_count)
        self.min_positive_count = 0
        self._query, self._sizes = query, sizes
        self._lock = threading.Lock()

    @abstractmethod
    def observe(self, block: Itemsets) -> Itemsets:
        """Raise the thresholds by `block`. Returns the rows that can still affect the selection."""

    @abstractmethod
    def select_candidates(self, block: Itemsets) -> Itemsets:
        """Return the rows of `block` that may be selected, whatever is observed later."""

    @abstractmethod
    def finish(self) -> None:
        """End the observation, so that `select_candidates` returns exactly the selected rows."""


class TopCriterion(Criterion):
    """The `query.top` best itemsets by `query.sort_by`, with ties."""

    def __init__(self, query: Query, sizes: ClassSizes) -> None:
        super().__init__(query, sizes)
        assert query.top is not None
        self._top_scores = TopValues(query.top)
        self._min_score = -math.inf

    def observe(self, block: Itemsets) -> Itemsets:
        scores = self._sizes.compute_scores(self._query.sort_by, *unpack_counts(block.counts))
        with self._lock:
            self._raise_thresholds(self._top_scores.add(scores[scores >= self._min_score]))
        return _filter_rows(block, scores >= self._min_score)

    def select_candidates(self, block: Itemsets) -> Itemsets:
        scores = self._sizes.compute_scores(self._query.sort_by, *unpack_counts(block.counts))
        return _filter_rows(block, scores >= self._min_score)

    def finish(self) -> None:
        self._raise_thresholds(self._top_scores.flush())

    def _raise_thresholds(self, kth_score: float | None) -> None:
        if kth_score is None:
            return
        min_score = -add_tolerance(-kth_score) if self._query.sort_by == "p_value" else kth_score
        if min_score > self._min_score:
            self._min_score, candidates = min_score, range(self._sizes.positive_count)
            self.min_positive_count = bisect_left(
                candidates, min_score, self.min_positive_count, key=self._compute_upper_bound
            )
            self.min_count = max(self.min_count, self.min_positive_count)

    def _compute_upper_bound(self, positives: int) -> float:
        """Return the best score of a frequent itemset with at most that many `positives`."""
        basket_count, positive_count = self._sizes
        min_count = self._query.resolve_min_count(basket_count)
        count = min(max(positives, min_count), positives + basket_count - positive_count)
        return self._sizes.compute_scores(self._query.sort_by, count, positives).item()


class SignificanceCriterion(Criterion):
    """LAMP: the itemsets that are significant at the family-wise error rate `query.alpha`.

    Let k(s) be the number of itemsets with a count of at least s, and f(s) the smallest p-value of
    a count of at most s. `min_count` is the largest s with k(s) * f(s - 1) > alpha.
    """

    def __init__(self, query: Query, sizes: ClassSizes) -> None:
        super().__init__(query, sizes)
        assert query.alpha is not None
        self._log_alpha = math.log(query.alpha)
        # A histogram of the counts from `min_count` on. Those above `_max_count` are clipped.
        self._counts = self._frequencies = np.empty(0, np.int64)
        self._max_count = max(self.min_count, sizes.positive_count + 1)
        self._max_count = self._find_min_count(lambda _: _MAX_ITEMSET_COUNT)
        # An itemset that is not significant on its own is not significant among others.
        self.min_count = self._find_min_count(lambda _: 1)
        self._max_log_p_value = self._log_alpha

    @property
    def testable_count(self) -> int:
        """k(`min_count`), among the observed itemsets."""
        return self._count_itemsets(self.min_count)

    def observe(self, block: Itemsets) -> Itemsets:
        counts = np.minimum(unpack_counts(block.counts)[0], self._max_count)
        distinct, frequencies = np.unique(counts, return_counts=True)
        with self._lock:
            self._counts, indices = np.unique(
                np.append(self._counts, distinct), return_inverse=True
            )
            weights = np.append(self._frequencies, frequencies)
            self._frequencies = np.bincount(indices, weights).astype(np.int64)
            min_count = self._find_min_count(self._count_itemsets)
            if min_count > self.min_count:
                self.min_count = min_count
                self._max_log_p_value = min(
                    self._max_log_p_value, self._compute_min_log_p_value(min_count - 1)
                )
        return _filter_rows(block, counts >= self.min_count)

    def select_candidates(self, block: Itemsets) -> Itemsets:
        counts, positives = unpack_counts(block.counts)
        log_p_values = -self._sizes.compute_scores("p_value", counts, positives)
        is_significant = log_p_values <= add_tolerance(self._max_log_p_value)
        return _filter_rows(block, is_significant & (counts >= self.min_count))

    def finish(self) -> None:
        self._max_log_p_value = self._log_alpha - math.log(max(1, self.testable_count))

    def _count_itemsets(self, min_count: int) -> int:
        return int(self._frequencies[self._counts >= min_count].sum())

    def _compute_min_log_p_value(self, count: int) -> float:
        count = min(count, self._sizes.positive_count)
        return -self._sizes.compute_scores("p_value", count, count).item()

    def _find_min_count(self, count_itemsets: Callable[[int], int]) -> int:
        """Return the largest s up to `_max_count` with `count_itemsets`(s) * f(s - 1) > alpha."""

        def is_too_high(min_count: int) -> bool:
            itemset_count = count_itemsets(min_count)
            return not itemset_count or (
                math.log(itemset_count) + self._compute_min_log_p_value(min_count - 1)
                <= add_tolerance(self._log_alpha)
            )

        higher_counts = range(self.min_count + 1, self._max_count + 1)
        if not higher_counts or is_too_high(higher_counts[0]):
            return self.min_count
        return self.min_count + bisect_left(higher_counts, True, key=is_too_high)


def create_criterion(query: Query, sizes: ClassSizes) -> Criterion:
    """Return the criterion of `query`, which has either `alpha` or `top`."""
    return (TopCriterion if query.alpha is None else SignificanceCriterion)(query, sizes)


def track_criterion(stream: ResultStream, config: SearchConfig, query: Query) -> ResultStream:
    """Return the rows of `stream` that matter to `query`, and raise the thresholds of `config`."""
    criterion = create_criterion(query, get_class_sizes(stream.flist))
    config.is_min_count_dynamic = True

    def update_thresholds(block: Itemsets) -> Itemsets:
        block = criterion.observe(block)
        config.min_count = max(config.min_count, criterion.min_count)
        config.min_positive_count = max(config.min_positive_count, criterion.min_positive_count)
        return block

    return TransformedStream(stream, update_thresholds)


def get_class_sizes(flist: FList) -> ClassSizes:
    """Return the class sizes from an `flist` whose rank 0 is the target."""
    return ClassSizes(flist.basket_count, int(flist.counts[0]))


def _filter_rows(block: Itemsets, mask: Flags) -> Itemsets:
    return block if mask.all() else take_rows(block, mask)
