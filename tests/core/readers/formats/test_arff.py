"""ARFF, as Weka defines it."""

import gzip
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from closedsets_core.runtime.resources import MIB
from tests.support.reading import (
    MINIMAL_MEMORY,
    get_read_error,
    make_multiset,
    read_baskets,
    write_file,
)

ONE_HOT = "@relation r\n@attribute 'a b' {0,1}\n@attribute c {f, t}\n@data\n"
NOMINAL = "@relation r\n@attribute a {x,y,'?'}\n@attribute\tb\t{p,'q r'} % note\n@data\n"
SINGLE_VALUED = "@relation r\n@attribute a {t}\n@attribute b { t}\n@data\n"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (ONE_HOT + "1,t\n0,?\n", [["a b", "c"], []]),
        (ONE_HOT + "{0 1, 1 t}\n{}\n{1 't'}\n", [["a b", "c"], [], ["c"]]),
        (NOMINAL + "x,p\n?,q r\ny,\n", [["a=x", "b=p"], ["b=q r"], ["a=y"]]),
        (NOMINAL + "x p\ny 'q r'\n", [["a=x", "b=p"], ["a=y", "b=q r"]]),
        (NOMINAL + "x,p {2}\ny,p\ny,?,{0}\n", [["a=x", "b=p"]] * 2 + [["a=y", "b=p"]]),
        (NOMINAL + "x,''\n", [["a=x"]]),
        (ONE_HOT.replace("f, t", "f\tt") + "{1 t}\n", [["c"]]),
        (NOMINAL.replace("x,y,'?'", "'?',x") + "{}\n", [["a=?", "b=p"]]),
        (NOMINAL + "'?',?\n", [["a=?"]]),
        (NOMINAL + "{1 'q r'}\n{0 ?}\n", [["a=x", "b=q r"], ["b=p"]]),
        (SINGLE_VALUED + "{1 ?}\n{}\n", [["a"], ["a", "b"]]),
    ],
)
def test_rows(tmp_path, content, expected):
    assert read_baskets(write_file(tmp_path, content, "a")) == make_multiset(*expected)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (ONE_HOT + "{2 t}\n", "line 5: Expected a sparse row"),
        (ONE_HOT + "{0}\n", "line 5: Expected a sparse row"),
        (NOMINAL + "x,p\nx\n", "line 6: The row does not have one value"),
        (NOMINAL + "x,p\nx,p,p\n", "line 6: The row does not have one value"),
        (NOMINAL + "x,p {0.5}\n", "'0.5'"),
        (SINGLE_VALUED + "{0 t}\n{1 t}\n", "line 5: Attribute 'a' has the only value 't'"),
        ("@relation r\n@attribute bag relational\n@data\n", "line 2: Relational"),
        ("@relation r\n@attribute a {t}\n", "@data"),
    ],
)
def test_invalid_files(tmp_path, content, expected):
    assert expected in get_read_error(write_file(tmp_path, content, "a"))


ROWS = st.tuples(
    st.sampled_from(["x", "y", "'?'", "?"]),
    st.sampled_from(["p", "'q r'", "?"]),
    st.sampled_from([",", "\t", ", ", ",\t", "sparse"]),
    st.sampled_from([1, 2, 3]),
)


@given(st.lists(ROWS, min_size=1), st.sampled_from(["\n", "\r\n"]))
def test_row_styles_may_be_mixed(tmp_path_factory, rows, newline):
    lines, expected = [], []
    for a, b, separator, weight in rows * 30:
        line = separator.join([a, b])
        if separator == "sparse":
            line = "{" + ", ".join([f"0 {a}"] * (a != "x") + [f"1 {b}"] * (b != "p")) + "}"
        lines.append(line + ["", "", " {2}", ", {3} % it's {4}"][weight])
        values = {"a": a, "b": b}
        basket = [f"{name}={text.strip("'")}" for name, text in values.items() if text != "?"]
        expected += [basket] * weight
    path = write_file(tmp_path_factory.getbasetemp(), NOMINAL + newline.join(lines), "mixed.arff")
    assert read_baskets(path, MINIMAL_MEMORY) == make_multiset(*expected)


def test_first_weight_may_follow_the_sample(tmp_path):
    path = write_file(tmp_path, ONE_HOT + "1,f\n" * 50_000 + "0,t,{5}\n", "a")
    assert read_baskets(path) == {frozenset(["a b"]): 50_000, frozenset("c"): 5}


def test_endless_comments_are_rejected_in_bounded_memory(tmp_path):
    path = write_file(tmp_path, gzip.compress(b"%\n" * (4 * MIB), 1) * 40, "a.arff.gz")
    tracemalloc.start()
    try:
        assert "@data" in get_read_error(path)
        assert tracemalloc.get_traced_memory()[1] < 16 * MIB
    finally:
        tracemalloc.stop()
