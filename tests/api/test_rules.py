"""`Result.rules` against the definitions, mlxtend, SciPy and reference values."""

import csv
import json
import math
from dataclasses import replace

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import closedsets
from closedsets import InputError
from closedsets_core.results import significance, top_rows
from closedsets_core.results.rule_query import MEASURES, OPTIONAL_MEASURES
from closedsets_core.runtime.resources import Resources
from tests.support import rule_oracle
from tests.support.rule_strategies import RULE_OPTIONS, dense_baskets

BASKETS = [list(basket) for basket in ("acd", "bce", "abce", "be", "abce")]


def assert_rules_equal(rules, expected):
    assert sorted(map(rule_oracle.get_sides, rules), key=hash) == sorted(expected, key=hash)
    for rule in rules:
        for name, value in expected[rule_oracle.get_sides(rule)].items():
            assert math.isclose(getattr(rule, name), value, rel_tol=1e-12), (rule, name)


@pytest.fixture(scope="module")
def groceries(shared):
    return closedsets.mine(shared / "data/real/groceries.csv", min_count=10, quiet=True)


@pytest.mark.parametrize("group", RULE_OPTIONS)
@given(dense_baskets, st.integers(1, 3), st.sampled_from(["closed", "frequent"]), st.data())
def test_rules_match_brute_force(group, baskets, min_count, kind, data):
    options = data.draw(RULE_OPTIONS[group])
    result = closedsets.mine(baskets, min_count=min_count, kind=kind, quiet=True)
    rules = list(result.rules(measures="all", quiet=True, **options))
    assert_rules_equal(rules, rule_oracle.select_rules(baskets, min_count, **options))


@given(dense_baskets, st.integers(2, 5), RULE_OPTIONS["quality"])
def test_short_frequent_sets_give_the_short_rules(baskets, max_length, options):
    options |= {"max_length": max_length, "min_length": 1}
    result = closedsets.mine(baskets, min_count=1, kind="frequent", max_length=max_length)
    rules = list(result.rules(measures="all", quiet=True, **options))
    assert_rules_equal(rules, rule_oracle.select_rules(baskets, 1, **options))


@given(dense_baskets, st.sampled_from(MEASURES), st.booleans(), st.none() | st.integers(1, 40))
def test_order_and_selection_do_not_depend_on_resources(baskets, sort_by, is_all, top):
    options = {"all": is_all, "sort_by": sort_by, "top": top, "measures": "all"}
    rules = list(closedsets.mine(baskets, min_count=1, threads=1).rules(0, **options))
    sign = -1 if sort_by == "p_value" else 1
    scores = [sign * getattr(rule, sort_by) for rule in rules]
    assert scores == sorted(scores, reverse=True)
    if sort_by != "p_value":  # whose logarithm may differ where it does not
        keys = [(score, rule.count) for score, rule in zip(scores, rules, strict=True)]
        assert keys == sorted(keys, reverse=True)

    result_set = closedsets.mine(baskets, min_count=1, unsorted=True)._block_set
    constrained = closedsets.Result(replace(result_set, resources=Resources(40_000, threads=3)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(top_rows, "_MIN_COMPACTION_ROWS", 1)
        assert list(constrained.rules(0, **options)) == rules
    if top or sort_by == "count":
        assert sorted(constrained.rules(0, unsorted=True, **options)) == sorted(rules)


@given(dense_baskets, st.sampled_from(["1%", "20%", "90%"]))
def test_benjamini_hochberg_in_several_passes(baskets, level):
    rules = closedsets.mine(baskets, min_count=1).rules
    expected = list(rules(0, all=True, max_p_value=level, adjust="bh"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(significance, "_WINDOW_SIZE", 2)
        assert list(rules(0, all=True, max_p_value=level, adjust="bh")) == expected


@pytest.mark.parametrize(
    ("options", "is_selected"),
    [
        ({"min_confidence": 0.8}, True),
        ({"min_confidence": "80%"}, True),
        ({"min_confidence": "0.800000000000000000001"}, False),
        ({"min_confidence": "0.799999999999999999999"}, True),
        ({"min_lift": 1.4}, True),
        ({"min_lift": "1.400000000000000000001"}, False),
        ({"min_lift": "1e999"}, False),
        ({"min_improvement": "8/35"}, False),
        ({"min_improvement": "0.228571428571428571428"}, True),
        ({"max_p_value": "1/7"}, True),
        ({"max_p_value": "0.142857"}, False),
        ({"max_p_value": "1e-999"}, False),
    ],
)
def test_thresholds_are_exact(options, is_selected):
    result = closedsets.mine([["a", "b"]] * 4 + [["a"], [], []], min_count=1)
    sides = [rule[:2] for rule in result.rules(consequent="b", **options)]
    assert sides == [(("a",), ("b",))] * is_selected


def test_counts_near_the_limit(tmp_path):
    path = tmp_path / "weighted.csv"
    path.write_text("items,n\na;b,3200000000\na,800000000\nc,200000000\n")
    result = closedsets.mine(path, item="items", item_separator=";", weight="n", min_count=1)
    rules = result.rules(0.8, min_lift=1.05, min_improvement=0.01, max_p_value=0.01, measures="all")
    assert [(*rule[:3], rule.confidence, rule.lift, rule.improvement) for rule in rules] == [
        (("b",), ("a",), 3_200_000_000, 1, pytest.approx(1.05), pytest.approx(1 / 21)),
        (("a",), ("b",), 3_200_000_000, 0.8, pytest.approx(1.05), pytest.approx(0.8 / 21)),
    ]


def test_p_values_below_the_smallest_float_are_ranked():
    baskets = [["a", "b"]] * 2000 + [["c", "d"]] * 3000 + [[]] * 9000
    rules = closedsets.mine(baskets, min_count=1).rules(top=1, sort_by="p_value", measures="all")
    assert [(*rule[:2], rule.p_value) for rule in rules] == [
        (("c",), ("d",), 0),
        (("d",), ("c",), 0),
    ]


def test_basis_of_a_long_itemset_is_short():
    rules = closedsets.mine([range(300), range(300), [0]], min_count=1).rules(1)
    assert sorted(rule.antecedent for rule in rules) == [(item,) for item in range(1, 300)]


def test_side_limits_prune_the_search():
    """Each of these itemsets has up to 2**60 splits, and there are 2**60 frequent sets."""
    result = closedsets.mine([range(60), []], min_count=1)
    assert len(result.rules(min_length=59, max_consequent=1)) == 60 + 60 * 59
    assert len(result.rules(min_length=60, max_antecedent=2)) == 60 + math.comb(60, 2)
    assert len(result.rules(max_antecedent=2, max_consequent=1, consequent=0)) == math.comb(60, 2)
    singletons = closedsets.mine([range(60), *([item] for item in range(60))], min_count=1)
    assert len(singletons.rules(0.6, max_antecedent=1)) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "maximal"}, "kind='maximal'"),
        ({"min_length": 2}, "min_length=2"),
        ({"max_length": 3}, "max_length=3"),
        ({"kind": "frequent", "max_length": 2}, "max_length=2"),
        ({"require": "a"}, "require"),
    ],
)
def test_filtered_result_is_rejected(tmp_path, options, message):
    closedsets.mine(BASKETS, min_count=1, **options).save(tmp_path / "saved.parquet")
    result = closedsets.load(tmp_path / "saved.parquet")
    for rule_options in {}, {"top": 1}, {"max_length": 3}:
        with pytest.raises(InputError, match=message):
            result.rules(**rule_options)
    with pytest.raises(InputError, match=message):
        result.count_of(["b"])


@pytest.mark.parametrize("name", ["antecedent", "consequent", "require"])
def test_misspelt_item_gets_a_warning(capsys, name):
    result = closedsets.mine([["whole milk", "tea"]], min_count=1)
    assert len(result.rules(**{name: "whole mlk"})) == 0
    assert f"{name}='whole mlk' matches no frequent item. Closest label: 'whole milk'" in (
        capsys.readouterr().err
    )


def test_contradictory_sides_get_a_warning(capsys):
    assert len(closedsets.mine(BASKETS, min_count=1).rules(antecedent="a", consequent="a")) == 0
    assert "No rule can have" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "expected_count"),
    [
        ({}, 5668),
        ({"min_improvement": 0}, 5096),
        ({"max_p_value": 0.01}, 1815),
        ({"max_p_value": 0.01, "adjust": "none"}, 5594),
    ],
)
def test_rule_counts_equal_those_of_arules(groceries, options, expected_count):
    assert len(groceries.rules(0.5, max_consequent=1, **options)) == expected_count


def test_measures_equal_those_of_mlxtend_and_scipy(shared, groceries):
    import pandas as pd
    from mlxtend.frequent_patterns import association_rules, fpgrowth
    from mlxtend.preprocessing import TransactionEncoder
    from scipy.stats import hypergeom

    lines = (shared / "data/real/groceries.csv").read_text().splitlines()
    baskets = [[cell.strip() for cell in line.split(",")] for line in lines]
    encoder, total = TransactionEncoder().fit(baskets), len(baskets)
    frame = pd.DataFrame(encoder.transform(baskets), columns=encoder.columns_)
    itemsets = fpgrowth(frame, 9.5 / total, use_colnames=True)
    expected = association_rules(itemsets, min_threshold=0.5 - 1e-9)
    expected = expected.rename(columns=lambda name: name.replace(" ", "_").removesuffix("s"))
    actual = groceries.rules(0.5, all=True, measures="all").to_pandas()
    merged = actual.merge(expected, on=["antecedent", "consequent"], suffixes=("", "_expected"))
    assert len(actual) == len(expected) == len(merged) > 5000
    for name in set(MEASURES) - {"count", "p_value", "improvement"}:
        assert [*merged[name]] == pytest.approx([*merged[f"{name}_expected"]], abs=1e-9, rel=0)
    side_counts = (actual[["antecedent_support", "consequent_support"]] * total).round()
    p_values = hypergeom.sf(actual["count"] - 1, total, *side_counts.to_numpy().T)
    assert [*actual.p_value] == pytest.approx([*p_values], rel=1e-9, abs=0)


def test_mlxtend_accepts_frequent_sets():
    from mlxtend.frequent_patterns import association_rules

    result = closedsets.mine(BASKETS, min_count=1, kind="frequent")
    expected = association_rules(result.to_pandas(), min_threshold=0.6)
    sides = set(zip(expected.antecedents, expected.consequents, strict=True))
    assert sides == set(map(rule_oracle.get_sides, result.rules(0.6, all=True))) != set()


def test_optional_measures_add_columns_but_no_fields():
    result = closedsets.mine(BASKETS, min_count=2)
    assert [*result.rules(sort_by="jaccard").to_pandas()] == [*closedsets.Rule._fields]
    rules = result.rules(measures="p_value, lift,jaccard")
    assert [*rules.to_pandas()] == [*closedsets.Rule._fields, "p_value", "jaccard"]
    assert list(rules) == list(result.rules())
    rule = next(iter(rules))
    assert repr(rule).endswith(f"conviction=inf, p_value={rule.p_value}, jaccard=1.0)")


@pytest.mark.parametrize("measures", [(), OPTIONAL_MEASURES], ids=["default", "optional"])
def test_every_format_round_trips(tmp_path, measures):
    labels = ['say "x", y', "=1+1", "é\n\x1b[2J", "007"]
    result = closedsets.mine([labels, labels[:2], labels[1:], []], min_count=1)
    rules = result.rules(0, all=True, measures=measures)
    for extension in "csv", "jsonl", "parquet":
        rules.save(tmp_path / f"rules.{extension}")
    expected = rules.to_arrow().to_pylist()
    assert [(tuple(a), tuple(b), *rest[:6]) for a, b, *rest in map(dict.values, expected)] == [
        *rules
    ]

    with open(tmp_path / "rules.csv", encoding="utf-8", newline="") as file:
        rows = [
            {name: (json.loads if cell[0] == "[" else float)(cell) for name, cell in row.items()}
            for row in csv.DictReader(file)
        ]
    assert rows == expected == pq.read_table(tmp_path / "rules.parquet").to_pylist()
    assert closedsets.load(tmp_path / "rules.parquet").to_arrow().to_pylist() == expected
    lines = (tmp_path / "rules.jsonl").read_text("utf-8").splitlines()
    assert list(map(json.loads, lines)) == [
        row | {"conviction": None} if row["confidence"] == 1 else row for row in expected
    ]


def test_empty_rules_have_columns(tmp_path):
    rules = closedsets.mine([["a"], ["b"]], min_count=2).rules()
    rules.save(tmp_path / "rules.parquet")
    rules.save(tmp_path / "rules.csv")
    assert (tmp_path / "rules.csv").read_text() == ",".join(closedsets.Rule._fields) + "\n"
    assert pq.read_table(tmp_path / "rules.parquet").column_names == [*rules.to_pandas()]
    assert len(closedsets.load(tmp_path / "rules.parquet")) == 0
