"""Reading the heads of remote files, from which the driver infers how tasks must read them."""

import io
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO

from closedsets_core.errors import InputError
from closedsets_core.readers.compression import Decompressor, make_corrupt_error
from closedsets_core.readers.text import MAX_LINE_BYTES
from closedsets_core.runtime.resources import KIB, MIB
from mr_jobs.filesystems.base import CODEC_EXTENSIONS, FileInfo, open_chunks
from mr_jobs.filesystems.task import iter_decompressed_chunks, open_seekable
from mr_jobs.framework.block_job import BlockJob, TaskOutput
from mr_jobs.framework.chain import JobChain
from mr_jobs.framework.records import Record, RecordKey
from mr_jobs.framework.splits import FileRange, iter_manifest_ranges
from mr_jobs.inputs.manifest import upload_manifest

HEAD_BYTES = MIB
PARQUET_SIGNATURE = b"PAR1"
_PARQUET_SAMPLE_ROWS = 4096
# `hadoop fs` cannot seek. The driver reads a smaller Parquet file, and a job samples a larger one.
_MAX_DOWNLOAD_BYTES = 16 * MIB
# The codecs whose formats the driver can decompress without Hadoop.
_STANDARD_CODECS = (".gz", ".bz2", ".zst")
_SAMPLE_TAG = "s"


class SampleJob(BlockJob):
    """Reads a file's head in a task, if the driver cannot read it through `hadoop fs`."""

    NAME = "sample"

    def map_blocks(self) -> TaskOutput:
        for file_range in iter_manifest_ranges(self):
            if get_codec_suffix(file_range.uri):
                head = _read_lines(open_chunks(iter_decompressed_chunks(file_range.file, MIB)))
            else:
                with open_seekable(file_range.file) as content:
                    head = _sample_parquet(content, file_range.uri)
            yield RecordKey(_SAMPLE_TAG), head

    def reduce_blocks(self, records: Iterator[Record]) -> TaskOutput:
        return ((RecordKey(record.tag), record.payload) for record in records)


def get_codec_suffix(uri: str) -> str:
    """Return the extension of `uri` if Hadoop has a codec for it, or an empty string."""
    suffix = PurePosixPath(uri).suffix
    return suffix if suffix in CODEC_EXTENSIONS else ""


def read_head(chain: JobChain, file: FileInfo) -> bytes | None:
    """Return the head of `file` as a task would read it, or None if a task could not.

    The head of a Parquet file is a small Parquet file, which is empty if `file` has no rows. That
    of any other file is whole lines of text.
    """
    suffix, file_system = get_codec_suffix(file.uri), chain.file_system
    if suffix and suffix not in _STANDARD_CODECS:
        return _run_sample_job(chain, file, ("py4j",))
    if not suffix and (seekable := file_system.open_seekable(file)):
        with seekable:
            if seekable.read(len(PARQUET_SIGNATURE)) == PARQUET_SIGNATURE:
                return _sample_parquet(seekable, file.uri)
    with file_system.open_files([file.uri]) as stored:
        if suffix:
            try:
                decompressor = Decompressor(stored, suffix, file.uri)
                head = _read_lines(open_chunks(iter(lambda: decompressor.read(64 * KIB), b"")))
            except InputError:
                return None
        elif not (head := _read_lines(stored)).startswith(PARQUET_SIGNATURE):
            pass
        elif file.size <= _MAX_DOWNLOAD_BYTES:
            return _sample_parquet(io.BytesIO(head + stored.read()), file.uri)
    if head.startswith(PARQUET_SIGNATURE):
        return None if suffix else _run_sample_job(chain, file, ("py4j", "pyarrow"))
    return None if b"\0" in head or not head.strip() else head


def _read_lines(stream: IO[bytes]) -> bytes:
    return stream.read(HEAD_BYTES) + stream.readline(MAX_LINE_BYTES)


def _sample_parquet(content: IO[bytes], uri: str) -> bytes:
    """Return a Parquet file with the schema and the first rows of `content`, if it has rows."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        parquet = pq.ParquetFile(content, buffer_size=64 * KIB, pre_buffer=False)
        row_groups = range(parquet.num_row_groups)
        index = next((i for i in row_groups if parquet.metadata.row_group(i).num_rows), None)
        if index is None:
            return b""
        row_group = parquet.metadata.row_group(index)
        row_count = 4 * HEAD_BYTES * row_group.num_rows // max(1, row_group.total_byte_size)
        row_count = min(_PARQUET_SAMPLE_ROWS, max(1, row_count))
        batch = next(parquet.iter_batches(row_count, [index], use_threads=False))
    except (pa.ArrowException, OSError):
        raise make_corrupt_error(uri) from None
    sample = io.BytesIO()
    pq.write_table(pa.Table.from_batches([batch], parquet.schema_arrow), sample)
    return sample.getvalue()


def _run_sample_job(chain: JobChain, file: FileInfo, packages: tuple[str, ...]) -> bytes:
    splits = [[FileRange(*file, 0, file.size, {})]]
    manifest = upload_manifest(chain, splits, chain.file_system.get_versions([file]), packages)
    output = chain.run_job(SampleJob, manifest, {}, 1)
    with chain.open_records(output.files.files) as records:
        return b"".join(record.payload for record in records)


if __name__ == "__main__":
    SampleJob.run()
