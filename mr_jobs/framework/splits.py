"""Reading the user's files in a mapper: from its standard input, or as a manifest lists them."""

import codecs
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from closedsets_core.errors import InputError
from closedsets_core.readers.text import align_to_lines
from closedsets_core.runtime.resources import Resources
from mr_jobs.filesystems.base import FileInfo
from mr_jobs.filesystems.task import iter_decompressed_chunks, open_seekable
from mr_jobs.framework.block_job import INPUT_FILE_VARIABLE, BlockJob

Block = TypeVar("Block")


class FileRange(NamedTuple):
    """An entry of a manifest: a whole text file, or the row groups that start in a byte range."""

    uri: str
    size: int
    start: int
    stop: int
    partition_values: Mapping[str, str]

    @property
    def file(self) -> FileInfo:
        return FileInfo(self.uri, self.size)


def iter_manifest_ranges(job: BlockJob) -> Iterator[FileRange]:
    """Yield the ranges in the manifest lines of the mapper `job`."""
    for line in job.stdin:
        # Hadoop precedes a line with its offset and a tab.
        yield from (FileRange(*fields) for fields in json.loads(line.rpartition(b"\t")[2]))


def read_splits(
    job: BlockJob,
    read_split: Callable[..., Iterator[Block]],
    resources: Resources,
    counters: Counter[str],
) -> Iterator[Block]:
    """Yield the blocks that `read_split`, a function of `readers.splits`, finds for a mapper."""
    plan: dict[str, Any] = job.parameters["split_plan"]
    if job.parameters["input_format"] == "text":
        uri = job.environment.get(INPUT_FILE_VARIABLE, "standard input")
        chunks = iter(partial(job.stdin.read, resources.block_bytes), b"")
        with _locate_errors(uri):
            yield from read_split(plan, align_to_lines(chunks, uri), resources, counters)
        return
    for file_range in iter_manifest_ranges(job):
        uri, file = file_range.uri, file_range.file
        with _locate_errors(uri):
            if plan["format"] == "parquet":
                from closedsets_core.readers.splits import ParquetSplit

                with open_seekable(file) as content:
                    bounds = file_range.start, file_range.stop
                    split = ParquetSplit(content, uri, file_range.partition_values, *bounds)
                    yield from read_split(plan, split, resources, counters)
            else:
                chunks = iter_decompressed_chunks(file, resources.block_bytes)
                first_chunk = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
                lines = align_to_lines(chain([first_chunk], chunks), uri)
                yield from read_split(
                    plan,
                    lines,
                    resources,
                    counters,
                    is_whole_file=True,
                    partition_values=file_range.partition_values,
                )


@contextmanager
def _locate_errors(uri: str) -> Iterator[None]:
    """Set the path of an `InputError` to `uri`. The readers do not know a split's file."""
    try:
        yield
    except InputError as error:
        error.path = uri
        raise
