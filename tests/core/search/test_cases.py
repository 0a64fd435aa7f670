"""Inputs on which published or naive versions of the algorithms give wrong results."""

import csv
import json
import math

import pytest

import closedsets
from closedsets.cli.main import run_command
from closedsets_core.search.config import Tuning
from tests.support.tuning import mine_tuned

PIPELINES = [
    pytest.param(
        {"algorithm": algorithm, "runner": runner}, id=f"{algorithm}-{runner}", marks=marks
    )
    for algorithm in ("dci", "clopn")
    for runner, marks in [(None, ()), ("inline", ()), ("local", pytest.mark.slow)]
] + [pytest.param({"gcd_only": True}, id="gcd-only")]
pipelines = pytest.mark.parametrize("pipeline", PIPELINES)


def mine_strings(baskets, tuning=None, **options):
    rows, _ = mine_tuned([list(basket) for basket in baskets], tuning, **options)
    return {"".join(sorted(items)): count for items, count in rows}


@pipelines
@pytest.mark.parametrize(
    ("baskets", "options", "expected"),
    [
        ("ACD BCE ABCE BE ABCE", {"min_count": 2}, {"C": 4, "BE": 4, "AC": 3, "BCE": 3, "ABCE": 2}),
        ("BD ABCD ACD C", {"min_count": 1}, {"C": 3, "D": 3, "BD": 2, "ACD": 2, "ABCD": 1}),
        ("C AB ABC", {"min_count": 1}, {"C": 2, "AB": 2, "ABC": 1}),
        ("ABC ABC ABC D D", {"top": 2}, {"ABC": 3, "D": 2}),
        ("XYZ XYZ XY", {"min_count": 2, "kind": "maximal"}, {"XYZ": 2}),
        ("X " * 7 + "Y " * 93, {"min_support": 0.07}, {"Y": 93, "X": 7}),
        ("AB AC A", {"min_count": 2}, {"A": 3}),
        ("AAB AB", {"min_count": 1}, {"AB": 2}),
        ("ABC", {"min_count": 1, "max_length": 2}, {}),
        ("A B", {"min_count": 2}, {}),
    ],
)
def test_small_cases(pipeline, baskets, options, expected):
    for partitions in 1, 5:
        tuning = Tuning(min_partitions=partitions)
        assert mine_strings(baskets.split(), tuning, **options, **pipeline) == expected


@pipelines
def test_nested_baskets(pipeline):
    baskets = [range(length) for length in range(1, 1501)]
    result = closedsets.mine(baskets, min_count=1, **pipeline)
    assert [(len(itemset.items), itemset.count) for itemset in result] == [
        (length, 1501 - length) for length in range(1, 1501)
    ]


@pipelines
@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_labels_round_trip(pipeline, suffix, tmp_path):
    labels = ["01", "1", "NA", "null", "é", "a,b", '"', "a\tb", "=1+1", "\x1b[2J", "\x9b", "{0}"]
    result = closedsets.mine([[label] for label in [*labels, "\t"]], min_count=1, **pipeline)
    assert sorted(itemset.items for itemset in result) == sorted(
        (label,) for label in [*labels, "\t"]
    )

    source, output = tmp_path / "in.jsonl", tmp_path / f"out.{suffix}"
    source.write_text("".join(json.dumps([label]) + "\n" for label in labels))
    assert run_command(["mine", str(source), "--min-count", "1", "-o", str(output)]) == 0
    text = output.read_text()
    assert text.replace("\n", "").isprintable()
    if suffix == "csv":
        fields = [row["items"] for row in csv.DictReader(text.splitlines())]
        assert all(field.startswith("[") for field in fields)
        written = map(json.loads, fields)
    else:
        written = (json.loads(line)["items"] for line in text.splitlines())
    assert sorted(written) == sorted([label] for label in labels)


@pytest.mark.parametrize(
    "pipeline",
    [
        {},
        pytest.param({"algorithm": "clopn"}, marks=pytest.mark.slow),
        pytest.param({"runner": "inline"}, marks=pytest.mark.slow),
    ],
)
def test_one_huge_basket_is_one_itemset(pipeline):
    [itemset] = closedsets.mine([range(700_000)], min_count=1, **pipeline)
    assert (sorted(itemset.items), itemset.count) == (list(range(700_000)), 1)


@pipelines
def test_top_frequent_sets_skip_the_subsets_of_a_rarer_long_set(pipeline):
    baskets = [[*map(str, range(40)), "a", "b"]] * 10 + [["a"]] * 5 + [["b"]] * 4
    result = closedsets.mine(baskets, top=2, kind="frequent", **pipeline)
    assert [(itemset.items, itemset.count) for itemset in result] == [(("a",), 15), (("b",), 14)]


def test_top_frequent_sets_skip_exponentially_many_early_ties():
    """The search reaches 2**40 sets with the count 10 before the sets with the count 11."""
    first, second = [f"a{index}" for index in range(40)], ["x", "y", "z"]
    baskets = [first] * 10 + [[item] for item in first] * 2 + [second] * 11
    result = closedsets.mine(baskets, top=45, kind="frequent")
    assert [itemset.count for itemset in result] == [12] * 40 + [11] * 7


@pipelines
@pytest.mark.parametrize("kind", ["frequent", "closed"])
def test_a_length_limit_prunes_an_exponential_search(pipeline, kind):
    baskets = [set(range(40)) - {missing} for missing in range(40)]
    options = {"min_count": 1, "kind": kind, "max_length": 2, **pipeline}
    assert len(mine_tuned(baskets, Tuning(min_partitions=3), **options)[0]) == 40 + 780


@pipelines
def test_a_count_with_a_length_limit_can_exceed_64_bits(pipeline, tmp_path):
    options = {"min_count": 2, "kind": "frequent", "max_length": 40, "count": True, **pipeline}
    expected = sum(math.comb(100, length) for length in range(1, 41))
    assert closedsets.mine([range(100)] * 2, **options) == expected
    for _ in "mined", "resumed":
        assert closedsets.mine([range(100)] * 2, work_dir=tmp_path, **options) == expected


def test_huge_baskets_among_small_ones():
    evens, thirds = range(0, 300_000, 2), range(0, 300_000, 3)
    result = closedsets.mine([evens, thirds, *([0, n] for n in range(1, 100))], min_count=1)
    long_itemsets = sorted(
        (len(itemset.items), itemset.count) for itemset in result if len(itemset.items) > 2
    )
    assert long_itemsets == [(50_000, 2), (100_000, 1), (150_000, 1)]
