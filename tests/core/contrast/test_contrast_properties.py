"""Contrast mining agrees with its definitions, on every path through the pipeline."""

import csv
import math
import random
import shlex

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import fisher_exact

import closedsets
from closedsets.cli.main import run_command
from closedsets.contrast_options import ContrastRequest
from closedsets.contrasts import Contrasts
from closedsets.options import SessionOptions
from closedsets.session import open_session
from closedsets_core.progress import Progress
from closedsets_core.search.config import Tuning
from tests.support import brute_force
from tests.support.contrast_oracle import find_contrasts
from tests.support.tuning import tunings

TARGET = 99
criteria = st.one_of(
    st.fixed_dictionaries(
        {"top": st.sampled_from([1, 3, 20]), "sort_by": st.sampled_from(["wracc", "p_value"])}
    ),
    st.fixed_dictionaries(
        {"top": st.sampled_from([1, 5]), "sort_by": st.just("lift"), "min_count": st.integers(1, 4)}
    ),
    st.fixed_dictionaries({"alpha": st.sampled_from([0.05, 0.9])}),
)
filters = st.fixed_dictionaries(
    {},
    optional={
        "min_improvement": st.sampled_from([0, 0.1]),
        "min_count": st.integers(1, 6),
        "min_length": st.just(2),
        "max_length": st.integers(2, 3),
        "require": st.just([1]),
        "exclude": st.just([2]),
    },
)
algorithms = st.sampled_from([{}, {"algorithm": "clopn"}, {"gcd_only": True}])


@st.composite
def labelled_baskets(draw):
    """Baskets in which the target depends on items 0 and 3, with noise."""
    baskets, rng = draw(brute_force.basket_lists()), random.Random(draw(st.integers(0, 99)))
    baskets = [
        [*basket, TARGET] if rng.random() < (0.9 if {0, 3} & {*basket} else 0.1) else basket
        for basket in baskets * draw(st.integers(1, 3))
    ]
    assume(0 < sum(TARGET in basket for basket in baskets) < len(baskets))
    return baskets


def mine_contrasts(baskets, tuning, **options):
    options |= {"target": TARGET, "quiet": True}
    session_options = SessionOptions.parse(options)
    with open_session(
        baskets, session_options, Progress(), reusable=True, tuning=tuning
    ) as session:
        return Contrasts(session.mine_contrasts(ContrastRequest.parse(options)))


def check_contrasts(baskets, tuning, options, **run_options):
    contrasts = mine_contrasts(baskets, tuning, **options, **run_options)
    actual = {frozenset(row.items): (row.count, row.positives) for row in contrasts}
    assert len(actual) == len(contrasts)
    assert actual == find_contrasts(baskets, TARGET, **options)
    measure = options.get("sort_by", "p_value")
    values = [getattr(row, measure) * (-1 if measure == "p_value" else 1) for row in contrasts]
    assert values == sorted(values, reverse=True)


@settings(max_examples=3 * settings().max_examples)
@given(labelled_baskets(), criteria, filters, algorithms, tunings)
def test_embedded_matches_brute_force(baskets, criterion, filters, algorithm, tuning):
    check_contrasts(baskets, tuning, filters | criterion, **algorithm)


@settings(max_examples=settings().max_examples // 3)
@given(labelled_baskets(), criteria, filters, algorithms, st.sampled_from([1, 5]))
def test_jobs_match_brute_force(baskets, criterion, filters, algorithm, partition_count):
    tuning = Tuning(min_partitions=partition_count)
    check_contrasts(baskets, tuning, filters | criterion, runner="inline", reducers=3, **algorithm)


@given(labelled_baskets())
def test_measures_match_their_definitions(baskets):
    contrasts = closedsets.contrast(baskets, target=TARGET, top=3, quiet=True)
    total, overall_rate = len(baskets), contrasts.positives / len(baskets)
    for _, count, support, positives, rate, lift, wracc, p_value in contrasts:
        other_positives = contrasts.positives - positives
        table = [[positives, count - positives], [other_positives, total - count - other_positives]]
        assert (support, rate) == (count / total, positives / count)
        assert lift == pytest.approx(rate / overall_rate)
        assert wracc == pytest.approx(support * (rate - overall_rate))
        assert p_value == pytest.approx(fisher_exact(table, "greater").pvalue, rel=1e-9)


def test_p_values_below_the_float_range_are_ranked():
    baskets = [["a", "b", "c", "t"]] * 3000 + [["b", "c", "t"]] * 500 + [["c", "t"]] * 500
    baskets += [["c"]] * 1500 + [[]] * 9000
    contrasts = closedsets.contrast(baskets, target="t", sort_by="p_value", top=2, quiet=True)
    assert [(row.items, row.p_value) for row in contrasts] == [(("c", "b"), 0.0), (("c",), 0.0)]


def test_family_wise_error_rate_under_permuted_targets():
    rng = np.random.default_rng(0)
    rows = [np.flatnonzero(row).tolist() for row in rng.random((200, 12)) < 0.4]
    run_count, discovery_count = 200, 0
    for _ in range(run_count):
        is_positive = rng.permutation(len(rows)) < 70
        baskets = [
            row + [TARGET] * flag for row, flag in zip(rows, is_positive.tolist(), strict=True)
        ]
        discovery_count += bool(closedsets.contrast(baskets, target=TARGET, alpha=0.05, quiet=True))
    assert discovery_count <= 0.05 * run_count


@pytest.mark.parametrize("runner", [[], ["-r", "inline"]], ids=["embedded", "inline"])
@pytest.mark.parametrize("row_index", range(2), ids=["mushrooms", "adult"])
def test_public_data(shared, tmp_path, row_index, runner):
    directory = shared / "data" / "labelled"
    with (directory / "expected.tsv").open() as table:
        expected = list(csv.DictReader(table, delimiter="\t"))[row_index]

    def run_contrast(*options):
        output = tmp_path / "contrasts.parquet"
        arguments = [str(directory / expected["file"]), *shlex.split(expected["options"]), *options]
        assert run_command(["contrast", *arguments, *runner, "-q", "-o", str(output)]) == 0
        return closedsets.load(output)

    top = run_contrast("--top", "100")
    assert (top.baskets, top.positives) == (int(expected["baskets"]), int(expected["positives"]))
    wracc_sum = math.fsum(row.wracc for row in top[:100])
    assert wracc_sum == pytest.approx(float(expected["top_100_wracc_sum"]), abs=1e-9)
    significant = run_contrast("--alpha", "0.05")
    count_sum = sum(row.count for row in significant)
    names = "alpha_min_count", "testable", "significant", "significant_count_sum"
    actual = significant.min_count, significant.testable, len(significant), count_sum
    assert actual == tuple(int(expected[name]) for name in names)
