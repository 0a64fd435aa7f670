"""The base class of both pipelines' third job: reducers mine the partitions."""

import base64
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import accumulate, groupby
from operator import attrgetter
from typing import Any

import numpy as np

from closedsets_core.blocks import Itemsets, coalesce_blocks, count_rows, from_lists, split_block
from closedsets_core.options import parse_positive_integer
from closedsets_core.partitioning.assignment import Assignment
from closedsets_core.partitioning.planner import Partition
from closedsets_core.pipeline.policy import is_frequent_count, make_search_config
from closedsets_core.pipeline.selection import stream_search
from closedsets_core.result_stream import CountBlock, ResultStream
from closedsets_core.runtime.memory_budget import MiningReducerShares
from closedsets_core.runtime.resources import MIB
from closedsets_core.runtime.serialization import serialize_block
from closedsets_core.search.config import BlockFunction, Branches, SearchConfig
from closedsets_core.sorting.sorter import split_merge_shards
from mr_jobs.framework.block_job import SENT_CHECKSUM, TaskOutput
from mr_jobs.framework.chain import JobChain, JobData
from mr_jobs.framework.pipeline_job import BASKETS_TAG, ITEMSETS_TAG, RECORD_VALUES, TOTALS_TAG
from mr_jobs.framework.records import Record, RecordKey, encode_base64
from mr_jobs.planning import MiningPlan, plan_partitions
from mr_jobs.standalone import StandaloneDriver, StandaloneJob

_MAX_MERGE_SHARDS = 4096


class MiningJob(StandaloneJob):
    """A partition has one shard of its search for each of its reducers.

    The shards of all partitions are numbered in one sequence, which is the group of their records.
    The output is keyed for the merge job.
    """

    REPORTS_ITEMSETS = True

    @classmethod
    def submit(
        cls,
        chain: JobChain,
        encoded: JobData,
        plan: MiningPlan,
        needs_single_merger: bool = False,
        output_uri: str | None = None,
    ) -> JobData:
        """Mine the baskets in `encoded` by `plan`."""
        parameters = {
            **encoded.parameters,
            "assignments": list(map(_encode_assignment, plan.assignments)),
            "is_exact": all(partition.is_exact for partition, _ in plan.assignments),
            "merge_shards": 1
            if needs_single_merger
            else min(plan.reducer_count, _MAX_MERGE_SHARDS),
        }
        shuffle_bytes = plan.estimate_shuffle_bytes()
        return chain.run_job(
            cls,
            encoded,
            parameters,
            plan.reducer_count,
            output_uri=output_uri,
            shuffle_bytes=shuffle_bytes,
        )

    @cached_property
    def assignments(self) -> list[Assignment]:
        item_count = len(self.request.flist.counts)
        return [_decode_assignment(fields, item_count) for fields in self.parameters["assignments"]]

    @cached_property
    def search_config(self) -> SearchConfig:
        flist, query, tuning = self.request.flist, self.request.query, self.request.tuning
        return make_search_config(query, flist, self.resources, tuning, self.parameters["is_exact"])

    def mine_shard(
        self, records: Iterator[Record], branches: Branches, map_block: BlockFunction
    ) -> Iterator[Any]:
        """Search `branches` in the partition that `records` hold, as `mine_branches` does."""
        raise NotImplementedError

    def emit_to_shards(self, partition_index: int, block: tuple[Any, ...]) -> TaskOutput:
        """Send `block` to every reducer of a partition."""
        reducers, first_shard = (
            self.assignments[partition_index].reducers,
            self._first_shards[partition_index],
        )
        for chunk in split_block(block, RECORD_VALUES):
            payload = serialize_block(chunk)
            for shard, reducer in enumerate(reducers, first_shard):
                yield RecordKey(BASKETS_TAG, shard, reducer), payload

    def reduce_blocks(self, records: Iterator[Record]) -> TaskOutput:
        config, shard_count = self.search_config, self.parameters["merge_shards"]
        search = partial(self._mine_shards, records)
        stream = stream_search(self.request.flist, self.request.query, config, search)
        if is_frequent_count(self.request.query):
            yield RecordKey(TOTALS_TAG), CountBlock.from_int(stream.count())
        else:
            yield from self._emit_itemsets(stream, shard_count)
        # Give every merge reducer a record. Hadoop discards the output of one that has no input,
        # such as the header of a CSV part. Only reducer 0 receives the mappers' counters.
        if SENT_CHECKSUM in self.counters:
            for shard in range(shard_count):
                yield RecordKey(ITEMSETS_TAG, shard, shard), from_lists(Itemsets, [], [])

    def _emit_itemsets(self, stream: ResultStream, shard_count: int) -> TaskOutput:
        """Route the itemsets of `stream` to `shard_count` merge reducers."""
        block_bytes = min(4 * MIB, self.resources.get_bytes(MiningReducerShares.OUTPUT_BLOCK))
        for block in coalesce_blocks(stream.iter_blocks(), block_bytes):
            self.itemset_count += count_rows(block)
            for shard, itemsets in split_merge_shards(
                block, shard_count, not self.search_config.maximal
            ):
                for chunk in split_block(itemsets, RECORD_VALUES):
                    yield RecordKey(ITEMSETS_TAG, shard, shard), chunk

    def configure_args(self) -> None:
        super().configure_args()
        self.arg_parser.add_argument(
            "--partitions", metavar="N", default="1", help="minimum number of partitions"
        )

    def run_alone(self, driver: StandaloneDriver) -> JobData:
        min_partitions = parse_positive_integer(self.options.partitions, "partitions")
        plan = plan_partitions(driver.chain, driver.previous_output, min_partitions)
        return self.submit(driver.chain, driver.previous_output, plan, output_uri=driver.output_uri)

    def format_output(self, driver: StandaloneDriver, output: JobData) -> Iterator[str]:
        return driver.format_itemsets(output)

    @cached_property
    def _first_shards(self) -> list[int]:
        return [0, *accumulate(len(assignment.reducers) for assignment in self.assignments)]

    def _mine_shards(self, records: Iterator[Record], map_block: BlockFunction) -> Iterator[Any]:
        for shard, shard_records in groupby(records, attrgetter("group")):
            index = bisect_right(self._first_shards, shard) - 1
            partition, reducers = self.assignments[index]
            branches = partition.get_branches(shard - self._first_shards[index], len(reducers))
            yield from self.mine_shard(shard_records, branches, map_block)


def _encode_assignment(assignment: Assignment) -> list[object]:
    partition = assignment.partition
    item_mask = encode_base64(np.packbits(partition.item_mask).tobytes())
    return [partition.first, partition.stop, item_mask, assignment.reducers]


def _decode_assignment(fields: list[Any], item_count: int) -> Assignment:
    first, stop, packed_mask, reducers = fields
    bits = np.frombuffer(base64.b64decode(packed_mask), np.uint8)
    item_mask = np.unpackbits(bits, count=item_count).view(bool)
    return Assignment(Partition(first, stop, item_mask), reducers)
