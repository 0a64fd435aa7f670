"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from closedsets_core.errors import InputError
from closedsets_core.readers.compression import make_corrupt_error
from closedsets_core.readers.files import InputFile
from closedsets_core.readers.formats import arrow, arrow_values
from closedsets_core.readers.formats.partitions import infer_schema
from closedsets_core.readers.inference.sample import TableSample
from closedsets_core.readers.location import Location
from closedsets_core.readers.options import ReadOptions
from closedsets_core.readers.reader import Reader
from closedsets_core.readers.tables.cells import CellJobs
from closedsets_core.readers.tables.plan import TablePlan
from closedsets_core.readers.tables.reader import read_table
from closedsets_core.runtime.resources import KIB, MIB, Resources

# The decoded batch that the reading thread holds is at most this many times the block size.
_MAX_BATCH_BLOCKS = 8
_MAX_SAMPLE_BYTES = 2 * MIB
_MIN_SAMPLE_ROWS = 20
_PROBE_ROWS = 128
# With these encodings, values share their stored bytes.
_SHARING_ENCODINGS = {"PLAIN_DICTIONARY", "RLE_DICTIONARY", "DELTA_BYTE_ARRAY"}


class ParquetPart:
    """The Parquet file `path`, which is read from the seekable `stream`."""

    def __init__(self, stream: IO[bytes], path: str) -> None:
        self._stream, self._path = stream, path
        with self._translate_errors():
            self._file = self._open_file()
        if any(key.startswith(b"closedsets") for key in self._file.schema_arrow.metadata or ()):
            raise InputError(
                "The file is a saved result, not baskets. Open it with --from, or with "
                "closedsets.load.",
                path=path,
            )
        self.row_count: int = self._file.metadata.num_rows
        self.read_row_count = 0

    def build_sample(self) -> TableSample:
        """Return the first rows. The file must have at least one."""
        names, metadata = self._file.schema_arrow.names, self._file.metadata
        row_count = arrow.get_sample_row_count(len(names))
        with self._translate_errors():
            index = next(
                i for i in range(metadata.num_row_groups) if metadata.row_group(i).num_rows
            )
            row_bytes = self._estimate_row_bytes(index, names)
            row_count = min(row_count, 1 + int(_MAX_SAMPLE_BYTES // row_bytes))
            batch = next(self._file.iter_batches(row_count, use_threads=False))
        return arrow.build_sample(self._path, names, batch.columns)

    def iter_cell_jobs(
        self, plan: TablePlan, block_bytes: int, byte_range: range | None = None
    ) -> CellJobs:
        """Yield jobs for all row groups, or for those whose first byte is in `byte_range`."""
        names = self._file.schema_arrow.names
        selected = arrow.select_columns(plan.map_columns(names, self._path), plan)
        columns = {names[index]: column for index, column in selected.items()}
        self._register_pandas_types(list(columns))
        first_row = 1
        with self._translate_errors():
            for index in range(self._file.metadata.num_row_groups):
                group = self._file.metadata.row_group(index)
                if group.num_rows and (byte_range is None or _get_offset(group) in byte_range):
                    yield from self._iter_group_jobs(index, first_row, columns, plan, block_bytes)
                first_row += group.num_rows

    def _iter_group_jobs(
        self, index: int, row: int, columns: dict[str, int], plan: TablePlan, block_bytes: int
    ) -> CellJobs:
        """Yield jobs for the `columns` of row group `index`, which starts at the 1-based `row`."""
        names, row_count = list(columns), self._file.metadata.row_group(index).num_rows
        chunks = self._get_column_chunks(index, names)
        value_count = max((chunk.num_values for chunk in chunks), default=0)
        stored_bytes = sum(chunk.total_uncompressed_size for chunk in chunks)
        row_bytes = max(8 * value_count, stored_bytes) / row_count
        batch_size = min(
            arrow.get_batch_row_count(plan, block_bytes, row_bytes),
            1 + int(_MAX_BATCH_BLOCKS * block_bytes // self._estimate_row_bytes(index, names)),
        )
        for batch in self._file.iter_batches(batch_size, [index], names, use_threads=False):
            arrays = {column: batch[name] for name, column in columns.items()}
            start = Location(self._path, row=row)
            yield from arrow.iter_cell_jobs(arrays, len(batch), plan, None, start, block_bytes)
            row += len(batch)
            self.read_row_count = row - 1

    def _get_column_chunks(self, index: int, names: list[str]) -> list[pq.ColumnChunkMetaData]:
        """Return the chunks of row group `index` that store the columns `names`."""
        group, selected = self._file.metadata.row_group(index), set(names)
        paths = self._file.reader.column_paths
        return [group.column(leaf) for leaf, path in enumerate(paths) if path[0] in selected]

    def _estimate_row_bytes(self, index: int, names: list[str]) -> float:
        """Return a bound on the decoded size of the strings in a row of row group `index`.

        A dictionary stores each label once, so the stored size of a column is no such bound.
        """
        chunks = [
            c for c in self._get_column_chunks(index, names) if c.physical_type == "BYTE_ARRAY"
        ]
        byte_count, probe = 0, None
        for chunk in chunks:
            label_bytes = chunk.total_uncompressed_size
            if _SHARING_ENCODINGS.isdisjoint(chunk.encodings):
                label_bytes = 0
            elif label_bytes > KIB and label_bytes * chunk.num_values > MIB:
                if probe is None:
                    paths = [c.path_in_schema for c in chunks if _is_read_as_dictionary(c)]
                    probe = self._open_file(self._file.metadata, paths)
                label_bytes = _measure_longest_label(probe, index, chunk.path_in_schema)
            byte_count += max(chunk.total_uncompressed_size, label_bytes * chunk.num_values)
        return 1 + byte_count / self._file.metadata.row_group(index).num_rows

    def _open_file(
        self, metadata: pq.FileMetaData | None = None, read_dictionary: list[str] | None = None
    ) -> pq.ParquetFile:
        # With a buffer, a column is read page by page, however large its row group is.
        return pq.ParquetFile(
            self._stream,
            metadata=metadata,
            read_dictionary=read_dictionary,
            buffer_size=64 * KIB,
            pre_buffer=False,
            # The default pool retains tens of MiB that the memory limit does not account for.
            memory_pool=pa.system_memory_pool(),
        )

    def _register_pandas_types(self, names: list[str]) -> None:
        """Load pandas if a column in `names` has one of its types, which only it can format."""
        for field in self._file.schema_arrow:
            type_name = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
            if type_name.startswith("pandas.") and field.name in names:
                try:
                    import pandas as pd
                except ImportError:
                    text = f"Column {field.name!r} has the type {type_name}. Install pandas."
                    raise InputError(text, path=self._path) from None
                # pandas registers its Arrow types when it first converts one.
                pa.array(pd.PeriodIndex([], freq="D").array)
                self._file = self._open_file()
                return

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            if isinstance(error, MemoryError):
                raise
            raise make_corrupt_error(self._path) from error


def _is_read_as_dictionary(chunk: pq.ColumnChunkMetaData) -> bool:
    return not any(encoding.startswith("DELTA") for encoding in chunk.encodings)


def _measure_longest_label(file: pq.ParquetFile, index: int, path: str) -> int:
    """Return the longest length in the dictionary, or else in the first rows, of column `path`."""
    # The reader loads a dictionary with the first value, which may follow many empty lists.
    for batch in file.iter_batches(_PROBE_ROWS, [index], [path], use_threads=False):
        for array in batch.columns:
            while (inner := _unwrap_array(array)) is not None:
                array = inner
            if len(array) and arrow_values.is_text(array.type):
                return pc.max(pc.binary_length(array)).as_py() or 0
    return 0


def _unwrap_array(array: pa.Array) -> pa.Array | None:
    """Return the array that holds the values of `array`, if it is nested or encoded."""
    if pa.types.is_struct(array.type):
        return array.field(0)
    if pa.types.is_string_view(array.type):
        return array.cast(pa.large_string())
    return next(
        (getattr(array, n) for n in ("dictionary", "values", "storage") if hasattr(array, n)), None
    )


def _get_offset(group: pq.RowGroupMetaData) -> int:
    """Return the offset of the first byte of `group` in its file."""
    chunk = group.column(0)
    return chunk.dictionary_page_offset or chunk.data_page_offset


@contextmanager
def _open_part(file: InputFile, spill_directory: Path | None) -> Iterator[ParquetPart]:
    with file.open_seekable(spill_directory) as stream:
        yield ParquetPart(stream, file.name)


def _sample_parts(files: list[InputFile], spill_directory: Path | None) -> TableSample:
    """Return the sample of the first of `files` that has rows. The next ones extend a small one."""
    samples: list[TableSample] = []
    for file in files:
        with _open_part(file, spill_directory) as part:
            samples += [part.build_sample()] if part.row_count else []
        if sum(len(sample.rows) for sample in samples) >= _MIN_SAMPLE_ROWS:
            break
    if not samples:
        raise InputError("The file has no rows.", path=files[0].name)
    rows = [row for sample in samples if sample.names == samples[0].names for row in sample.rows]
    return replace(samples[0], rows=rows)


def read_parquet(files: list[InputFile], options: ReadOptions, resources: Resources) -> Reader:
    """Return a reader of `files`, whose layout is inferred from the first rows."""
    schema = infer_schema(_sample_parts(files, resources.spill_directory), options, files)

    def iter_jobs() -> CellJobs:
        for file in files:
            with _open_part(file, resources.spill_directory) as part:
                jobs = part.iter_cell_jobs(schema.file_plan, resources.block_bytes)
                for job in schema.add_partition_cells(jobs, file.partition_values):
                    yield job
                    file.bytes_read = (file.size or 0) * part.read_row_count // part.row_count
            file.bytes_read = file.size or file.bytes_read

    reader = read_table("Parquet", schema.plan, iter_jobs, resources)
    reader.split_plan = schema.build_split_plan("parquet")
    return reader
