"""Comparing the costs of two searches by running each on a random sample of its subtrees.

The number of closed sets cannot be predicted from summary statistics, so it is measured. Costs are
the kernel's estimates of CPU cycles, which do not depend on the machine's load.
"""

import math

from closedsets_core.kernels.search.depth_first import FINISHED, advance_search
from closedsets_core.search.worker import SHARD_DEPTH, Task, Worker

# Each round samples one subtree in this many. A round that exceeds the work limit is abandoned.
_SAMPLING_INTERVALS = (32, 512, 8192)
_MAX_ROUND_WORK = 12_000_000
_STEP_WORK = 100_000
# Subtrees are sampled at the first depth that has this many.
_MIN_SUBTREE_COUNT = 1000
_MAX_SAMPLING_DEPTH = 4


class SearchSample:
    """A sample of the root `task` of a counting `worker`."""

    def __init__(self, worker: Worker, task: Task) -> None:
        self.result_work = 0  # the cost of processing one result
        self._worker, self._task = worker, task
        depth = 1
        while depth < _MAX_SAMPLING_DEPTH and self._count_subtrees(depth) < _MIN_SUBTREE_COUNT:
            depth += 1
        worker.state["shard_depth"] = depth

    def _count_subtrees(self, depth: int) -> int:
        return math.comb(self._task.stop, depth) - math.comb(self._task.first, depth)

    @property
    def result_count(self) -> int:
        return int(self._worker.state["result_count"])

    @property
    def work(self) -> int:
        return int(self._worker.state["work"]) + self.result_work * self.result_count

    def start_round(self, interval: int) -> None:
        """Restart the search on one subtree in `interval`."""
        state = self._worker.state
        state["shard_count"], state["work"], state["result_count"] = interval, 0, 0
        self._worker.start_task(self._task)

    def measure_shard(self, shard_count: int, max_work: int) -> int:
        """Return the work of one of `shard_count` reducers, or stop once it reaches `max_work`."""
        self._worker.state["shard_depth"] = SHARD_DEPTH
        self.start_round(shard_count)
        while self.work < max_work and not self.advance():
            pass
        return self.work

    def advance(self) -> bool:
        """Take one step, and return whether the sample is finished."""
        return advance_search(self._worker.search, _STEP_WORK) == FINISHED


def is_trivial(sample: SearchSample) -> bool:
    """Return whether the search of `sample` is too short to be worth a comparison."""
    sample.start_round(_SAMPLING_INTERVALS[0])
    return sample.advance()


def choose_cheapest(*samples: SearchSample) -> SearchSample:
    """Return the one of `samples`, which have the same results, that finishes with the least work.

    If even the smallest samples are too large to finish, compare their work per result.
    """
    for interval in _SAMPLING_INTERVALS:
        for sample in samples:
            sample.start_round(interval)
        while (sample := min(samples, key=lambda sample: sample.work)).work < _MAX_ROUND_WORK:
            if sample.advance():
                return sample
    return max(samples, key=lambda sample: sample.result_count / sample.work)
