"""Parquet output with row groups encoded in parallel.

pyarrow encodes a file on one thread. So each row group is encoded as a file of its own, and the
pages of these files are concatenated under one footer, with their offsets shifted.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from closedsets_core.blocks import concatenate_blocks, count_rows, slice_rows
from closedsets_core.results.table import Block
from closedsets_core.runtime.memory_budget import OutputShares
from closedsets_core.runtime.resources import MIB, Resources
from closedsets_core.runtime.threads import map_ordered
from closedsets_core.writers import thrift
from closedsets_core.writers.thrift import Field, Struct

_ITEMS_PER_ROW_GROUP = 2**18
_BYTES_PER_THREAD = 16 * MIB  # two row groups in flight, and the encoder's buffers
_MAGIC = b"PAR1"
_FOOTER_SIZE_BYTES = 4

# Field ids of the structs in parquet.thrift.
_FILE_ROW_COUNT, _FILE_ROW_GROUPS, _FILE_KEY_VALUES = 3, 4, 5
_GROUP_COLUMNS, _GROUP_OFFSET = 1, 5
_CHUNK_OFFSET, _CHUNK_METADATA = 2, 3
_METADATA_PAGE_OFFSETS = (9, 10, 11)


def write_parquet(
    file: BinaryIO,
    blocks: Iterable[Block],
    build_table: Callable[[Block], pa.Table],
    build_metadata: Callable[[], Mapping[bytes, bytes]],
    resources: Resources,
) -> None:
    """Write the tables of `blocks` to `file`. The bytes do not depend on the block boundaries.

    There must be a block, even if it is empty, to define the schema. Any thread may call
    `build_table`. `build_metadata` gives the key-value metadata, after the last block.
    """
    thread_count = min(
        resources.threads, resources.get_bytes(OutputShares.ENCODERS) // _BYTES_PER_THREAD
    )

    def encode_group(parts: list[Block]) -> pa.Buffer:
        return _encode_table(build_table(concatenate_blocks(parts)))

    row_groups, row_count, position = [], 0, 0
    for encoded in map_ordered(encode_group, _iter_row_groups(blocks), max(1, thread_count)):
        footer_stop = len(encoded) - len(_MAGIC) - _FOOTER_SIZE_BYTES
        footer_size = int.from_bytes(encoded[footer_stop : -len(_MAGIC)], "little")
        footer_start = footer_stop - footer_size
        footer = thrift.decode_struct(encoded[footer_start:footer_stop].to_pybytes())
        start = len(_MAGIC) if position else 0
        for row_group in footer[_FILE_ROW_GROUPS].value.value:
            _shift_row_group(row_group, position - start)
            row_groups.append(thrift.encode_struct(row_group))
        file.write(encoded[start:footer_start])
        position += footer_start - start
        row_count += footer[_FILE_ROW_COUNT].value

    footer[_FILE_ROW_COUNT] = Field(thrift.I64, row_count)
    footer[_FILE_ROW_GROUPS] = Field(thrift.LIST, Field(thrift.STRUCT, row_groups))
    if key_values := [
        {1: Field(thrift.BINARY, key), 2: Field(thrift.BINARY, value)}
        for key, value in build_metadata().items()
    ]:
        footer[_FILE_KEY_VALUES] = Field(thrift.LIST, Field(thrift.STRUCT, key_values))
    encoded_footer = thrift.encode_struct(footer)
    footer_size_bytes = len(encoded_footer).to_bytes(_FOOTER_SIZE_BYTES, "little")
    file.writelines([encoded_footer, footer_size_bytes, _MAGIC])


def _encode_table(table: pa.Table) -> pa.Buffer:
    """Return `table` as a Parquet file that has offsets only in its footer."""
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="zstd",
        store_schema=False,  # otherwise other tools would show the labels as categories
        write_page_checksum=True,
        write_page_index=False,
    )
    return sink.getvalue()


def _shift_row_group(row_group: Struct, shift: int) -> None:
    """Add `shift` to each file offset in `row_group`. An offset of 0 means that there is none."""
    locations = [(row_group, _GROUP_OFFSET)]
    for chunk in row_group[_GROUP_COLUMNS].value.value:
        locations.append((chunk, _CHUNK_OFFSET))
        locations += [(chunk[_CHUNK_METADATA].value, field) for field in _METADATA_PAGE_OFFSETS]
    for struct, field_id in locations:
        if field_id in struct and struct[field_id].value:
            struct[field_id] = Field(thrift.I64, struct[field_id].value + shift)


def _iter_row_groups(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    """Yield the parts of each row group. A group ends with the row that fills it."""
    parts: list[Block] = []
    capacity = _ITEMS_PER_ROW_GROUP
    for block in blocks:
        while len(block[1]) >= capacity:
            stop = int(np.searchsorted(block[0], capacity))
            yield [*parts, slice_rows(block, 0, stop)]
            block = slice_rows(block, stop, count_rows(block))
            parts, capacity = [], _ITEMS_PER_ROW_GROUP
        parts.append(block)
        capacity -= len(block[1])
    yield parts
