"""A job before the pipeline, for a long table: it brings together the rows of each basket."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mr_jobs.framework.block_job import TaskOutput
from mr_jobs.framework.chain import JobData
from mr_jobs.framework.pipeline_job import (
    LABELLED_TAG,
    READER_COUNTERS_TAG,
    PipelineJob,
    split_labelled_baskets,
)
from mr_jobs.framework.records import Record, RecordKey
from mr_jobs.framework.splits import read_splits

if TYPE_CHECKING:
    from mr_jobs.inputs.source import JobSource

_PAIRS_TAG = "r"


class GroupBasketsJob(PipelineJob):
    NAME = "group_baskets"

    @classmethod
    def submit(cls, source: "JobSource") -> JobData:
        """Group the rows of `source` by their basket keys."""
        reducer_count = source.chain.choose_reducer_count(source.estimated_bytes // 2)
        return source.chain.run_job(cls, source.data, source.data.parameters, reducer_count)

    def map_blocks(self) -> TaskOutput:
        from closedsets_core.readers import splits
        from closedsets_core.readers.tables import grouping

        for pairs in read_splits(
            self, splits.read_split_pairs, self.resources, self.reader_counters
        ):
            for shard, rows in grouping.shard_pairs(pairs, self.parameters["reducer_count"]):
                yield RecordKey(_PAIRS_TAG, 0, shard), rows
        yield self.make_reader_counters_record()

    def reduce_blocks(self, records: Iterator[Record]) -> TaskOutput:
        from closedsets_core.readers import splits
        from closedsets_core.readers.tables import grouping

        def iter_pairs() -> Iterator[grouping.KeyItemPairs]:
            for record in records:
                if record.tag == READER_COUNTERS_TAG:
                    self.add_reader_counters(record)
                else:
                    yield record.load_block(grouping.KeyItemPairs)

        plan, counters = self.parameters["split_plan"], self.reader_counters
        for block in splits.group_split_pairs(plan, iter_pairs(), self.resources, counters):
            yield from ((RecordKey(LABELLED_TAG), chunk) for chunk in split_labelled_baskets(block))
        yield self.make_reader_counters_record()


def load_baskets(source: "JobSource") -> JobData:
    """Return a job input in which no basket of `source` spans two splits."""
    return GroupBasketsJob.submit(source) if source.needs_grouping else source.data


if __name__ == "__main__":
    GroupBasketsJob.run()
