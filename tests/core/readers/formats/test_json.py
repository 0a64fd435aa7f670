"""JSON Lines and JSON arrays."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from closedsets_core.readers.text import MAX_LINE_BYTES
from tests.support.reading import (
    MINIMAL_MEMORY,
    get_read_error,
    list_imported_modules,
    make_multiset,
    read_baskets,
    write_file,
)


def test_arrays_keep_the_text_of_numbers(tmp_path):
    path = write_file(tmp_path, '["a", 1, 1.50]\n\n[]\n["a\\tb", "a", "a"]', "baskets")
    assert read_baskets(path) == make_multiset(["a", "1", "1.50"], [], ["a\tb", "a"])
    assert not list_imported_modules([str(path)]) & {"pyarrow"}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('["a"]\n["b"\n', "line 2: This is not one complete JSON value"),
        ('["a"]\n["b"] ["c"]\n', "line 2: This is not one complete JSON value"),
        ('["a"]\n[["b"]]', "line 2: Expected a label, but got a list"),
        ('[["a"], ["b"]]\n[["c"]]', "several nested JSON arrays"),
        ('[\n["a"],\n"b"]', "Row 2: Expected an array"),
        ('["a"]\n["b", null]', "line 2: An item is null"),
        ('["a"]\n["\\ud83c"]', "line 2: A label has an unpaired"),
        ("[\n]", "no baskets"),
        ("[[1, 0, 1], [0, 0, 1]]", "one-hot matrix"),
        ("[[true, false, true]]", "one-hot matrix"),
        ('["a", "b", "c"]\n["a", "-", "-"]\n["b", "c", "-"]', "--exclude=-"),
        ('["a"]\n"b"', "line 2: Expected an array"),
        ('{"x": ["a"]}\n{"y": 1}', "line 2: The record has no key 'x'"),
        ('{"x": [{"sku": "a", "n": 1}]}', "an object with the fields 'sku', 'n'"),
        ('{"a": true}\n' * 9000 + '{"b": true}', "line 9,001: The key 'b'"),
    ],
    ids=range(15),
)
def test_invalid_json(tmp_path, content, expected):
    assert expected in get_read_error(write_file(tmp_path, content, "a.jsonl"))


def test_unused_fields_cause_no_error(tmp_path):
    record = {"goods": ["NaN", "🍎"], "price": float("nan"), "text": "\ud83c", "more": {"a": [[1]]}}
    path = write_file(tmp_path, f"{json.dumps(record)}\n" * 2, "a.jsonl")
    assert read_baskets(path) == make_multiset(*[["NaN", "🍎"]] * 2)


@pytest.mark.parametrize("line", ['{"id": 1, "goods": [%s]}\n', "[%s]\n"])
def test_value_types_may_change_between_blocks(tmp_path, line):
    content = line % "1234567890, 2" * 3000
    path = write_file(tmp_path, content + line % f'1.50, "x", {10**30}' + line % "", "a.jsonl")
    expected = make_multiset(*[["1234567890", "2"]] * 3000, ["1.50", "x", str(10**30)], [])
    assert read_baskets(path, MINIMAL_MEMORY) == expected
    for last_line in (line % "null", "null"):
        path.write_text(content + last_line)
        assert "line 3,001:" in get_read_error(path, MINIMAL_MEMORY)


@given(
    st.lists(st.lists(st.text('ab\\",[]{}\né', min_size=1)), min_size=1),
    st.sampled_from([None, 1]),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_array_of_baskets(tmp_path_factory, baskets, indent, encoding):
    baskets = baskets * 40
    content = json.dumps(baskets, indent=indent, ensure_ascii=False).encode(encoding)
    path = write_file(tmp_path_factory.getbasetemp(), content, "array")
    assert read_baskets(path, MINIMAL_MEMORY) == make_multiset(*baskets)


def test_array_may_exceed_the_line_limit(tmp_path):
    basket = ["a" * 2**16]
    baskets = [basket] * (MAX_LINE_BYTES // 2**16 + 50)
    path = write_file(tmp_path, json.dumps(baskets), "a.json")
    assert read_baskets(path) == make_multiset(*baskets)
