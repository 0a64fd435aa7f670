"""CloPN's third job: mappers emit conditional contexts, and reducers take their GCDs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from closedsets_core.algorithms.clopn.stages import (
    ContextDivider,
    merge_product_blocks,
    mine_context,
)
from closedsets_core.encoding.primes import PrimeTable, Products
from closedsets_core.runtime.memory_budget import MiningReducerShares
from closedsets_core.runtime.spool import Spool
from closedsets_core.search.config import BlockFunction, Branches
from mr_jobs.framework.block_job import TaskOutput
from mr_jobs.framework.chain import JobData
from mr_jobs.framework.pipeline_job import BASKETS_TAG
from mr_jobs.framework.records import Record, load_blocks
from mr_jobs.mining_job import MiningJob
from mr_jobs.prime_encode import PrimeEncodeJob, load_primes
from mr_jobs.standalone import StandaloneDriver


class GcdReduceJob(MiningJob):
    NAME = "gcd_reduce"
    PREVIOUS_JOBS = (PrimeEncodeJob.NAME,)

    @cached_property
    def primes(self) -> PrimeTable:
        return load_primes(self.parameters)

    def map_blocks(self) -> TaskOutput:
        divide = ContextDivider(self.primes, [partition for partition, _ in self.assignments])
        for block in load_blocks(self.iter_input_records(), BASKETS_TAG, Products):
            for index, context in divide(block):
                yield from self.emit_to_shards(index, context)

    def mine_shard(
        self, records: Iterator[Record], branches: Branches, map_block: BlockFunction
    ) -> Iterator[Any]:
        with Spool.from_share(
            Products, self.resources, MiningReducerShares.PARTITION_SPOOL
        ) as spool:
            blocks = load_blocks(records, BASKETS_TAG, Products)
            spool.extend(merge_product_blocks(blocks, self.resources))
            resources, config = self.resources.share(MiningReducerShares.SEARCH), self.search_config
            yield from mine_context(spool, branches, self.primes, config, resources, map_block)

    def configure_args(self) -> None:
        super().configure_args()
        self.arg_parser.add_argument(
            "--gcd-only", action="store_true", help="compute every closure by GCD"
        )

    def run_alone(self, driver: StandaloneDriver) -> JobData:
        parameters = driver.previous_output.parameters
        query = parameters["query"] | {"gcd_only": self.options.gcd_only}
        driver.previous_output = replace(
            driver.previous_output, parameters={**parameters, "query": query}
        )
        return super().run_alone(driver)


if __name__ == "__main__":
    GcdReduceJob.run()
