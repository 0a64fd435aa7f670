"""The choice of partitions that fit the memory."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Baskets, Flags
from closedsets_core.encoding.baskets import ASSIGNED, make_identity_ranks, project_baskets
from closedsets_core.encoding.flist import FList
from closedsets_core.kernels.search.rows import estimate_column_speedup
from closedsets_core.partitioning.statistics import PartitionSizes, compute_bucket_edges
from closedsets_core.search.config import Branches
from closedsets_core.search.root import (
    MIN_COLUMN_SPEEDUP,
    compute_root_capacity,
    estimate_columns_bytes,
    estimate_rows_bytes,
)

_BISECTION_STEPS = 24


class Partition(NamedTuple):
    """The baskets that have a rank from `first` to `stop`, with only the items in `item_mask`."""

    first: int
    stop: int
    item_mask: Flags  # by rank
    occurrence_count: int = 0  # an estimate of the number of rows plus their total length

    @property
    def is_exact(self) -> bool:
        """Whether it retains every later item, and therefore finds no spurious set."""
        return bool(self.item_mask[self.stop :].all())

    def project(self, block: Baskets) -> Baskets:
        """Return this partition's part of `block`."""
        roles = np.zeros(len(self.item_mask), np.uint8)
        roles[self.first : self.stop] = ASSIGNED
        return project_baskets(block, make_identity_ranks(self.item_mask), roles)

    def get_branches(self, shard: int = 0, shard_count: int = 1) -> Branches:
        """Return the branches that `shard`, one of `shard_count`, searches."""
        branches = Branches.from_rank_range(self.first, self.stop)
        return branches._replace(shard=shard, shard_count=shard_count)

    def compact(self) -> "Partition":
        """Return an equal partition, whose mask views a shared array if it selects a prefix."""
        item_count, prefix_length = len(self.item_mask), int(np.count_nonzero(self.item_mask))
        if not self.item_mask[:prefix_length].all():
            return self
        shared_mask = _get_half_true_mask(item_count)
        return self._replace(item_mask=shared_mask[item_count - prefix_length :][:item_count])


class PartitionPlanner:
    """Divides the ranks of `flist` into partitions, from the statistics of the second scan.

    `frequent_pair_mask` is None if pairs were not counted. If `is_exact`, partitions retain their
    later items. The matrices of this class are indexed by a range's first and last bucket.
    """

    def __init__(
        self, flist: FList, sizes: PartitionSizes, frequent_pair_mask: Flags | None, is_exact: bool
    ) -> None:
        self._item_count = len(flist.counts)
        self.bucket_edges = compute_bucket_edges(flist)
        self._bucket_count = len(self.bucket_edges) - 1
        self._pair_mask, self._is_exact = frequent_pair_mask, is_exact
        rows, lengths, weight_bits = np.moveaxis(sizes.sum_by_range(self._bucket_count), 2, 0)
        item_counts, retained_fractions = self._measure_retained_items(flist)
        self.occurrence_counts = rows + lengths * retained_fractions
        self._root_bytes = np.array(
            [*map(_estimate_root_bytes, rows, self.occurrence_counts, weight_bits, item_counts)]
        )

    def plan_partitions(self, memory: int, min_partitions: int = 1) -> list[Partition]:
        """Return the fewest partitions whose search fits in `memory` bytes.

        There are at least `min_partitions`, if there are that many buckets. A single bucket may
        still be too large, in which case the miner splits it further.
        """
        fits = self.find_fitting_ranges(memory)
        bounds = split_greedily(fits)
        if len(bounds) - 1 < min_partitions:
            bounds = self._split_evenly(fits, min(min_partitions, self._bucket_count))
        return [self.make_partition(first, stop) for first, stop in pairwise(bounds)]

    def find_fitting_ranges(self, memory: int) -> np.ndarray:
        """Return, for each range of buckets, whether its search fits in `memory` bytes."""
        return self._root_bytes <= compute_root_capacity(memory, self._item_count)

    def _measure_retained_items(self, flist: FList) -> tuple[np.ndarray, np.ndarray]:
        """Return the number of items that each range retains, and their share of occurrences."""
        item_counts, fractions = np.zeros((2, self._bucket_count, self._bucket_count))
        prefix_sums = np.concatenate([[0], np.cumsum(flist.counts)])
        for first, start in enumerate(self.bucket_edges[:-1]):
            stops = self.bucket_edges[-1] if self._is_exact else self.bucket_edges[first + 1 :]
            earlier_count, earlier_sum = start, prefix_sums[start]
            if self._pair_mask is not None:
                masks = np.logical_or.accumulate(self._pair_mask[first:, :start])
                earlier_count = masks.sum(axis=1)
                earlier_sum = np.einsum("ij,j", masks, flist.counts[:start])
            item_counts[first, first:] = earlier_count + stops - start
            fractions[first, first:] = earlier_sum + prefix_sums[stops] - prefix_sums[start]
        return item_counts, fractions / prefix_sums[-1]

    def _split_evenly(self, fits: np.ndarray, partition_count: int) -> list[int]:
        """Return the bucket boundaries of `partition_count` ranges that minimize the largest."""
        sizes = self.occurrence_counts
        low, high = 0.0, sizes.max()
        for _ in range(_BISECTION_STEPS):
            max_size = (low + high) / 2
            if len(split_greedily(fits & (sizes <= max_size))) - 1 <= partition_count:
                high = max_size
            else:
                low = max_size
        bounds = split_greedily(fits & (sizes <= high))
        while len(bounds) - 1 < partition_count:
            divisible = [(first, stop) for first, stop in pairwise(bounds) if stop - first > 1]
            first, stop = max(divisible, key=lambda buckets: sizes[buckets[0], buckets[1] - 1])
            bounds = sorted([*bounds, (first + stop) // 2])
        return bounds

    def make_partition(self, first_bucket: int, stop_bucket: int) -> Partition:
        """Return the partition of the buckets in `range(first_bucket, stop_bucket)`."""
        first, stop = int(self.bucket_edges[first_bucket]), int(self.bucket_edges[stop_bucket])
        item_mask = np.ones(self._item_count, bool)
        item_mask[stop:] = self._is_exact
        if self._pair_mask is not None:
            item_mask[:first] = self._pair_mask[first_bucket:stop_bucket, :first].any(axis=0)
        occurrence_count = int(self.occurrence_counts[first_bucket, stop_bucket - 1])
        return Partition(first, stop, item_mask, occurrence_count).compact()


def split_greedily(fits: np.ndarray) -> list[int]:
    """Return the bucket boundaries of the longest consecutive ranges for which `fits` holds."""
    bounds = [0]
    while (first := bounds[-1]) < len(fits):
        bounds.append(first + max(1, int(np.argmin(np.append(fits[first, first:], False)))))
    return bounds


def _estimate_root_bytes(
    rows: np.ndarray, occurrences: np.ndarray, weight_bits: np.ndarray, items: np.ndarray
) -> np.ndarray:
    """Return the size of each root context, in the smaller of the usable representations."""
    speedup = estimate_column_speedup.py_func(  # type: ignore[attr-defined]
        rows, occurrences**2 / np.maximum(rows, 1), items, items
    )
    columns_bytes = estimate_columns_bytes(weight_bits, items)
    columns_bytes[speedup <= MIN_COLUMN_SPEEDUP] = np.inf
    return np.minimum(estimate_rows_bytes(rows, occurrences, items), columns_bytes)


@lru_cache(1)
def _get_half_true_mask(half_length: int) -> Flags:
    return np.repeat([True, False], half_length)
