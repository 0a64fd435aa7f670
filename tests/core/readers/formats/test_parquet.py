"""Parquet's encodings and types."""

import subprocess
import sys
import uuid

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from closedsets_core.readers.formats.parquet import ParquetPart
from closedsets_core.readers.tables.plan import ItemField, TablePlan
from closedsets_core.runtime.resources import KIB
from tests.support.reading import (
    get_read_error,
    list_imported_modules,
    make_multiset,
    read_baskets,
    read_keyed_baskets,
)


def write_columns(path, columns, **options):
    pq.write_table(pa.table(columns), path, **options)
    return path


def test_pandas_is_not_imported(tmp_path):
    tables = [
        {"a": [["x"], []]},
        {"a": [True, False], "b": [0.0, 1.0]},
        {"1": ["a", None], "2": ["a", "b"]},
    ]
    paths = [str(write_columns(tmp_path / f"{i}.parquet", table)) for i, table in enumerate(tables)]
    assert not list_imported_modules(paths) & {"pandas"}


@pytest.mark.parametrize("storage", ["dictionary", "categorical", "delta", "list"])
def test_repeated_long_labels_are_decoded_in_small_blocks(tmp_path, storage):
    items = pa.array(["a" * 5000, "b" * 5000] * 1000)
    options = {}
    if storage == "categorical":
        items = items.dictionary_encode()
    elif storage == "delta":
        items, options = (
            items.sort(),
            {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"},
        )
    elif storage == "list":
        items = pa.ListArray.from_arrays([0] * 300 + list(range(2001)), items)
    path = write_columns(tmp_path / "a.parquet", {"item": items}, **options)
    plan = TablePlan("lists", ["item"], item_fields=[ItemField(0)])
    allocated_bytes, sizes = pa.total_allocated_bytes(), []
    with path.open("rb") as stream:
        for job in ParquetPart(stream, "a").iter_cell_jobs(plan, 16 * KIB):
            sizes.append(len(job().strings.text))
            assert pa.total_allocated_bytes() - allocated_bytes < 1024 * KIB
    assert sum(sizes) == 2000 * 5000 and max(sizes) <= 64 * KIB


def test_uuid_and_binary_keys(tmp_path):
    keys = [uuid.UUID(int=2**127 + index) for index in (1, 1, 2)]
    raw_keys = [key.bytes for key in keys]
    expected = {str(keys[0]): {"a", "b"}, str(keys[2]): {"c"}}
    for data_type in (pa.uuid(), pa.binary(16), pa.binary()):
        columns = {"k": pa.array(raw_keys, data_type), "v": list("abc")}
        baskets = read_keyed_baskets(write_columns(tmp_path / "a", columns), basket="k", item="v")
        assert sorted(map(sorted, baskets.values())) == [["a", "b"], ["c"]]
        assert baskets == expected or data_type == pa.binary()


def test_periods_are_formatted_in_a_process_without_pandas_loaded(tmp_path):
    pd.DataFrame({"m": pd.period_range("2020-01", periods=2, freq="M")}).to_parquet(tmp_path / "a")
    script = (
        "import sys; from tests.support.reading import read_baskets; "
        "print(*sorted(map(min, read_baskets(sys.argv[1], layout='categorical'))))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a"], text=True)
    assert output == "m=2020-01 m=2020-02\n"


def test_only_used_columns_can_cause_an_error(tmp_path):
    columns = {
        "goods": [["a"], ["b"]],
        "time": pa.array([2**62, 0], pa.timestamp("ms", "Nowhere/Unknown")),
        "image": [b"\xff", b"\0"],
        "lines": [[{"sku": "a"}], []],
    }
    path = write_columns(tmp_path / "a.parquet", columns)
    assert read_baskets(path, item="goods") == make_multiset("a", "b")
    assert "'sku'" in get_read_error(path, item="lines")
