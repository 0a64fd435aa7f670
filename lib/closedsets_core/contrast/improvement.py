"""The filter that keeps an itemset only if its rate exceeds those of its subsets."""

from collections.abc import Iterator

import numpy as np

from closedsets_core.blocks import Baskets, Itemsets, count_rows, split_block, take_rows
from closedsets_core.pipeline.contrast_criteria import unpack_counts
from closedsets_core.results.contrast_set import ClassSizes
from closedsets_core.results.matcher import Matcher
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.spool import Spool

# An upper bound on the rounding error of a difference of two rates and a threshold.
_ROUNDING_ERROR = 2**-51
# Each row of a slice can match every itemset, so slices are short.
_ITEMS_PER_SLICE = 256


class ImprovementFilter:
    """Compares itemsets with their subsets among `closed_sets`, which has packed counts."""

    def __init__(
        self,
        closed_sets: Spool[Itemsets],
        item_count: int,
        sizes: ClassSizes,
        min_improvement: float,
        resources: Resources,
    ) -> None:
        self._overall_rate = sizes.positive_count / sizes.basket_count
        self._min_improvement = min_improvement + _ROUNDING_ERROR

        def iter_rivals() -> Iterator[Itemsets]:
            """A subset below the overall rate rejects nothing that the overall rate does not."""
            for block in closed_sets:
                yield take_rows(block, _compute_rates(block) > self._overall_rate)

        self._matcher = Matcher(iter_rivals, item_count, resources)
        self._rates = np.concatenate([[], *map(_compute_rates, iter_rivals())])
        lengths = (np.diff(block.offsets).astype(np.int32) for block in iter_rivals())
        self._lengths = np.concatenate([np.empty(0, np.int32), *lengths])

    def iter_improving(self, block: Itemsets) -> Iterator[Itemsets]:
        """Yield the rows of `block` that pass, in slices."""
        block = take_rows(block, _compute_rates(block) - self._overall_rate > self._min_improvement)
        for part in split_block(block, _ITEMS_PER_SLICE):
            row_count = count_rows(part)
            baskets = Baskets(part.offsets, part.items, np.ones(row_count, np.int64))
            offsets, subsets = self._matcher.list_itemsets(baskets)
            rows = np.repeat(np.arange(row_count), np.diff(offsets))
            is_proper = self._lengths[subsets] < np.diff(part.offsets)[rows]
            differences = _compute_rates(part)[rows] - self._rates[subsets]
            rejected_rows = rows[is_proper & (differences <= self._min_improvement)]
            yield take_rows(part, np.bincount(rejected_rows, minlength=row_count) == 0)


def _compute_rates(block: Itemsets) -> np.ndarray:
    counts, positives = unpack_counts(block.counts)
    return positives / counts
