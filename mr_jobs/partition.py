"""DCI's third job: mappers project the partitions, and reducers mine them with DCI_CLOSED."""

from collections.abc import Iterator
from typing import Any

from closedsets_core.blocks import Baskets, coalesce_blocks
from closedsets_core.runtime.memory_budget import MiningReducerShares
from closedsets_core.runtime.spool import Spool
from closedsets_core.search.config import BlockFunction, Branches
from closedsets_core.search.miner import mine_branches
from mr_jobs.framework.block_job import TaskOutput
from mr_jobs.framework.pipeline_job import BASKETS_TAG
from mr_jobs.framework.records import Record, load_blocks
from mr_jobs.mining_job import MiningJob


class PartitionJob(MiningJob):
    NAME = "partition"
    PREVIOUS_JOBS = ("partition_statistics",)

    def map_blocks(self) -> TaskOutput:
        blocks = load_blocks(self.iter_input_records(), BASKETS_TAG, Baskets)
        for block in coalesce_blocks(blocks, 4 * self.resources.block_bytes):
            for index, (partition, _) in enumerate(self.assignments):
                yield from self.emit_to_shards(index, partition.project(block))

    def mine_shard(
        self, records: Iterator[Record], branches: Branches, map_block: BlockFunction
    ) -> Iterator[Any]:
        with Spool.from_share(
            Baskets, self.resources, MiningReducerShares.PARTITION_SPOOL
        ) as spool:
            spool.extend(load_blocks(records, BASKETS_TAG, Baskets))
            resources = self.resources.share(MiningReducerShares.SEARCH)
            yield from mine_branches(spool, branches, self.search_config, resources, map_block)


if __name__ == "__main__":
    PartitionJob.run()
