"""Decoding of text, and whitespace-separated baskets."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from closedsets_core.errors import InputError
from closedsets_core.readers.text import MAX_LINE_BYTES
from closedsets_core.runtime.resources import MIB, Resources
from tests.support.reading import (
    FIMI_TEXT,
    LARGE_MEMORY,
    MINIMAL_MEMORY,
    get_read_error,
    get_warning_text,
    list_imported_modules,
    make_multiset,
    open_input,
    read_baskets,
    write_file,
)

RESOURCES = pytest.mark.parametrize("resources", [LARGE_MEMORY, MINIMAL_MEMORY], ids=["1G", "1K"])


@given(st.text(" \t\r\n\x0bab01é", max_size=300), st.integers(1, 12))
def test_lines_are_tokenized_like_bytes_split(tmp_path_factory, content, repeat_count):
    content = (content * repeat_count + "\nx").encode()
    path = write_file(tmp_path_factory.getbasetemp(), content, "fuzz.dat")
    rows = [[label.decode() for label in line.split()] for line in content.splitlines()]
    expected = make_multiset(*filter(None, rows))
    assert read_baskets(path, MINIMAL_MEMORY, input_format="fimi") == expected


def test_labels_are_not_normalized(tmp_path):
    labels = ["01", "1", "NA", "null", "é", "a,b", '"', "#tag"]
    path = write_file(tmp_path, " ".join(labels) + " 1\n\n  \n#tag 1", "a.dat")
    assert read_baskets(path) == make_multiset(labels, ["#tag", "1"])


@RESOURCES
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_byte_order_mark_selects_the_encoding(tmp_path, encoding, resources):
    content = "\ufeff" + FIMI_TEXT * 4 + "thé €\r\n" * 999
    path = write_file(tmp_path, content.encode(encoding), "a.dat")
    expected = make_multiset(*map(str.split, content[1:].splitlines()))
    assert read_baskets(path, resources) == expected
    assert read_baskets(path, resources, encoding="cp1252") == expected


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [("cp1252", ["thé", "€"]), ("cp1251", ["чай", "хлеб"]), ("gbk", ["苹果", "香蕉"])],
)
def test_other_encodings_must_be_named(tmp_path, encoding, labels):
    content = (FIMI_TEXT * 4 + f"{' '.join(labels)}\n" * 999).encode(encoding)
    path = write_file(tmp_path, content, "a.dat")
    assert read_baskets(path, MINIMAL_MEMORY, encoding=encoding)[frozenset(labels)] == 999
    assert open_input(path, encoding=encoding).split_plan is None
    assert "a.dat, line 12,001: The text is not valid UTF-8" in get_read_error(path)
    assert "--encoding cp1252" in get_read_error(path)


@RESOURCES
@pytest.mark.parametrize(
    ("encoding", "invalid_bytes"), [(None, b"\xe9"), ("cp1252", b"\x81"), ("utf-16-le", b"\0\xdc")]
)
def test_decoding_error_has_path_and_line(tmp_path, encoding, invalid_bytes, resources):
    valid = f"é 1\n{FIMI_TEXT * 9}".encode(encoding or "utf-8")
    path = write_file(tmp_path, valid + invalid_bytes + valid, "a.dat")
    with pytest.raises(InputError, match="encoding") as caught:
        read_baskets(path, resources, encoding=encoding)
    assert (caught.value.path, caught.value.line) == (str(path), 27_002)


def test_binary_data_is_not_blamed_on_the_encoding(tmp_path):
    for content in (bytes(range(256)) * 4, FIMI_TEXT * 9 + "1 \0 2\n"):
        error = get_read_error(write_file(tmp_path, content, "a.dat"))
        assert "binary data" in error and "--encoding" not in error
    path = write_file(tmp_path, FIMI_TEXT.encode("utf-16-le"), "a.dat")
    assert "--encoding utf-16-le" in get_read_error(path)


def test_long_lines(tmp_path):
    labels = list(map(str, range(10**7, 10**7 + 700_000)))
    expected = make_multiset("12", labels)
    path = write_file(tmp_path, "1 2\n" + " ".join(labels), "a.dat")
    assert read_baskets(path, Resources(300 * MIB)) == expected
    assert "to --memory" in get_read_error(path, Resources(100 * MIB))
    path = write_file(tmp_path, ",".join(labels) + "\n1,2\n")
    assert read_baskets(path) == expected
    assert "to --memory" in get_read_error(path, Resources(100 * MIB))
    assert "32 MiB" in get_read_error(write_file(tmp_path, "1" * (MAX_LINE_BYTES + MIB), "a.dat"))


def test_spmf_comments_and_item_names(tmp_path):
    named = "@CONVERTED_FROM_TEXT\n@ITEM=1=whole milk\n@ITEM=2=a=b\n% note\n1 2\n# note\n2\n"
    path = write_file(tmp_path, named, "a.txt")
    assert read_baskets(path) == make_multiset(["whole milk", "a=b"], ["a=b"])
    path.write_text("# note, here\n1 2\n2\n")
    assert read_baskets(path) == make_multiset("12", "2")
    path.write_text(named + "3\n")
    assert "no @ITEM line for '3'" in get_read_error(path)
    path.write_text(FIMI_TEXT * 9 + "# x")
    assert "line 27,001: The line looks like a comment" in get_read_error(path)


def test_ignore_case(tmp_path):
    path = write_file(tmp_path, "Milk milk É\nmilk é\n", "a.dat")
    assert read_baskets(path, ignore_case=True) == Counter({frozenset(["milk", "é"]): 2})
    assert open_input(path, ignore_case=True).encode("MILK") == b"milk"
    assert "'Milk' and 'milk'" in get_warning_text(path)


def test_text_imports_no_heavy_library(tmp_path):
    paths = [str(write_file(tmp_path, FIMI_TEXT, "a.dat")), str(write_file(tmp_path, "a,b\na\n"))]
    assert not list_imported_modules(paths) & {"pyarrow", "pandas", "xopen", "python_calamine"}
