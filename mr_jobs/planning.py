"""The plan that the driver makes before the mining job: the partitions, and their reducers."""

from functools import partial
from typing import NamedTuple

from closedsets_core.partitioning.assignment import Assignment, assign_reducers
from closedsets_core.partitioning.workload import estimate_search_work
from closedsets_core.pipeline.policy import make_planner
from mr_jobs.framework.chain import SPLIT_BYTES, JobChain, JobData
from mr_jobs.framework.pipeline_job import BYTES_PER_ITEM, MiningRequest
from mr_jobs.partition_statistics import read_statistics

# A mining reducer is worth starting for this many item occurrences.
_MIN_OCCURRENCES_PER_REDUCER = 1 << 15


class MiningPlan(NamedTuple):
    assignments: list[Assignment]
    reducer_count: int

    def estimate_shuffle_bytes(self) -> int:
        """Return about how many bytes the mappers send: each partition, to each of its reducers."""
        sizes = (
            partition.occurrence_count * len(reducers) for partition, reducers in self.assignments
        )
        return BYTES_PER_ITEM * sum(sizes)


def plan_partitions(chain: JobChain, encoded: JobData, min_partitions: int = 1) -> MiningPlan:
    """Plan at least `min_partitions` partitions from the statistics in the job output `encoded`."""
    request = MiningRequest.from_parameters(encoded.parameters)
    flist, runner = request.flist, chain.runner
    statistics = read_statistics(chain, encoded, flist.basket_count)
    mask = statistics.frequent_pair_mask.view(bool)
    frequent_pair_mask = mask.reshape(-1, len(flist.counts)) if len(mask) else None
    planner = make_planner(flist, statistics.sizes, frequent_pair_mask, request.query)
    reducer_count = (
        runner.options.reducers
        or runner.slot_count
        or choose_mining_reducer_count(int(flist.counts.sum()), flist.basket_count)
    )
    min_partitions = max(min_partitions, request.tuning.min_partitions)
    estimate_work = partial(
        estimate_search_work, planner, statistics.sample, flist, request.query.max_length
    )
    assignments = assign_reducers(
        planner, estimate_work, chain.planning_memory, reducer_count, min_partitions
    )
    return MiningPlan(assignments, reducer_count)


def choose_mining_reducer_count(occurrence_count: int, basket_count: int) -> int:
    """Return the default number of mining reducers on a cluster.

    Each reducer receives a large fraction of the baskets, which must be shuffled to it. More
    reducers are worthwhile for long baskets, which are slow to search, and for large inputs.
    """
    split_count = BYTES_PER_ITEM * occurrence_count / SPLIT_BYTES
    preferred = max(4, occurrence_count // basket_count // 8, int(4 * split_count))
    limit = min(64, 1 + occurrence_count // _MIN_OCCURRENCES_PER_REDUCER)
    return max(min(preferred, limit), int(split_count) + 1)
