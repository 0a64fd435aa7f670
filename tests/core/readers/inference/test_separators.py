"""Detection of the separator."""

import pytest

from tests.support.reading import (
    generate_baskets,
    get_read_error,
    make_multiset,
    read_baskets,
    write_file,
)


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("single_count", [1, 9])
def test_separator_that_few_lines_have(tmp_path, name, separator, single_count):
    baskets = ([["whole milk", "green tea"]] + [["whole milk"], ["green tea"]] * single_count) * 9
    path = write_file(tmp_path, "".join(separator.join(b) + "\n" for b in baskets), name)
    assert read_baskets(path, layout="baskets", header=False) == make_multiset(*baskets)


def test_stray_tab_among_spaces(tmp_path):
    content = "a b c\nb a\nc a\na\nb\na\tb\n"
    expected = make_multiset("abc", "ab", "ac", "a", "b", "ab")
    assert read_baskets(write_file(tmp_path, content, "a.dat")) == expected
    assert "--separator space" in get_read_error(write_file(tmp_path, content, "a.txt"))
    path = write_file(tmp_path, "é b\tc\né b\nc\n", "a.dat")
    assert read_baskets(path) == make_multiset("ébc", "éb", "c")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('"milk" "tea"\n"tea"\n', [["milk", "tea"], ["tea"]]),
        ('"whole milk" tea\ntea\n', [["whole milk", "tea"], ["tea"]]),
        ("whole milk\ttea\ntea\n", [["whole milk", "tea"], ["tea"]]),
        ("a b\n1 0\n1 1\n", ["a", "ab"]),
        ("{a,b}\n{b}\n{}\n", ["ab", "b", ""]),
    ],
)
def test_text_file(tmp_path, content, expected):
    assert read_baskets(write_file(tmp_path, content, "a.txt")) == make_multiset(*expected)


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize("options", [{}, {"separator": "tab", "item": 1}])
def test_lines_of_python_lists(tmp_path, name, options):
    baskets = generate_baskets(2000)
    path = write_file(tmp_path, "".join(f"{basket}\n" for basket in baskets) + "\x1a", name)
    assert read_baskets(path, **options) == make_multiset(*baskets)
