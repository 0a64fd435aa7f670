"""The transposed search: its results when forced, and when it is chosen."""

import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from closedsets_core.search.config import Tuning
from closedsets_core.search.transposition import TransposedTable
from tests.support import brute_force
from tests.support.tuning import mine_tuned, tunings


@pytest.fixture
def converted_blocks(monkeypatch):
    """The blocks of row sets that transposed searches have converted to itemsets."""
    blocks, convert_results = [], TransposedTable.convert_results

    def record_block(table, bitsets, row_sets):
        blocks.append(row_sets)
        return convert_results(table, bitsets, row_sets)

    monkeypatch.setattr(TransposedTable, "convert_results", record_block)
    return blocks


def generate_baskets(basket_count, item_count, length):
    rng = random.Random(1)
    return [rng.sample(range(item_count), length) for _ in range(basket_count)]


@pytest.mark.parametrize(
    "pipeline", [{}, {"algorithm": "clopn"}, {"runner": "inline"}], ids=["dci", "clopn", "inline"]
)
@given(
    baskets=brute_force.basket_lists(item_count=14, max_rows=10),
    options=st.fixed_dictionaries(
        {"min_count": st.sampled_from([1, 2, 3, 5, 42]), "threads": st.sampled_from([1, 3])},
        optional={
            "min_length": st.integers(1, 3),
            "max_length": st.integers(3, 6),
            "require": st.lists(st.integers(0, 3), max_size=1),
            "exclude": st.lists(st.integers(4, 8), max_size=2),
        },
    ),
    tuning=tunings,
)
def test_forced_transposition_agrees_with_brute_force(pipeline, baskets, options, tuning):
    tuning = replace(tuning, transposes=True)
    query = {name: value for name, value in options.items() if name != "threads"}
    expected = brute_force.compute_expected(baskets, **query)
    assert mine_tuned(baskets, tuning, **options, **pipeline)[0] == expected
    assert mine_tuned(baskets, tuning, count=True, **options, **pipeline)[0] == len(expected)


def test_few_long_baskets_are_transposed(converted_blocks):
    baskets = generate_baskets(16, 3000, 1200)
    expected, _ = mine_tuned(baskets, Tuning(transposes=False), min_count=2)
    assert not converted_blocks
    assert mine_tuned(baskets, min_count=2)[0] == expected
    assert converted_blocks


def test_a_high_threshold_is_mined_directly(converted_blocks):
    baskets = generate_baskets(200, 3000, 300)
    actual, _ = mine_tuned(baskets, min_count=9)
    assert len(actual) > 3000
    assert not converted_blocks
