import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from closedsets_core.blocks import Baskets, Labels, from_lists
from closedsets_core.encoding.flist import FList
from closedsets_core.partitioning import assignment, workload
from closedsets_core.partitioning.planner import PartitionPlanner
from closedsets_core.partitioning.statistics import PartitionSizes, compute_bucket_edges
from closedsets_core.runtime.resources import GIB
from mr_jobs import planning
from tests.support import brute_force
from tests.support.tuning import mine_tuned


def generate_correlated_input():
    """Ranks 0 to 9 never occur together, and the rarer ranks 10 to 19 mostly do."""
    generator = random.Random(1)
    rows = [[index % 10] for index in range(20_000)]
    rows += [generator.sample(range(10, 20), 8) for _ in range(2000)]
    baskets = from_lists(Baskets, rows, [1] * len(rows))
    flist = FList(Labels.from_bytes([]), np.bincount(baskets.items), len(rows), 200)
    (sizes := PartitionSizes.empty(flist)).add(baskets, compute_bucket_edges(flist))
    return baskets, flist, PartitionPlanner(flist, sizes, None, is_exact=False)


@pytest.mark.parametrize("max_cycles", [10**9, 1000])
def test_a_sample_finds_the_work_of_correlated_items(max_cycles, monkeypatch):
    baskets, flist, planner = generate_correlated_input()
    monkeypatch.setattr(workload, "_SAMPLE_OCCURRENCES", len(baskets.items) // 4)
    monkeypatch.setattr(workload, "_MAX_ROUND_CYCLES", max_cycles)
    sample = workload.sample_baskets(baskets, flist)
    assert len(sample.items) == pytest.approx(len(baskets.items) / 4, rel=0.1)
    work = np.add(*workload.estimate_search_work(planner, sample, flist))
    assert work[10:].sum() > 5 * work[:10].sum()


@pytest.mark.parametrize("reducer_count", [2, 4, 16])
def test_reducers_get_equal_work(reducer_count, monkeypatch):
    monkeypatch.setattr(assignment, "_MAX_BROADCAST_OCCURRENCES", -1)
    _, _, planner = generate_correlated_input()
    work = workload.SearchWork(np.zeros(20), 1e6 * 1.5 ** np.arange(20))
    loads = np.zeros(reducer_count)
    for partition, reducers in assignment.assign_reducers(
        planner, lambda: work, GIB, reducer_count
    ):
        loads[reducers] += work.divisible[partition.first : partition.stop].sum() / len(reducers)
    assert loads.sum() == pytest.approx(work.divisible.sum())
    assert loads.max() <= 1.25 * loads.mean()


@pytest.mark.parametrize(
    ("basket_count", "length", "expected"),
    [(10, 3, 1), (10**5, 30, 4), (10**5, 160, 20), (10**7, 30, 26), (10**9, 30, 671)],
)
def test_mining_reducers_grow_with_the_length_and_number_of_baskets(basket_count, length, expected):
    assert planning.choose_mining_reducer_count(basket_count * length, basket_count) == expected


@pytest.mark.parametrize("algorithm", ["dci", "clopn"])
@settings(max_examples=max(2, settings().max_examples // 6))
@given(
    brute_force.basket_lists().filter(any),
    st.integers(2, 6),
    st.sampled_from([{"min_count": 1}, {"min_count": 1, "kind": "maximal"}, {"top": 300}]),
)
def test_large_shuffles_use_every_reducer_and_lose_nothing(
    algorithm, baskets, reducer_count, query
):
    plans = []

    def record_plan(*arguments):
        plans.append(assignment.assign_reducers(*arguments))
        return plans[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(assignment, "_MAX_BROADCAST_OCCURRENCES", -1)
        patch.setattr(planning, "assign_reducers", record_plan)
        options = {"runner": "inline", "reducers": reducer_count, "algorithm": algorithm}
        actual, _ = mine_tuned(baskets, **query, **options)
    assert actual == brute_force.compute_expected(baskets, **query)
    assert {reducer for _, reducers in plans[-1] for reducer in reducers} == set(
        range(reducer_count)
    )
    assert all(len(set(reducers)) == len(reducers) for _, reducers in plans[-1])
