"""The parts of the report that need no browser."""

import operator
import sys
from itertools import takewhile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import closedsets
from closedsets.cli.main import run_command
from closedsets.report import sampling
from closedsets.report.payload import sort_lexicographically
from closedsets_core.blocks import Itemsets, from_lists, split_block

BASKETS = [["tea", "milk"], ["tea", "milk", "jam"], ["jam"]]


@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=5), unique_by=tuple))
def test_sort_lexicographically_matches_python(rows):
    order, prefix_lengths = sort_lexicographically(from_lists(Itemsets, rows, [0] * len(rows)))
    expected = sorted(rows)
    assert [rows[index] for index in order] == expected
    pairs = zip([[], *expected], expected, strict=False)
    lengths = [sum(takewhile(bool, map(operator.eq, *pair, strict=False))) for pair in pairs]
    assert prefix_lengths.tolist() == lengths


@given(st.lists(st.integers(1, 9), max_size=60), st.booleans(), st.sampled_from([90, 10**6]))
def test_sample_has_the_most_frequent_rows(counts, is_sorted, max_bytes):
    expected = sorted(counts, reverse=True)
    block = from_lists(Itemsets, [[0]] * len(counts), expected if is_sorted else counts)
    blocks = [from_lists(Itemsets, [], []), *split_block(block, 4)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "MAX_ROWS", 10)
        sample = sampling.select_top_rows(blocks, is_sorted, max_bytes)
    size = sample.row_count
    assert size == min(len(counts), 10 if max_bytes > 90 else 4)
    assert sample.block.counts.tolist() == expected[:size]
    assert sample.is_partial == (size < len(counts))
    assert sample.cutoff_count == (expected[size] if sample.is_partial else None)


def test_search_among_billions_of_rules_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_ROWS", 100)
    closedsets.mine([range(40)], min_count=1).report(tmp_path / "report.html", all=True)
    assert "the page holds only 100 of the rules" in (tmp_path / "report.html").read_text("utf-8")


def test_python_writes_the_same_page_as_the_command(tmp_path):
    result = closedsets.mine(BASKETS, min_count=1)
    result.save(saved := tmp_path / "saved.parquet")
    result.report(tmp_path / "python.html", title="Shop", min_confidence=0.9)
    options = ["--title", "Shop", "--min-confidence", "90%", "-o", str(tmp_path / "command.html")]
    assert run_command(["report", "--from", str(saved), *options]) == 0
    assert (tmp_path / "python.html").read_bytes() == (tmp_path / "command.html").read_bytes()


def test_python_adds_contrasts_of_the_same_data_only(tmp_path):
    result, path = closedsets.mine(BASKETS, min_count=2), tmp_path / "report.html"
    result.report(path, contrasts=closedsets.contrast(BASKETS, target="milk"))
    assert "What explains <bdi>milk</bdi>" in path.read_text("utf-8")
    with pytest.raises(closedsets.InputError, match="same data"):
        result.report(path, contrasts=closedsets.contrast(2 * BASKETS, target="milk"))


def test_missing_extra_says_what_to_install(monkeypatch, tmp_path, capsys):
    monkeypatch.delitem(sys.modules, "closedsets.report.page", raising=False)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert run_command(["report", "x.csv", "--top", "5", "-o", str(tmp_path / "report.html")]) == 2
    assert 'pip install ".[report]"' in capsys.readouterr().err


def test_report_names_no_directory_of_the_input(tmp_path):
    (directory := tmp_path / "confidential" / "parts").mkdir(parents=True)
    (directory / "README").write_text("About the data\n")
    (directory / "part-0.dat").write_text("1 2\n1 2 3\n")
    output = tmp_path / "report.html"
    assert run_command(["report", str(directory), "--min-count", "1", "-o", str(output)]) == 0
    assert "input files: README." in output.read_text()
    assert "confidential" not in output.read_text()
