"""The `Engine` that runs the pipeline as MapReduce jobs."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from closedsets_core.blocks import Itemsets
from closedsets_core.encoding.flist import FList
from closedsets_core.errors import Message
from closedsets_core.pipeline.policy import is_frequent_count
from closedsets_core.progress import Progress
from closedsets_core.query import Query
from closedsets_core.readers.options import ReadOptions
from closedsets_core.result_stream import CountBlock, ResultStream
from closedsets_core.results.result_set import InputMetadata
from closedsets_core.runtime.resources import Resources
from closedsets_core.search.config import Tuning
from closedsets_core.writers.text import TextWriter
from mr_jobs.count_flist import CountedItems
from mr_jobs.framework.chain import JobData
from mr_jobs.framework.pipeline_job import (
    ITEMSETS_TAG,
    TOTALS_TAG,
    MiningRequest,
    decode_labels,
)
from mr_jobs.framework.records import Record, encode_base64, load_blocks
from mr_jobs.framework.runner import RunnerOptions
from mr_jobs.inputs.opening import open_runner_chain, open_source
from mr_jobs.inputs.source import JobSource
from mr_jobs.merge import PARQUET_PART, RESULTS, SPILLED_RUNS, SPURIOUS, MergeOutput

T = TypeVar("T")


class Destination(NamedTuple):
    """A new directory on the cluster, and the format of its parts."""

    uri: str
    format: str


class MapReduceEngine:
    """Answers any number of queries on `source`, with one runner.

    `resources` are those of the driver. `write_results` writes to `destination`.
    """

    def __init__(
        self,
        source: JobSource,
        resources: Resources,
        tuning: Tuning,
        destination: Destination | None,
    ) -> None:
        self.source = source
        self.resources = resources
        self.tuning = tuning
        self.destination = destination
        self._item_counts: CountedItems | None = None
        self._last_request: MiningRequest | None = None

    def count_items(self, query: Query) -> CountedItems:
        """Run the count job, unless an earlier query's threshold was at least as low."""
        previous = self._item_counts
        if previous and previous.min_count <= query.resolve_min_count(previous.basket_count):
            return previous
        self.close()
        output = _import_chain(query).count_items(self.source, query)
        self._item_counts = counts = CountedItems(self.source.chain, output, self.resources)
        if self.source.task_files and not previous:
            file_count = len(self.source.task_files.files.files)
            self.source.dataset.add_task_counters(counts.reader_counters, file_count)
        return counts

    def mine_partitions(self, flist: FList, query: Query) -> ResultStream:
        """Return a stream that runs the remaining jobs when it is consumed."""
        if self.source.task_files:
            self.source.dataset.observe_labels(flist.labels)
        query = replace(query, count=is_frequent_count(query))
        self._last_request = MiningRequest(flist, query, self.tuning)
        return _MergedStream(self, self._last_request)

    def get_input_warnings(self) -> list[Message]:
        return self.source.dataset.get_warnings()

    def write_results(
        self, stream: ResultStream, query: Query, labels: list[object], metadata: InputMetadata
    ) -> int | None:
        """Have reducers write `stream`, the pipeline's answer to `query`, to `destination`.

        `labels` are by rank. Returns the number of itemsets, if the runner reports it.
        """
        assert self.destination
        (uri, format_name), flist = self.destination, stream.flist
        output = MergeOutput(uri, format_name, min_count=flist.min_count)
        if format_name == "parquet":
            from mr_jobs.parquet_output import build_template

            template = build_template(flist, query, labels, metadata, self.resources)
            output = output._replace(parquet_template=encode_base64(template))
            empty_part = {PARQUET_PART: template}
        else:
            # The writer rejects labels that the format cannot represent.
            writer = TextWriter(format_name, decode_labels(flist), flist.basket_count)
            empty_part = {"part-00000": writer.header}
        if not (len(flist.counts) and self._last_request):
            self.source.chain.write_directory(uri, empty_part)
            return 0
        counters = self.run_jobs(self._last_request, output, stream).counters
        return None if counters is None else counters.get(RESULTS, 0)

    def run_jobs(
        self, request: MiningRequest, output: MergeOutput, stream: ResultStream
    ) -> JobData:
        """Run the jobs after the count, and update the statistics of `stream`."""
        query = request.query
        # A Parquet result is one file.
        is_parquet = self.destination is not None and self.destination.format == "parquet"
        output = output._replace(needs_single_reducer=is_parquet)
        merged = _import_chain(query).mine_itemsets(self.source, request, output)
        statistics, counters = stream.statistics, merged.counters or {}
        statistics.partitions = len(merged.parameters["assignments"])
        statistics.merge_shards = merged.parameters["merge_shards"]
        statistics.spurious += counters.get(SPURIOUS, 0)
        statistics.spilled_runs += counters.get(SPILLED_RUNS, 0)
        return merged

    def close(self) -> None:
        if self._item_counts:
            self._item_counts.close()
            self._item_counts = None


class _MergedStream(ResultStream):
    """The output of the merge job for `request`, fetched by the driver."""

    def __init__(self, engine: MapReduceEngine, request: MiningRequest) -> None:
        super().__init__(request.flist, kind=request.query.kind, is_length_filtered=True)
        self._engine, self._request = engine, request

    def map_blocks(self, function: Callable[[Itemsets], T]) -> Generator[T, None, None]:
        with closing(self._iter_records(MergeOutput())) as records:
            yield from map(function, load_blocks(records, ITEMSETS_TAG, Itemsets))

    def count(self) -> int:
        records = self._iter_records(MergeOutput(is_count=True))
        return sum(block.to_int() for block in load_blocks(records, TOTALS_TAG, CountBlock))

    def _iter_records(self, output: MergeOutput) -> Generator[Record, None, None]:
        if len(self.flist.counts):
            chain = self._engine.source.chain
            merged = self._engine.run_jobs(self._request, output, self)
            chain.runner.progress.start_stage("Writing", unit=" itemsets")
            with chain.open_records(merged.files.files) as records:
                yield from records


def _import_chain(query: Query) -> Any:
    """Return the module with the jobs of `query.algorithm`: `mr_jobs.dci` or `mr_jobs.clopn`."""
    return import_module(f"mr_jobs.{query.algorithm}")


@contextmanager
def open_mapreduce_engine(
    data: Any,
    uris: Sequence[str],
    read_options: ReadOptions,
    runner_options: RunnerOptions,
    destination: Destination | None,
    resources: Resources,
    progress: Progress,
) -> Iterator[MapReduceEngine]:
    """Open a runner and the input: the remote `uris`, or else the local `data`.

    Everything that can be checked without mining is checked here.
    """
    output_uri = destination and destination.uri
    with (
        open_runner_chain(runner_options, uris, output_uri, resources, progress) as chain,
        open_source(chain, data, uris, read_options, resources) as source,
        closing(MapReduceEngine(source, resources, Tuning(), destination)) as engine,
    ):
        yield engine
