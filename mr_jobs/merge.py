"""The last job of both pipelines: sort the local results, and drop each prefix of the next."""

import base64
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from closedsets_core.blocks import Itemsets, count_rows, take_rows
from closedsets_core.pipeline.policy import is_frequent_count, make_search_config
from closedsets_core.pipeline.selection import merge_results, select_results
from closedsets_core.result_stream import BlockStream, CountBlock, ResultStream, TransformedStream
from closedsets_core.writers.text import TextWriter
from mr_jobs.filesystems.task import OUTPUT_DIRECTORY_VARIABLE, commit_output_file
from mr_jobs.framework.block_job import TaskOutput
from mr_jobs.framework.chain import JobChain, JobData
from mr_jobs.framework.pipeline_job import ITEMSETS_TAG, TOTALS_TAG, decode_labels
from mr_jobs.framework.records import Record, RecordKey, load_blocks
from mr_jobs.standalone import StandaloneDriver, StandaloneJob

# Counters.
RESULTS, SPURIOUS, SPILLED_RUNS = "results", "spurious itemsets", "spilled runs"
PARQUET_PART = "part-00000.parquet"


class MergeOutput(NamedTuple):
    """What the reducers write. By default it is records of itemsets, in a temporary directory."""

    uri: str | None = None
    format: str | None = None  # of final results, instead of records
    is_count: bool = False  # records with only the number of itemsets
    min_count: int = 0  # of final results; may exceed the threshold that was mined
    parquet_template: str = ""  # in Base64
    needs_single_reducer: bool = False


class MergeJob(StandaloneJob):
    NAME = "merge"
    HAS_IDENTITY_MAPPER = True
    PREVIOUS_JOBS = ("partition", "gcd_reduce")

    @classmethod
    def submit(cls, chain: JobChain, local_results: JobData, output: MergeOutput) -> JobData:
        """Merge `local_results`, which a mining job wrote, into `output`."""
        parameters = {**local_results.parameters, "output": output._replace(uri=None)}
        reducer_count = parameters["merge_shards"]
        return chain.run_job(
            cls,
            local_results,
            parameters,
            reducer_count,
            output_uri=output.uri,
            output_format=output.format,
        )

    def reduce_blocks(self, records: Iterator[Record]) -> TaskOutput:
        output = MergeOutput(*self.parameters["output"])
        if output.format == "parquet":
            import_module("mr_jobs.parquet_output")  # Arrow counts toward the memory limit.
        flist, query, tuning = self.request.flist, self.request.query, self.request.tuning
        if is_frequent_count(query):
            counts = load_blocks(records, TOTALS_TAG, CountBlock)
            yield from ((RecordKey(TOTALS_TAG), block) for block in counts)
            return
        config = make_search_config(
            query, flist, self.resources, tuning, self.parameters["is_exact"]
        )
        blocks = filter(count_rows, load_blocks(records, ITEMSETS_TAG, Itemsets))
        stream: ResultStream = BlockStream(flist, blocks, kind=query.kind)
        stream = merge_results(stream, query, config, self.resources)
        if output.min_count > flist.min_count:
            stream = TransformedStream(
                stream, lambda block: take_rows(block, block.counts >= output.min_count)
            )
        # The driver sorts the results that it fetches.
        selection = replace(query, top=None, unsorted=query.unsorted or not output.format)
        stream = select_results(stream, selection, self.resources, tuning)

        if output.format == "parquet":
            self._write_parquet(stream, output)
        elif output.format:
            yield from self._format_text(stream, output.format)
        elif output.is_count:
            yield RecordKey(TOTALS_TAG), CountBlock.from_int(stream.count())
        else:
            yield from ((RecordKey(ITEMSETS_TAG), block) for block in stream.iter_blocks())
        self.counters[SPURIOUS] += stream.statistics.spurious
        self.counters[SPILLED_RUNS] += stream.statistics.spilled_runs

    def run_alone(self, driver: StandaloneDriver) -> JobData:
        output = self.submit(driver.chain, driver.previous_output, MergeOutput(driver.output_uri))
        driver.progress.warn(
            f"Spurious itemsets dropped: {(output.counters or {}).get(SPURIOUS, 0)}"
        )
        return output

    def format_output(self, driver: StandaloneDriver, output: JobData) -> Iterator[str]:
        return driver.format_itemsets(output)

    def _iter_counted_blocks(self, stream: ResultStream) -> Iterator[Itemsets]:
        for block in stream.iter_blocks():
            self.counters[RESULTS] += count_rows(block)
            yield block

    def _format_text(self, stream: ResultStream, format_name: str) -> TaskOutput:
        writer = TextWriter(format_name, decode_labels(stream.flist), stream.flist.basket_count)
        yield writer.header
        yield from (bytes(writer(block)) for block in self._iter_counted_blocks(stream))

    def _write_parquet(self, stream: ResultStream, output: MergeOutput) -> None:
        """Write the part as a side file: Hadoop Streaming cannot output binary data."""
        from mr_jobs.parquet_output import write_from_template

        template = base64.b64decode(output.parquet_template)
        with tempfile.TemporaryDirectory(dir=self.resources.spill_directory) as directory:
            path, blocks = Path(directory, PARQUET_PART), self._iter_counted_blocks(stream)
            write_from_template(path, template, blocks, self.resources)
            commit_output_file(path, self.environment[OUTPUT_DIRECTORY_VARIABLE], PARQUET_PART)


if __name__ == "__main__":
    MergeJob.run()
