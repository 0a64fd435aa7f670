"""The assignment of the search to reducers, by its estimated work in item occurrences read."""

from collections.abc import Callable
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from closedsets_core.partitioning.planner import Partition, PartitionPlanner, split_greedily
from closedsets_core.partitioning.workload import SearchWork

# Sending every reducer all baskets balances them best. It is done up to this many occurrences.
_MAX_BROADCAST_OCCURRENCES = 1 << 25
_BISECTION_STEPS = 30


class Assignment(NamedTuple):
    """The n-th of `reducers`, which are distinct, mines the n-th shard of `partition`."""

    partition: Partition
    reducers: list[int]


class _BucketRange(NamedTuple):
    first: int
    stop: int
    shard_count: int


def assign_reducers(
    planner: PartitionPlanner,
    estimate_work: Callable[[], SearchWork],
    memory: int,
    reducer_count: int,
    min_partitions: int = 1,
) -> list[Assignment]:
    """Plan partitions for reducers with `memory` bytes, and balance them over `reducer_count`.

    `estimate_work` is called only if the input is too large to send to every reducer.
    """
    partitions = planner.plan_partitions(memory, min_partitions)
    occurrence_count = sum(partition.occurrence_count for partition in partitions)
    if reducer_count == 1 or reducer_count * occurrence_count <= _MAX_BROADCAST_OCCURRENCES:
        return [Assignment(partition, list(range(reducer_count))) for partition in partitions]
    model = _WorkModel(planner, estimate_work(), planner.find_fitting_ranges(memory), reducer_count)
    # More shards for each reducer pack more evenly, but read more in total.
    min_shards = -(-len(partitions) // reducer_count)
    schedules = (
        model.schedule_shards(model.divide_work(reducer_count * shards_per_reducer))
        for shards_per_reducer in range(min_shards, min_shards + 3)
    )
    _, reducers_by_range = min(schedules, key=itemgetter(0))
    return [
        Assignment(planner.make_partition(first, stop), reducers)
        for (first, stop, _), reducers in sorted(reducers_by_range.items())
    ]


class _WorkModel:
    """The work of every range of buckets. Matrices are indexed by its first and last bucket."""

    def __init__(
        self, planner: PartitionPlanner, work: SearchWork, fits: np.ndarray, reducer_count: int
    ) -> None:
        def sum_by_range(by_bucket: np.ndarray) -> np.ndarray:
            sums = np.concatenate([[0], np.cumsum(by_bucket)])
            return sums[None, 1:] - sums[:-1, None]

        # Every shard reads the whole partition.
        self._repeated = planner.occurrence_counts + sum_by_range(work.repeated)
        self._divisible = sum_by_range(work.divisible)
        self._fits, self._reducer_count = fits, reducer_count

    def estimate_shard_work(self, bucket_range: _BucketRange) -> float:
        index = bucket_range.first, bucket_range.stop - 1
        return self._repeated[index] + self._divisible[index] / bucket_range.shard_count

    def schedule_shards(
        self, ranges: list[_BucketRange]
    ) -> tuple[float, dict[_BucketRange, list[int]]]:
        """Give the largest shards to the least loaded reducers. Also return the maximum load."""
        loads, reducers_by_range = np.zeros(self._reducer_count), {}
        for bucket_range in sorted(ranges, key=self.estimate_shard_work, reverse=True):
            reducers = np.argsort(loads, kind="stable")[: bucket_range.shard_count]
            loads[reducers] += self.estimate_shard_work(bucket_range)
            reducers_by_range[bucket_range] = reducers.tolist()
        return loads.max(), reducers_by_range

    def divide_work(self, shard_count: int) -> list[_BucketRange]:
        """Return ranges with about `shard_count` shards in total, minimizing the largest work."""
        low, high = 0.0, float((self._repeated + self._divisible).max()) + 1
        for _ in range(_BISECTION_STEPS):
            max_work = (low + high) / 2
            if _count_shards(self._divide_below(max_work)) <= shard_count:
                high = max_work
            else:
                low = max_work
        ranges = self._divide_below(high)
        while _count_shards(ranges) < shard_count:
            ranges.sort(key=self.estimate_shard_work, reverse=True)
            largest = next(filter(self._split_range, ranges), None)
            if largest is None:
                break
            ranges.remove(largest)
            ranges += self._split_range(largest)
        return ranges

    def _divide_below(self, max_work: float) -> list[_BucketRange]:
        """Return the fewest shards of at most `max_work`, as far as sharding can achieve that."""
        bounds = split_greedily(self._fits & (self._repeated + self._divisible <= max_work))
        ranges = []
        for first, stop in pairwise(bounds):
            repeated, divisible = self._repeated[first, stop - 1], self._divisible[first, stop - 1]
            # More shards are futile once each has far more repeated than divisible work.
            shard_count = np.ceil(divisible / max(max_work - repeated, repeated / 8, 1))
            ranges.append(
                _BucketRange(first, stop, int(np.clip(shard_count, 1, self._reducer_count)))
            )
        return ranges

    def _split_range(self, bucket_range: _BucketRange) -> list[_BucketRange]:
        """Return the best replacement of `bucket_range` that has one more shard, if any."""
        first, stop, shard_count = bucket_range
        options = [[_BucketRange(first, stop, shard_count + 1)]] * (
            shard_count < self._reducer_count
        )
        for boundary in range(first + 1, stop) if shard_count == 1 else ():
            options.append([_BucketRange(first, boundary, 1), _BucketRange(boundary, stop, 1)])
        return min(
            options, key=lambda ranges: max(map(self.estimate_shard_work, ranges)), default=[]
        )


def _count_shards(ranges: list[_BucketRange]) -> int:
    return sum(bucket_range.shard_count for bucket_range in ranges)
