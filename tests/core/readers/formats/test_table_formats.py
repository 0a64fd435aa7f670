"""Behavior that all table formats share, including Hive-style partitions."""

import gzip
import io
import json
from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from closedsets_core.readers import splits
from tests.support.reading import (
    LARGE_MEMORY,
    MINIMAL_MEMORY,
    count_baskets,
    generate_baskets,
    get_read_error,
    get_warning_text,
    make_long_rows,
    make_multiset,
    open_input,
    read_baskets,
    read_keyed_baskets,
    write_file,
)
from tests.support.table_files import TABLE_WRITERS

LONG = {"basket": "Order", "item": "Item"}
LABELS = ["NA", "null", "007", "7", "é 🍎", "a,b", '"', "it's", "50%", "\\", "{a", "?", "[", "]"]
BASKETS = st.lists(st.lists(st.sampled_from(LABELS), min_size=1), min_size=1)
ALL_FORMATS = pytest.mark.parametrize("suffix", TABLE_WRITERS)


def write_partitions(directory, suffix, tables):
    for name, rows in tables.items():
        (directory / name).mkdir(parents=True)
        TABLE_WRITERS[suffix](directory / name / f"part-0.{suffix}", rows)
    return directory


@pytest.mark.parametrize("suffix", sorted(TABLE_WRITERS.keys() - {"csv"}))
@settings(max_examples=15)
@given(BASKETS)
def test_layouts_round_trip(tmp_path_factory, suffix, baskets):
    path, write_table = tmp_path_factory.getbasetemp() / f"table.{suffix}", TABLE_WRITERS[suffix]
    labels = sorted({item for basket in baskets for item in basket})
    write_table(path, make_long_rows(baskets))
    assert read_baskets(path, MINIMAL_MEMORY, layout="long", **LONG) == make_multiset(*baskets)
    write_table(path, [labels, *([item in basket for item in labels] for basket in [*baskets, []])])
    assert read_baskets(path, MINIMAL_MEMORY, layout="one-hot") == make_multiset(*baskets, [])
    write_table(path, [["kind", "n"], *([basket[0], len(basket)] for basket in baskets)])
    expected = make_multiset(*([f"kind={basket[0]}", f"n={len(basket)}"] for basket in baskets))
    assert read_baskets(path, MINIMAL_MEMORY, layout="categorical") == expected
    if suffix in ("jsonl", "json", "parquet"):
        write_table(path, [["id", "goods"], *enumerate([*baskets, []])])
        assert read_baskets(path, MINIMAL_MEMORY) == make_multiset(*baskets, [])


@ALL_FORMATS
def test_long_table_needs_options_and_keys(tmp_path, suffix):
    TABLE_WRITERS[suffix](path := tmp_path / f"a.{suffix}", make_long_rows(["ab", "bc", "a"]))
    assert "--basket Order --item Item" in get_read_error(path)
    compressed = write_file(tmp_path, gzip.compress(path.read_bytes()), f"a.{suffix}.gz")
    assert read_baskets(compressed, **LONG) == make_multiset("ab", "bc", "a")
    TABLE_WRITERS[suffix](path, [["Order", "Item"], ["1", "a"], ["", "b"]])
    locations = {"json": "Row 2:", "parquet": "Row 2:", "xlsx": "Row 3:", "arff": "line 7:"}
    error = get_read_error(path, **LONG)
    assert locations.get(suffix, "line 3:") in error and "basket key" in error


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "json"])
def test_truncated_files_are_rejected(tmp_path, suffix):
    TABLE_WRITERS[suffix](path := tmp_path / f"a.{suffix}", make_long_rows(["ab"]))
    path.write_bytes(path.read_bytes()[:-30])
    assert "truncated" in get_read_error(path, **LONG)


def test_option_without_effect_gets_a_warning(tmp_path):
    TABLE_WRITERS["parquet"](path := tmp_path / "a.parquet", make_long_rows(["ab"]))
    assert "--skip-lines has no effect" in get_warning_text(path, skip_lines=1, **LONG)


@ALL_FORMATS
def test_partition_is_a_key_column(tmp_path, suffix):
    tables = {
        "year=1/store=A%2FB": [["receipt", "item"], ["1", "x"], ["1", "y"], ["2", "x"]],
        "year=1/store=C": [["item", "receipt"], ["z", "1"]],
    }
    directory = write_partitions(tmp_path / "run=7", suffix, tables)
    expected = {("A/B", "1"): {"x", "y"}, ("A/B", "2"): {"x"}, ("C", "1"): {"z"}}
    for data in (directory, f"{directory}/*/*/part*", sorted(directory.rglob("part*"))):
        assert read_keyed_baskets(data, basket=["Store", "receipt"], item="item") == expected
    by_store = read_keyed_baskets(directory, basket="store", item="item")
    assert by_store == {"A/B": {"x", "y"}, "C": {"z"}}
    assert "no column 'run'" in get_read_error(directory, basket="run", item="item")
    assert "--basket year --basket store --basket receipt --item item" in get_read_error(directory)


@ALL_FORMATS
def test_partition_is_an_item_only_in_a_categorical_table(tmp_path, suffix):
    rows = [["fig", "yam"], [1, 0], [1, 1]]
    write_partitions(tmp_path, suffix, {"day=1": rows, "day=__HIVE_DEFAULT_PARTITION__": rows[:2]})
    assert read_baskets(tmp_path, layout="one-hot") == make_multiset(*[["fig"]] * 2, ["fig", "yam"])
    assert read_baskets(tmp_path, layout="categorical", ignore="fig") == make_multiset(
        ["day=1", "yam=0"], ["day=1", "yam=1"], ["yam=0"]
    )
    assert "basket key" in get_read_error(tmp_path, layout="one-hot", basket="day")


@ALL_FORMATS
def test_partition_column_may_also_be_in_the_files(tmp_path, suffix):
    tables = {f"order={key}": [["order", "item"], [key, "x"], [key, key]] for key in "ab"}
    write_partitions(tmp_path, suffix, tables)
    assert read_baskets(tmp_path, basket="order", item="item") == make_multiset("xa", "xb")


def test_partition_key_of_ragged_rows(tmp_path):
    write_file(tmp_path, "a,b\nb\n", "user=1/part.csv")
    write_file(tmp_path, "a,c,d,e\n", "user=2/part.csv")
    expected = {"1": set("ab"), "2": set("acde")}
    assert read_keyed_baskets(tmp_path, basket="user", layout="baskets") == expected


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_many_small_parts_of_a_table(tmp_path, suffix):
    for index in range(80):
        rows = [["Order", "Item"], [index, "a"], [index, f"b{index}"]]
        rows = [row[::-1] for row in rows] if index == 40 else rows
        TABLE_WRITERS[suffix](tmp_path / f"part-{index:02}.{suffix}", rows)
    expected = {str(index): {"a", f"b{index}"} for index in range(80)}
    assert read_keyed_baskets(tmp_path, **LONG) == expected
    assert not get_warning_text(tmp_path, **LONG)
    TABLE_WRITERS[suffix](tmp_path / f"part-60.{suffix}", [["Order", "Item"], [1, "a"], ["", "b"]])
    assert f"part-60.{suffix}, line 3:" in get_read_error(tmp_path, **LONG)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_splits_give_the_same_baskets(tmp_path, suffix):
    baskets = generate_baskets(labels=list("abcdefg"))
    rows = [["id", "items"], *([index, "|".join(basket)] for index, basket in enumerate(baskets))]
    write_partitions(tmp_path, suffix, {"n=2": rows})
    plan = json.loads(json.dumps(open_input(tmp_path, item="items", weight="n").split_plan))
    content, values = next(tmp_path.rglob("part*")).read_bytes(), {"n": "2"}
    if suffix == "parquet":
        bounds = pairwise([0, 500, 501, 1500, len(content)])
        contents = [splits.ParquetSplit(io.BytesIO(content), "a", values, *pair) for pair in bounds]
    else:
        lines = content.splitlines(keepends=True)
        contents = [[b"".join(lines[:20])], [b"".join(lines[20:])]]
    results = [
        count_baskets(splits.read_split_baskets(plan, split, LARGE_MEMORY, partition_values=values))
        for split in contents
    ]
    assert sum(results, Counter()) == make_multiset(*baskets * 2) not in results


def test_only_a_whole_file_may_reorder_its_columns(tmp_path):
    plan = open_input(write_file(tmp_path, "id,items\n1,a|b\n2,b|a\n"), item="items").split_plan
    with pytest.raises(splits.ColumnOrderError):
        list(splits.read_split_baskets(plan, [b"items,id\nb|c,3\n"], LARGE_MEMORY))
    for title in (b"", b"Sales\n"):
        chunks = [title + b"items,id\nb|c,3\n"]
        blocks = splits.read_split_baskets(plan, chunks, LARGE_MEMORY, is_whole_file=True)
        assert count_baskets(blocks) == make_multiset("bc")
