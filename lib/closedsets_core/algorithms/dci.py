"""Out-of-core DCI_CLOSED in one process: project the partitions, then search each."""

from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import groupby
from operator import attrgetter

from closedsets_core.algorithms.base import Algorithm, MiningStep, MiningTask, StepResults
from closedsets_core.encoding.flist import FList
from closedsets_core.partitioning.planner import Partition
from closedsets_core.partitioning.projection import Projection, group_into_passes
from closedsets_core.runtime.memory_budget import ProjectionShares
from closedsets_core.runtime.memory_limit import trim_heap
from closedsets_core.runtime.resources import MIB
from closedsets_core.search.config import BlockFunction
from closedsets_core.search.miner import Miner
from closedsets_core.search.root import estimate_rows_bytes


class DciAlgorithm(Algorithm):
    name = "dci"
    counts_pairs = True
    step_count = 64

    def estimate_search_bytes(self, flist: FList, threads: int) -> float:
        occurrence_count = float(flist.counts.sum())
        root_bytes = estimate_rows_bytes(flist.basket_count, occurrence_count, len(flist.counts))
        return float(root_bytes + threads * (3 * root_bytes + min(6 * MIB, root_bytes + MIB / 2)))

    def mine_steps(
        self, task: MiningTask, steps: Sequence[MiningStep], function: BlockFunction
    ) -> Generator[StepResults, None, None]:
        groups = {index: [*group] for index, group in groupby(steps, attrgetter("partition_index"))}
        partitions = [task.partitions[index] for index in groups]
        with closing(_iter_miners(task, partitions, function)) as miners:
            for miner, partition_steps in zip(miners, groups.values(), strict=True):
                with closing(miner):
                    yield from (miner.mine_range(step.first, step.stop) for step in partition_steps)


def _iter_miners(
    task: MiningTask, partitions: Sequence[Partition], function: BlockFunction
) -> Generator[Miner, None, None]:
    """Yield a miner for each of `partitions`. Close each before advancing to the next."""
    baskets, resources = task.baskets, task.resources
    if len(task.partitions) == 1:
        yield Miner(baskets, partitions[0].get_branches(), task.config, resources, function)
        return
    capacity = 0 if baskets.has_spilled else resources.get_bytes(ProjectionShares.PARTITION_SPOOL)
    for indices in group_into_passes(partitions, task.flist):
        with closing(Projection(baskets, partitions[indices], resources, capacity)) as projection:
            available = resources.subtract(projection.spool.resident_bytes)
            for index, partition in enumerate(partitions[indices]):
                trim_heap(resources)
                blocks = projection.get_baskets(index)
                yield Miner(blocks, partition.get_branches(), task.config, available, function)
