"""The numbers of closed itemsets at descending thresholds, within a time limit."""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

from closedsets_core.encoding.flist import FList
from closedsets_core.errors import RunError
from closedsets_core.pipeline.input_scan import InputScan
from closedsets_core.progress import Progress
from closedsets_core.query import Query
from closedsets_core.runtime.resources import Resources
from closedsets_core.search.config import Branches, SearchConfig
from closedsets_core.search.miner import mine_branches

# In parts per 100,000: 90%, 80%, ..., 10%, 5%, 2%, 1%, ..., 0.001%.
_SUPPORT_SCALE = 100_000
_SUPPORTS = (*range(90_000, 0, -10_000), 5000, 2000, 1000, 500, 200, 100, 50, 20, 10, 5, 2, 1)
_FINAL_COUNTS = (5, 2, 1)
# A threshold with more results is of no use, so lower ones are not tried.
_MAX_USEFUL_RESULT_COUNT = 10_000_000
# A count continues past the deadline until it is an informative lower bound.
_MIN_INCOMPLETE_COUNT = 1000


class ThresholdRow(NamedTuple):
    """What mining at one threshold gives."""

    min_support: float | None  # None for the lowest counts, which are not round supports
    min_count: int
    frequent_item_count: int
    closed_itemset_count: int
    is_complete: bool  # otherwise `closed_itemset_count` is a lower bound


def iter_threshold_rows(
    scan: InputScan, max_item_count: int, resources: Resources, timeout: float
) -> Iterator[ThresholdRow]:
    """Mine `scan` at descending thresholds up to `max_item_count`, for about `timeout` seconds."""
    deadline = time.monotonic() + timeout
    for min_support, min_count in _iter_thresholds(scan.basket_count):
        if min_count > max_item_count:
            continue
        try:
            flist = scan.build_flist(min_count, Query())
        except RunError:
            return  # The frequent items do not fit in memory.
        closed_count, is_complete = _count_closed_itemsets(scan, flist, resources, deadline)
        yield ThresholdRow(min_support, min_count, len(flist.counts), closed_count, is_complete)
        if closed_count > _MAX_USEFUL_RESULT_COUNT or time.monotonic() > deadline:
            return


def _iter_thresholds(basket_count: int) -> Iterator[tuple[float | None, int]]:
    """Yield supports with their counts, which are strictly descending."""
    thresholds: list[tuple[float | None, int]] = [
        (support / _SUPPORT_SCALE, -(-basket_count * support // _SUPPORT_SCALE))
        for support in _SUPPORTS
    ]
    thresholds += [(None, min_count) for min_count in _FINAL_COUNTS]
    previous_count = basket_count + 1
    for min_support, min_count in thresholds:
        if min_count < previous_count:
            yield min_support, min_count
            previous_count = min_count


def _count_closed_itemsets(
    scan: InputScan, flist: FList, resources: Resources, deadline: float
) -> tuple[int, bool]:
    """Return the number of closed itemsets found by `deadline`, and whether that is all of them."""
    item_count, closed_count = len(flist.counts), 0
    with scan.encode_baskets(flist, Query(), Progress()) as baskets:
        available = resources.subtract(flist.nbytes + baskets.resident_bytes + scan.resident_bytes)
        # With a dynamic threshold the search reports at every pause, so the deadline is checked.
        config = SearchConfig(flist.min_count, item_count, is_min_count_dynamic=True)
        branches = Branches.from_rank_range(0, item_count)
        counts: Any = mine_branches(baskets, branches, config, available, None)
        with closing(counts):
            for count in counts:
                closed_count += count
                if time.monotonic() > deadline and closed_count > _MIN_INCOMPLETE_COUNT:
                    return closed_count, False
    return closed_count, True
