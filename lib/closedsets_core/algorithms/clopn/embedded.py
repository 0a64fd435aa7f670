"""CloPN in one process, with a spool in place of the shuffle."""

import math
from collections.abc import Generator, Sequence

from closedsets_core.algorithms.base import Algorithm, MiningStep, MiningTask, StepResults
from closedsets_core.algorithms.clopn.stages import (
    ContextDivider,
    merge_product_blocks,
    mine_context,
)
from closedsets_core.encoding.flist import FList
from closedsets_core.encoding.primes import PrimeTable, Products
from closedsets_core.runtime.memory_budget import ClopnShares
from closedsets_core.runtime.spool import Spool
from closedsets_core.search.config import BlockFunction, Branches


class ClopnAlgorithm(Algorithm):
    name = "clopn"
    counts_pairs = False
    # Each step factorizes its partition's products again.
    step_count = 4

    def estimate_search_bytes(self, flist: FList, threads: int) -> float:
        return math.inf

    def mine_steps(
        self, task: MiningTask, steps: Sequence[MiningStep], function: BlockFunction
    ) -> Generator[StepResults, None, None]:
        with Spool.from_share(Products, task.resources, ClopnShares.CONTEXT_SPOOL) as spool:
            contexts = ConditionalContexts(task, spool)
            task.progress.start_stage("Mining", unit=" itemsets")
            yield from (contexts.mine_step(step, function) for step in steps)


class ConditionalContexts:
    """The conditional contexts of all partitions of `task`, stored in `spool`.

    Building them closes `task.baskets`.
    """

    def __init__(self, task: MiningTask, spool: Spool[Products]) -> None:
        self._task, self._spool = task, spool
        self._primes = PrimeTable.generate(task.partitions[-1].stop, task.resources.memory)
        self._block_indices: list[list[int]] = [[] for _ in task.partitions]
        divide = ContextDivider(self._primes, task.partitions)
        task.progress.start_stage("Multiplying", len(task.baskets), " blocks")
        for block in task.baskets:
            for partition_index, products in divide(self._primes.encode(block)):
                self._block_indices[partition_index].append(spool.append(products))
            task.progress.advance(1)
        task.baskets.close()

    def mine_step(self, step: MiningStep, function: BlockFunction) -> StepResults:
        """Yield the value of `function` for each block of the results of `step`."""
        task, context = self._task, self._spool
        with Spool.from_share(Products, task.resources, ClopnShares.PARTITION_SPOOL) as merged:
            if len(task.partitions) > 1:
                blocks = map(self._spool.__getitem__, self._block_indices[step.partition_index])
                merged.extend(merge_product_blocks(blocks, task.resources))
                context = merged
            yield from mine_context(
                context,
                Branches.from_rank_range(step.first, step.stop),
                self._primes,
                task.config,
                task.resources.subtract(self._spool.resident_bytes + merged.resident_bytes),
                function,
            )
