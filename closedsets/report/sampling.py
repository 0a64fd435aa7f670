"""The part of a result of any size that a report holds, and a histogram of all of it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from closedsets_core.blocks import Int64s, concatenate_blocks, count_rows, get_byte_size, take_rows
from closedsets_core.results.result_set import ResultSet

MAX_ROWS = 500_000
MAX_BINNED_LENGTH = 40
# Dense data has billions of rules, so the search for the most frequent unsorted rows is bounded.
_MAX_EXAMINED_FACTOR = 20
_COUNT_BIN_COUNT = 12


class RowSample(NamedTuple):
    """Itemsets or rules, by descending count."""

    block: Any
    is_partial: bool
    # In a partial sample, no missing row has a higher count. None if that bound is unknown.
    cutoff_count: int | None = None

    @property
    def row_count(self) -> int:
        return count_rows(self.block)


class Histogram(NamedTuple):
    """Numbers of itemsets by count and length."""

    bin_edges: Int64s  # bin `i` has the counts in [bin_edges[i], bin_edges[i + 1])
    itemset_counts: np.ndarray  # by bin, then by length from 1 to at most `MAX_BINNED_LENGTH`


def select_top_rows(blocks: Iterable[Any], is_sorted: bool, max_bytes: int) -> RowSample:
    """Return the most frequent rows of `blocks`, within `MAX_ROWS` and `max_bytes`.

    `blocks` has at least one block. If `is_sorted` by descending count, reading stops at the limit.
    """
    pending: list[Any] = []
    pending_rows = pending_bytes = examined_count = 0
    cutoff_count = 0
    slack = 1 if is_sorted else 2

    def compact() -> Any:
        nonlocal cutoff_count
        rows = concatenate_blocks(pending)
        pending.clear()
        order = np.argsort(-rows.counts.astype(np.int64), kind="stable")
        item_bytes = rows.items.itemsize
        fixed_bytes = (get_byte_size(rows) - rows.items.nbytes) / max(1, len(order))
        sizes = np.cumsum(np.diff(rows.offsets)[order] * item_bytes + fixed_bytes)
        limit = min(MAX_ROWS, int(sizes.searchsorted(max_bytes, "right")))
        if limit < len(order):
            cutoff_count = max(cutoff_count, int(rows.counts[order[limit]]))
        return take_rows(rows, order[:limit])

    for block in blocks:
        examined_count += count_rows(block)
        if cutoff_count:
            block = take_rows(block, block.counts > cutoff_count)
        pending.append(block)
        pending_rows += count_rows(block)
        pending_bytes += get_byte_size(block)
        if pending_rows > slack * MAX_ROWS or pending_bytes > slack * max_bytes:
            pending.append(rows := compact())
            pending_rows, pending_bytes = count_rows(rows), get_byte_size(rows)
            if is_sorted and cutoff_count:
                return RowSample(rows, True, cutoff_count)
        if examined_count > _MAX_EXAMINED_FACTOR * MAX_ROWS:
            return RowSample(compact(), True)
    rows = compact()
    return RowSample(rows, cutoff_count > 0, cutoff_count or None)


def compute_histogram(result: ResultSet) -> Histogram:
    """Count the itemsets of `result` by length, in geometric bins of their counts."""
    min_count = result.flist.min_count
    max_count = int(result.flist.counts.max(initial=min_count))
    exact_edges = np.geomspace(min_count, max_count + 1, _COUNT_BIN_COUNT + 1)
    edges = np.unique(exact_edges.round().astype(np.int64))
    totals = np.zeros((len(edges) - 1) * MAX_BINNED_LENGTH, np.int64)
    for block in result.blocks:
        bins = np.searchsorted(edges[1:-1], block.counts, side="right")
        lengths = np.minimum(np.diff(block.offsets), MAX_BINNED_LENGTH)
        totals += np.bincount(bins * MAX_BINNED_LENGTH + lengths - 1, minlength=len(totals))
    table = totals.reshape(-1, MAX_BINNED_LENGTH)
    return Histogram(edges, table[:, : len(np.trim_zeros(table.sum(axis=0), "b"))])
