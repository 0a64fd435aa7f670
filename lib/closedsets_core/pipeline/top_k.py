"""The k most frequent results, with their ties."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from closedsets_core.blocks import Int64s, Itemsets, count_rows, slice_rows
from closedsets_core.encoding.counting import ItemCounts
from closedsets_core.query import Query
from closedsets_core.result_stream import BlockStream, ResultStream, TransformedStream
from closedsets_core.runtime.memory_budget import SelectionShares
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.spool import Spool
from closedsets_core.search.config import SearchConfig
from closedsets_core.sorting.top_values import TopValues

# The first trial has at least this many items, and each later one has this factor more.
_MIN_TRIAL_ITEMS, _TRIAL_GROWTH = 64, 4
_MIN_TIE_LIMIT = 1 << 14


def mine_top_k(
    mine_at_threshold: Callable[[Query, int], ResultStream],
    item_counts: ItemCounts,
    query: Query,
    resources: Resources,
) -> ResultStream:
    """Mine at decreasing thresholds until there are `query.top` results.

    `mine_at_threshold` returns sorted results. The threshold of `query` is the last one tried.
    """
    assert query.top is not None
    lower_bound = query.resolve_min_count(item_counts.basket_count)
    largest_counts = item_counts.get_largest_counts(
        max(query.top, _MIN_TRIAL_ITEMS) * _TRIAL_GROWTH**3
    )
    for threshold in iter_trial_thresholds(largest_counts, query):
        stream = mine_at_threshold(query, max(threshold, lower_bound))
        top_blocks = Spool.from_share(Itemsets, resources, SelectionShares.TOP_K_SPOOL)
        kth_count, collected_count = _collect_top_k(stream, query.top, top_blocks)
        if kth_count or threshold <= lower_bound:
            break
        top_blocks.close()
    if kth_count and collected_count >= _get_tie_limit(query.top):
        top_blocks.close()
        exact_query = replace(
            query, top=None, min_count=kth_count, min_support=None, unsorted=False
        )
        return mine_at_threshold(exact_query, kth_count)
    flist = stream.flist.raise_min_count(kth_count or lower_bound)
    state = {"kind": query.kind, "is_sorted": True, "is_length_filtered": True}
    return BlockStream(flist, top_blocks, stream.statistics, **state)


def iter_trial_thresholds(item_counts: np.ndarray, query: Query) -> Iterator[int]:
    """Yield decreasing thresholds down to 1. `item_counts` are estimates of the largest counts."""
    descending = -np.sort(-item_counts.astype(np.int64))
    # The search raises a threshold that is too low, which only has to keep the F-list short.
    item_count, threshold = _count_trial_items(query), None
    while threshold != 1:
        count = int(descending[item_count - 1]) if item_count <= len(descending) else 1
        if threshold is not None:
            count = min(max(count, threshold // 8), threshold // 2)
        yield (threshold := max(1, count))
        item_count *= _TRIAL_GROWTH


def select_largest_counts(count_arrays: Iterable[Int64s], limit: int) -> Int64s:
    """Return the `limit` largest values of all `count_arrays`."""
    largest = np.empty(0, np.int64)
    for counts in count_arrays:
        largest = np.sort(np.concatenate([largest, counts]))[-limit:]
    return largest


def track_top_k(stream: ResultStream, config: SearchConfig, query: Query) -> ResultStream:
    """Return `stream`, raising `config.min_count` to the k-th largest count seen so far.

    `stream` must have no spurious sets. Exponentially many sets can tie at a count that later turns
    out too low, so after `_get_tie_limit` ties the threshold rises above it. If that count is
    final, `mine_top_k` mines again.
    """
    assert query.top is not None
    histogram, lock = TopValues(query.top), threading.Lock()
    config.is_min_count_dynamic = True
    config.block_size = min(config.block_size, max(4096, 8 * query.top))

    tie_count, tie_limit = 0, _get_tie_limit(query.top)

    def update_threshold(block: Itemsets) -> Itemsets:
        nonlocal tie_count
        with lock:
            threshold = config.min_count
            tie_count += int(np.count_nonzero(block.counts == threshold))
            kth_count = histogram.add(block.counts[block.counts > threshold]) or 0
            config.min_count = max(kth_count, threshold + (tie_count >= tie_limit))
            if config.min_count > threshold:
                tie_count = 0
        return block

    return TransformedStream(stream, update_threshold)


def _get_tie_limit(top: int) -> int:
    return 4 * top + _MIN_TIE_LIMIT


def _count_trial_items(query: Query) -> int:
    """Return the size of the first F-list. Each item is a frequent set, but may not be closed."""
    is_item_a_result = query.kind == "frequent" and query.min_length == 1
    return max(query.top or 0, 1 if is_item_a_result else _MIN_TRIAL_ITEMS)


def _collect_top_k(
    stream: ResultStream, top: int, output: Spool[Itemsets]
) -> tuple[int | None, int]:
    """Append the first `top` itemsets of the sorted `stream`, and their ties, to `output`.

    Returns the count of the last one, or None if there are fewer than `top`, and their number.
    """
    kth_count, collected_count = None, 0
    with closing(stream.iter_blocks()) as blocks:
        for block in blocks:
            if kth_count is None and top - collected_count <= count_rows(block):
                kth_count = int(block.counts[top - collected_count - 1])
            row_count = int(np.count_nonzero(block.counts >= (kth_count or 0)))
            output.append(slice_rows(block, 0, row_count))
            collected_count += row_count
            if row_count < count_rows(block):
                break
    return kth_count, collected_count
