"""The first job of both pipelines: count the baskets and the labels, and keep the frequent ones."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from closedsets_core.blocks import Int64s, Labels, count_rows, split_block
from closedsets_core.encoding.counting import ExactCounter, LabelCounter, LabelCounts
from closedsets_core.encoding.flist import FList, build_flist, check_basket_count
from closedsets_core.errors import InputError, Option
from closedsets_core.options import parse_positive_integer, parse_support
from closedsets_core.query import Query
from closedsets_core.runtime.memory_budget import CountReducerShares, InputShares
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.spool import Spool
from mr_jobs.framework.block_job import TaskOutput
from mr_jobs.framework.chain import JobChain, JobData
from mr_jobs.framework.pipeline_job import (
    READER_COUNTERS_TAG,
    RECORD_VALUES,
    TOTALS_TAG,
    Integers,
    decode_labels,
    decode_query,
    encode_query,
)
from mr_jobs.framework.records import Record, RecordKey
from mr_jobs.group_baskets import load_baskets
from mr_jobs.standalone import StandaloneDriver, StandaloneJob

if TYPE_CHECKING:
    from mr_jobs.inputs.source import JobSource

_COUNTS_TAG = "c"
_UNKNOWN = -1
# Each mapper scans its labels once for every reducer.
_MAX_REDUCERS = 128
# Mappers sum their counts, so they send about this fraction of their input.
_SHUFFLE_FRACTION = 1 / 4


class CountFListJob(StandaloneJob):
    NAME = "count_flist"

    @classmethod
    def submit(cls, source: "JobSource", query: Query, output_uri: str | None = None) -> JobData:
        """Count the labels of `source`, down to the threshold of `query`."""
        chain, baskets = source.chain, load_baskets(source)
        threshold = encode_query(Query(query.min_count, query.min_support))
        parameters = {"split_plan": baskets.parameters.get("split_plan"), "query": threshold}
        reducer_count = chain.choose_reducer_count(int(source.estimated_bytes * _SHUFFLE_FRACTION))
        reducer_count = min(reducer_count, _MAX_REDUCERS)
        return chain.run_job(cls, baskets, parameters, reducer_count, output_uri=output_uri)

    def map_blocks(self) -> TaskOutput:
        counter, basket_count = ExactCounter(), 0
        for block in self.iter_labelled_baskets():
            counter.add(LabelCounts.from_baskets(block))
            basket_count += int(block.baskets.weights.sum())
            # Growing the counter briefly triples its size.
            if 3 * counter.nbytes > self.resources.get_bytes(CountReducerShares.LABEL_COUNTER):
                yield from self._emit_counts(counter)
                counter = ExactCounter()
        yield from self._emit_counts(counter)
        yield self.make_reader_counters_record()
        # Every reducer needs the total, to convert a support into a count.
        for reducer in range(self.parameters["reducer_count"]):
            yield RecordKey(TOTALS_TAG, 0, reducer), Integers.from_values(basket_count)

    def reduce_blocks(self, records: Iterator[Record]) -> TaskOutput:
        resources, basket_count = self.resources, 0
        counter = LabelCounter(resources.share(CountReducerShares.LABEL_COUNTER))
        with Spool.from_share(
            LabelCounts, resources, CountReducerShares.LABEL_COUNT_SPOOL
        ) as spool:
            for record in records:
                if record.tag == TOTALS_TAG:
                    basket_count += int(record.load_block(Integers).values[0])
                elif record.tag == READER_COUNTERS_TAG:
                    yield RecordKey(record.tag), record.payload
                else:
                    counter.add(label_counts := record.load_block(LabelCounts))
                    spool.append(label_counts)
            label_count = counter.count_distinct_labels()
            totals = basket_count, _UNKNOWN if label_count is None else label_count
            yield RecordKey(TOTALS_TAG), Integers.from_values(*totals)
            min_count = decode_query(self.parameters["query"]).resolve_min_count(basket_count)
            for frequent in counter.iter_frequent(min_count, spool):
                yield from ((RecordKey(_COUNTS_TAG), chunk) for chunk in _split_counts(frequent))

    def configure_args(self) -> None:
        super().configure_args()
        self.arg_parser.add_argument("--min-count", metavar="N", help="minimum number of baskets")
        self.arg_parser.add_argument(
            "--min-support", metavar="FRACTION", help="such as 1%% or 0.01"
        )

    def run_alone(self, driver: StandaloneDriver) -> JobData:
        min_count, min_support = self.options.min_count, self.options.min_support
        if (min_count is None) == (min_support is None):
            raise InputError(
                "Pass either ", Option("min_count"), " or ", Option("min_support"), "."
            )
        query = Query(
            None if min_count is None else parse_positive_integer(min_count, "min_count"),
            None if min_support is None else parse_support(min_support, "min_support"),
        )
        return self.submit(driver.source, query, driver.output_uri)

    def format_output(self, driver: StandaloneDriver, output: JobData) -> Iterator[str]:
        flist = read_flist(driver.chain, output, driver.resources)
        yield "rank\titem\tcount"
        for rank, (label, count) in enumerate(zip(decode_labels(flist), flist.counts, strict=True)):
            yield f"{rank}\t{label}\t{count}"

    def _emit_counts(self, counter: ExactCounter) -> TaskOutput:
        for shard, counts in counter.get_counts().iter_shards(self.parameters["reducer_count"]):
            yield from (
                (RecordKey(_COUNTS_TAG, 0, shard), chunk) for chunk in _split_counts(counts)
            )


class CountedItems:
    """The `ItemCounts` in `output`, which is that of a `CountFListJob`. Close it after use."""

    def __init__(self, chain: JobChain, output: JobData, resources: Resources) -> None:
        self.basket_count = 0
        self.reader_counters: Counter[str] = Counter()
        self._spool = Spool.from_share(LabelCounts, resources, InputShares.LABEL_COUNT_SPOOL)
        label_counts = []
        with chain.open_records(output.files.files) as records:
            for record in records:
                if record.tag == TOTALS_TAG:
                    self.basket_count, label_count = record.load_block(Integers).values.tolist()
                    label_counts.append(label_count)
                elif record.tag == READER_COUNTERS_TAG:
                    self.reader_counters.update(json.loads(record.payload))
                else:
                    self._spool.append(record.load_block(LabelCounts))
        check_basket_count(self.basket_count)
        self.distinct_label_count = None if _UNKNOWN in label_counts else sum(label_counts)
        # The output has no label with a lower count.
        self.min_count = decode_query(output.parameters["query"]).resolve_min_count(
            self.basket_count
        )
        self.has_all_labels = self.min_count == 1

    def get_largest_counts(self, limit: int) -> Int64s:
        from closedsets_core.pipeline.top_k import select_largest_counts

        return select_largest_counts((block.counts for block in self._spool), limit)

    def iter_frequent(self, min_count: int) -> Iterator[LabelCounts]:
        return (block.filter(block.counts >= min_count) for block in self._spool)

    def iter_labels(self) -> Iterator[Labels]:
        return (block.labels for block in self._spool)

    def close(self) -> None:
        self._spool.close()


def read_flist(chain: JobChain, output: JobData, resources: Resources) -> FList:
    """Return the F-list of all the labels in `output`, which is that of a `CountFListJob`."""
    with closing(CountedItems(chain, output, resources)) as items:
        return build_flist(items, items.min_count, Query(), resources)


def _split_counts(label_counts: LabelCounts) -> Iterator[LabelCounts]:
    start = 0
    for labels in split_block(label_counts.labels, 2 * RECORD_VALUES):
        stop = start + count_rows(labels)
        yield LabelCounts(labels, label_counts.counts[start:stop])
        start = stop


if __name__ == "__main__":
    CountFListJob.run()
