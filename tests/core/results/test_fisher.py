"""Fisher's exact test against exact arithmetic and SciPy."""

import math
from itertools import product

import numpy as np
import pytest
from scipy.stats import hypergeom, norm

from closedsets_core.results.fisher import add_tolerance, compute_log_p_values
from tests.support.rule_oracle import compute_p_value


def compute_exact_log(joint, first, second, total):
    p_value = compute_p_value(joint, first, second, total)
    if p_value > 1e-300:
        return math.log(p_value)
    return math.log(p_value.numerator) - math.log(p_value.denominator)


@pytest.mark.parametrize("total", [1, 2, 7, 24])
def test_every_small_table(total):
    tables = [
        (joint, first, second)
        for joint, first, second in product(range(total + 1), repeat=3)
        if max(0, first + second - total) <= joint <= min(first, second)
    ]
    expected = [compute_exact_log(*table, total) for table in tables]
    actual = compute_log_p_values(*np.array(tables).T, total)
    assert actual.tolist() == pytest.approx(expected, abs=1e-13, rel=0)


@pytest.mark.parametrize(
    "table", [(2000, 2000, 2000, 9000), (2900, 3000, 3100, 12_000), (3, 5, 9, 10**9)]
)
def test_extreme_tails_are_within_the_tolerance(table):
    actual, expected = compute_log_p_values(*table)[0], compute_exact_log(*table)
    assert actual <= add_tolerance(expected) and expected <= add_tolerance(actual)


def test_random_tables_agree_with_scipy():
    generator, total = np.random.default_rng(1), 50_000
    first, second = generator.integers(1, total, (2, 200))
    joint = generator.hypergeometric(first, total - first, second)
    expected = hypergeom.sf(joint - 1, total, first, second)
    actual = np.exp(compute_log_p_values(joint, first, second, total))
    assert actual == pytest.approx(expected, rel=1e-9)


def test_counts_near_the_limit_agree_with_the_normal_approximation():
    total, excess = 4 * 10**9, np.array([-30_000, 0, 1, 30_000])
    expected = norm.sf((excess - 0.5) / math.sqrt(total / 16))
    actual = np.exp(compute_log_p_values(total // 4 + excess, total // 2, total // 2, total))
    assert actual == pytest.approx(expected, rel=1e-7)


def test_symmetric_tables_tie_exactly():
    assert len({*compute_log_p_values([30, 30, 890], [50, 90, 950], [90, 50, 910], 1000)}) == 1
