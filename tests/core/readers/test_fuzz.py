"""Seeded fuzzing of the text parsers."""

import csv
import io
import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from closedsets_core.errors import InputError
from tests.support.reading import (
    LARGE_MEMORY,
    MINIMAL_MEMORY,
    format_csv,
    get_read_error,
    make_long_rows,
    make_multiset,
    read_baskets,
    write_file,
)

many_examples = settings(max_examples=3 * settings.default.max_examples)

# A file name, the preamble, the data, the options, and the baskets of that data.
INPUTS = {
    "baskets": ("a.dat", "", "1 22 333\n4 é\r\n", {}, [["1", "22", "333"], "4é"]),
    "spmf": ("a.spmf", "@ITEM=1=t\n@ITEM=2=j\n", "1 2\n# a\n2\n", {}, ["tj", "j"]),
    "inferred": ("a.csv", "", 't,"a,b"\nr\n', {}, [["t", "a,b"], "r"]),
    "long": ("a.csv", "k,i\n", '1,t\n2,""""\n', {"basket": "k", "item": "i"}, ["t", '"']),
    "lists": ("a.csv", "i;w\n", "['a', 'b'];1\n[];1\n", {"item": "i", "weight": "w"}, ["ab", ""]),
    "one-hot": ("a.tsv", "a\tb\n", "1\t0\ntrue\t1\n", {"layout": "one-hot"}, ["a", "ab"]),
    "bins": ("a.csv", "a;b\n", '1;"y\nz"\n;w\n', {"bins": 2}, [["a=1", "b=y\nz"], ["b=w"]]),
    "separator": ("a.txt", "", 'a::"::"\nb\n', {"separator": "::"}, [["a", "::"], "b"]),
    "arff": ("a.arff", "@relation r\n@attribute a {x,y}\n@data\n", "x\n?\n", {}, [["a=x"], ""]),
    "jsonl": ("a.jsonl", "", '["a", "\\u00e9"]\n[]\n', {}, ["aé", ""]),
}  # fmt: skip
INSERTIONS = [*(bytes([byte]) for byte in b"\"',;:\t\r\n \\[]{}@#=-.09\0\xff\xc3"), b"", b"9" * 30]
EDITS = st.lists(
    st.tuples(st.integers(0, 3000), st.integers(0, 3), st.sampled_from(INSERTIONS)), max_size=6
)
LABELS = st.text("ab,;:\t\"'\\\n\r é[", min_size=1, max_size=6).filter(lambda x: x == x.strip(" "))


@pytest.mark.parametrize("kind", INPUTS)
def test_edited_input_gives_valid_baskets_or_an_input_error(tmp_path, kind):
    name, preamble, data, options, baskets = INPUTS[kind]
    outcomes = []

    @many_examples
    @given(st.sampled_from([1, 5, 150]), EDITS, st.sampled_from([LARGE_MEMORY, MINIMAL_MEMORY]))
    @example(1, [(0, 0, b"\n")], LARGE_MEMORY)
    @example(1, [(0, 0, b"\xff")], LARGE_MEMORY)
    def check_edits(factor, edits, resources):
        content = bytearray(original := (preamble + data * factor).encode())
        for position, length, insertion in edits:
            start = position % (len(content) + 1)
            content[start : start + length] = insertion
        path = write_file(tmp_path, bytes(content), name)
        if content == original:
            expected = make_multiset(*baskets * (1 if "basket" in options else factor))
            assert read_baskets(path, resources, **options) == expected
            return
        try:
            assert read_baskets(path, resources, **options)
            outcomes.append("accepted")
        except InputError:
            outcomes.append("rejected")

    check_edits()
    assert set(outcomes) == {"accepted", "rejected"}


@many_examples
@given(st.text('ab,"\n', max_size=40), st.sampled_from([1, 60]))
def test_delimited_text_is_accepted_exactly_if_the_csv_module_accepts_it(
    tmp_path_factory, text, factor
):
    text = "x,y\n" + f"{text}\n" * factor
    path = write_file(tmp_path_factory.getbasetemp(), text)
    options = {"layout": "baskets", "header": False, "separator": ",", "input_format": "csv"}
    try:
        rows = list(csv.reader(io.StringIO(text), strict=True))
    except csv.Error:
        assert "quote" in get_read_error(path, MINIMAL_MEMORY, **options)
    else:
        expected = make_multiset(*(filter(None, row) for row in rows if any(row)))
        assert read_baskets(path, MINIMAL_MEMORY, **options) == expected


@given(st.lists(st.lists(LABELS, min_size=1), min_size=1), st.sampled_from([*",;\t|", "::"]))
def test_any_label_is_preserved(tmp_path_factory, baskets, separator):
    baskets = [["x"], *baskets * 8]
    tables = [
        (baskets, {"layout": "baskets", "header": False}),
        (make_long_rows(baskets), {"basket": "Order", "item": "Item", "layout": "long"}),
        ([["Item"], *([repr(basket)] for basket in baskets)], {"item": "Item"}),
        ([["Item"], *([json.dumps(basket)] for basket in baskets)], {"item": "Item"}),
    ]
    for rows, options in tables:
        text = format_csv(rows, delimiter="\x1f", quoting=csv.QUOTE_ALL).replace("\x1f", separator)
        path = write_file(tmp_path_factory.getbasetemp(), text)
        actual = read_baskets(path, MINIMAL_MEMORY, separator=separator, **options)
        assert actual == make_multiset(*baskets)


@pytest.mark.parametrize("row_count", [1, 3000])
@pytest.mark.parametrize(
    ("header", "row", "stray", "options"),
    [
        ("", "a,b\nb\n", '"pot,a\nb\npan 12",a\n', {}),
        ("k,i,note\n", "1,a,x\n", '2,a,"big\n3,b,x\n4,b,12"\n', {"basket": "k", "item": "i"}),
        ("p,q\n", "a,b\n", '"c,d\ne",f\n', {"layout": "categorical"}),
    ],
    ids=["baskets", "unused column", "categorical"],
)
def test_stray_quote_is_rejected_anywhere(tmp_path, header, row, stray, options, row_count):
    path = write_file(tmp_path, (prefix := header + row * row_count) + stray)
    line = prefix.count("\n") + 1
    assert f"line {line:,}: A quote opens" in get_read_error(path, MINIMAL_MEMORY, **options)
    assert read_baskets(path, input_format="csv", **options)


def test_cell_with_several_lines_is_not_a_stray_quote(tmp_path):
    path = write_file(tmp_path, 'k,i,note\n1,a,"good\nfast, cheap"\n1,"b\nc","1 Hill St,\nLeeds"\n')
    assert read_baskets(path, basket="k", item="i") == make_multiset(["a", "b\nc"])
