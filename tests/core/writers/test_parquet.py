"""The parallel Parquet writer."""

import io
from dataclasses import replace
from itertools import combinations

import polars as pl
import pyarrow.parquet as pq
import pytest

import closedsets
from closedsets_core.blocks import concatenate_blocks, split_block
from closedsets_core.runtime.resources import GIB, Resources
from closedsets_core.writers import parquet, thrift
from closedsets_core.writers.arrow import build_arrow_table, build_label_array
from closedsets_core.writers.files import write_result
from closedsets_core.writers.thrift import Field


@pytest.fixture
def result(monkeypatch):
    monkeypatch.setattr(parquet, "_ITEMS_PER_ROW_GROUP", 1000)
    return closedsets.mine(list(combinations(range(12), 11)), min_count=1)


@pytest.mark.parametrize("format_name", ["csv", "parquet"])
def test_bytes_do_not_depend_on_blocks_or_threads(result, format_name):
    result_set, outputs = result._block_set, set()
    itemsets = concatenate_blocks(list(result_set.blocks))
    for thread_count, block_size in (1, 10**6), (3, 77), (2, 1500):
        source, file = replace(result_set, resources=Resources(GIB, thread_count)), io.BytesIO()
        write_result(file, format_name, source, split_block(itemsets, block_size))
        outputs.add(file.getvalue())
    assert len(outputs) == 1


def test_bytes_equal_those_of_the_serial_writer(result, tmp_path):
    result.save(path := tmp_path / "result.parquet")
    metadata, result_set = pq.read_metadata(path), result._block_set
    assert metadata.num_row_groups > 15
    label_array = build_label_array(result_set.labels)
    tables = [
        build_arrow_table(result_set.to_table(concatenate_blocks(parts)), label_array, True)
        for parts in parquet._iter_row_groups(result_set.blocks)
    ]
    options = {"store_schema": False, "write_page_checksum": True, "write_page_index": False}
    with pq.ParquetWriter(
        file := io.BytesIO(), tables[0].schema, compression="zstd", **options
    ) as writer:
        for table in tables:
            writer.write_table(table)
        writer.add_key_value_metadata(dict(sorted(metadata.metadata.items())))
    assert path.read_bytes() == file.getvalue()
    assert pl.read_parquet(path).to_dicts() == result.to_arrow().to_pylist()


def test_thrift_round_trip():
    struct = {
        1: Field(thrift.TRUE, b""),
        2: Field(thrift.I64, -(2**40)),
        40: Field(thrift.LIST, Field(thrift.I32, list(range(20)))),
        41: Field(thrift.STRUCT, {3: Field(thrift.BINARY, bytes(300))}),
    }
    assert thrift.decode_struct(thrift.encode_struct(struct)) == struct
    assert thrift.encode_struct({1: Field(thrift.I32, -1), 17: Field(thrift.I64, 64)}) == bytes(
        [0x15, 0x01, 0x06, 0x22, 0x80, 0x01, 0x00]
    )
