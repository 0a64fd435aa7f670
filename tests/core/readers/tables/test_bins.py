"""Bins for numeric columns."""

import io
import random
import sys
from bisect import bisect_right
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import closedsets
from closedsets_core.errors import format_flags
from tests.support.reading import (
    LARGE_MEMORY,
    MINIMAL_MEMORY,
    format_csv,
    get_read_error,
    make_multiset,
    open_input,
    read_baskets,
    write_file,
)

NUMBERS = st.integers(-20, 20) | st.floats(allow_nan=False, allow_infinity=False)
AGES = format_csv([["age", "sex"], *([age, "fm"[age % 2]] for age in range(20, 60))])


def format_number(value):
    return repr(float(value) + 0.0).removesuffix(".0")


@given(
    st.lists(st.tuples(NUMBERS, st.integers(0, 3)), min_size=1, max_size=200),
    st.integers(2, 9),
    st.sampled_from([LARGE_MEMORY, MINIMAL_MEMORY]),
)
def test_quantile_bins_equal_those_from_sorting(tmp_path_factory, rows, bin_count, resources):
    rows = [(0, 1), *rows * 3]
    values = sorted(value for value, weight in rows for _ in range(weight))
    distinct = sorted(set(values))
    quantiles = (values[step * len(values) // bin_count] for step in range(1, bin_count))
    path = write_file(tmp_path_factory.getbasetemp(), format_csv([["v", "w"], *rows]))
    options = {"bins": bin_count, "weight": "w"}
    if len(distinct) <= bin_count:
        expected = make_multiset(*([f"v={v}"] for v, weight in rows for _ in range(weight)))
    else:
        edges = sorted({max(quantile, distinct[1]) for quantile in quantiles})
        texts = list(map(format_number, edges))
        starts, stops = ["(-inf", *(f"[{text}" for text in texts)], [*texts, "inf"]
        labels = [f"v={start}, {stop})" for start, stop in zip(starts, stops, strict=True)]
        expected = make_multiset(*([labels[bisect_right(edges, value)]] for value in values))
        assert open_input(path, **options).resolve_options().bins == (f"v={','.join(texts)}",)
    assert read_baskets(path, resources, **options) == expected


@pytest.mark.parametrize("bins", [{"age": [30, 40.5]}, "AGE=30,40.5", [2, {"1": (30, 40.5)}]])
def test_explicit_edges(tmp_path, bins):
    path = write_file(tmp_path, "age;k\n29,9;a\n30;a\n40;a\n4.05e1;a\n?;a\n;a\n")
    labels = ["(-inf, 30)", "[30, 40.5)", "[30, 40.5)", "[40.5, inf)", "?"]
    expected = make_multiset(*([f"age={label}", "k=a"] for label in labels), ["k=a"])
    assert read_baskets(path, bins=bins) == expected


@pytest.mark.parametrize("template", ["{},500.5", "{}.500,5", "{}\xa0500,5", "{}'500.5"])
def test_thousands_separators(tmp_path, template):
    path = write_file(tmp_path, "v;k\n" + "".join(f"{template.format(n)};a\n" for n in range(1, 5)))
    assert open_input(path, bins=2).resolve_options().bins == ("v=3500.5",)


@pytest.mark.parametrize("template", ["{},500", "${}", "{} %"])
def test_column_of_unparsable_amounts_is_not_left_uncut(tmp_path, template):
    path = write_file(tmp_path, "v;k\n" + "".join(f"{template.format(n)};a\n" for n in range(1, 5)))
    assert "line 2: Cannot bin" in get_read_error(path, bins=2)


def test_only_numeric_columns_with_many_values_are_cut(tmp_path):
    rows = [[n, n % 2, f"p{n}" if n > 5 else n, n, "NA" if n % 3 else n] for n in range(30)]
    path = write_file(tmp_path, format_csv([["a", "flag", "name", "zip", "sparse"], *rows]))
    options = open_input(path, bins=[3, {"zip": []}]).resolve_options()
    assert options.bins == ("a=10,20", "zip=", "sparse=9,18")
    assert read_baskets(path, **vars(options)) == read_baskets(path, bins=[3, "zip="])


def test_every_source_and_runner_gives_the_same_bins(tmp_path, monkeypatch):
    path = write_file(tmp_path, AGES)
    expected = closedsets.mine(path, bins={"age": [30, 40, 50]}, min_count=10)
    assert {itemset.items: itemset.count for itemset in expected}[("age=[30, 40)",)] == 10
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(AGES.encode())))
    )
    for data, runner in (path, None), (path, "inline"), ("-", None), (pd.read_csv(path), None):
        assert list(closedsets.mine(data, bins=4, min_count=10, runner=runner)) == list(expected)


def test_rows_that_share_a_key_are_binned_before_grouping(tmp_path):
    rows = [[n % 2, n] for n in range(400)]
    random.Random(0).shuffle(rows)
    path = write_file(tmp_path, format_csv([["k", "v"], *rows]))
    expected = Counter({frozenset(["v=(-inf, 200)", "v=[200, inf)"]): 2})
    assert read_baskets(path, MINIMAL_MEMORY, basket="k", bins=2) == expected


def test_numeric_column_without_bins_gets_a_warning(tmp_path):
    path = write_file(tmp_path, AGES)
    [warning] = open_input(path, layout="categorical").get_warnings()
    assert "'age' is a separate item. Add --bins 4" in warning.render(format_flags)
    for options in {"bins": 4}, {"bins": "age="}, {"layout": "categorical", "ignore": "age"}:
        assert not open_input(path, **options).get_warnings()


@pytest.mark.parametrize(
    ("suffix", "options", "expected"),
    [
        ("90+,f\n", {"bins": 4}, "line 42: Cannot bin '90+' in column 'age'"),
        ('"1,234",f\n', {"bins": "age=30"}, "line 42: Cannot bin '1,234'"),
        ("90+,f\n", {"bins": [4, "age=30"]}, "line 42: Cannot bin '90+'"),
        ("", {"bins": "sex=1"}, "needs a numeric column"),
        ("", {"bins": "height=1"}, "no column 'height'"),
        ("", {"bins": "age=1", "ignore": "age"}, "two roles"),
        ("", {"bins": "age=40,30"}, "ascending edges"),
        ("", {"bins": "age=nan"}, "ascending edges"),
        ("", {"bins": 1}, "from 2 to"),
        ("", {"bins": [3, 4]}, "given once"),
        ("", {"bins": 4, "layout": "one-hot"}, "needs --layout categorical"),
    ],
)
def test_invalid_bins(tmp_path, suffix, options, expected):
    assert expected in get_read_error(write_file(tmp_path, AGES + suffix), **options)
