"""CloPN: conditional contexts by division, closures by GCD, and the GCD-only search."""

import csv
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from closedsets_core.algorithms.clopn import closures, stages
from closedsets_core.blocks import Baskets, from_lists
from closedsets_core.encoding.primes import PrimeTable
from closedsets_core.kernels.search.frames import PRODUCTS
from closedsets_core.partitioning.planner import Partition
from closedsets_core.runtime.resources import MIB, Resources
from closedsets_core.search.config import Branches, SearchConfig, Tuning
from closedsets_core.search.worker import Worker
from tests.support import brute_force
from tests.support.tuning import mine_tuned, tunings

PAPER_BASKETS = [list(basket) for basket in ["ACD", "BCE", "ABCE", "BE", "ABCE"]]
# The same baskets as ranks: B, C, E and A are 0 to 3, and D is infrequent.
PAPER_ROWS = [[1, 3], [0, 1, 2], [0, 1, 2, 3], [0, 2], [0, 1, 2, 3]]
PAPER_ITEM_CLOSURES = [([0, 2], 4), ([1], 4), ([1, 3], 3)]
PRIMES = PrimeTable.generate(9)


def encode_rows(rows):
    return PRIMES.encode(from_lists(Baskets, rows, [1] * len(rows)))


def list_weighted_products(products):
    return list(zip(products.to_integers().tolist(), products.weights.tolist(), strict=True))


def list_itemsets(blocks):
    return sorted(
        (items[offsets[row] : offsets[row + 1]].tolist(), count)
        for offsets, items, counts in blocks
        for row, count in enumerate(counts.tolist())
    )


def mine_products(blocks, branches, config):
    return stages.mine_context(
        blocks, branches, PRIMES, config, Resources(MIB), lambda block: block
    )


def test_products_of_the_paper():
    assert list_weighted_products(encode_rows(PAPER_ROWS)) == [(21, 1), (30, 1), (210, 2), (10, 1)]


@pytest.mark.parametrize(
    ("is_exact", "expected"),
    [
        (False, {0: [(3, 1), (6, 3), (2, 1)], 1: [(30, 3), (10, 1)], 2: [(21, 1), (210, 2)]}),
        (
            True,
            {
                0: [(21, 1), (30, 1), (210, 2), (10, 1)],
                1: [(30, 1), (210, 2), (10, 1)],
                2: [(21, 1), (210, 2)],
            },
        ),
    ],
)
def test_later_ranks_are_divided_out_unless_the_partition_is_exact(is_exact, expected):
    partitions = [
        Partition(first, stop, (np.arange(4) < stop) | is_exact)
        for first, stop in [(0, 2), (2, 3), (3, 4)]
    ]
    contexts = stages.ContextDivider(PRIMES, partitions)(encode_rows(PAPER_ROWS))
    assert {index: list_weighted_products(products) for index, products in contexts} == expected


def test_item_closures_come_from_gcds(monkeypatch):
    monkeypatch.setattr(stages, "mine_branches", lambda *_: iter(()))
    branches = Branches.from_rank_range(0, 4)
    blocks = mine_products([encode_rows(PAPER_ROWS)], branches, SearchConfig(2, 4))
    assert list_itemsets(blocks) == PAPER_ITEM_CLOSURES


def test_item_closures_survive_row_hash_collisions(monkeypatch):
    monkeypatch.setattr(closures, "_hash_row_indices", lambda _, size: np.zeros(size, np.int64))
    context = closures.ProductContext([encode_rows(PAPER_ROWS)], PRIMES, Resources(MIB))
    assert list_itemsets(context.iter_closures(np.arange(4))) == PAPER_ITEM_CLOSURES


@given(brute_force.basket_lists(), st.integers(1, 4), st.sampled_from([1, 3]), st.booleans())
def test_shards_of_several_blocks_match_brute_force(baskets, min_count, shard_count, gcd_only):
    rows = [sorted(set(basket)) for basket in baskets]
    products = [encode_rows(rows[start : start + 25]) for start in range(0, len(rows), 25)]
    blocks = []
    for shard in range(shard_count):
        branches = Branches.from_rank_range(0, 9)._replace(shard=shard, shard_count=shard_count)
        blocks += mine_products(products, branches, SearchConfig(min_count, 9, gcd_only=gcd_only))
    actual = {frozenset(items): count for items, count in list_itemsets(blocks)}
    assert actual == brute_force.find_closed(rows, min_count)


@pytest.mark.parametrize("kind", ["closed", "maximal", "frequent"])
@given(brute_force.basket_lists(), st.integers(1, 4), st.data(), tunings)
def test_gcd_only_matches_brute_force(kind, baskets, threshold, data, tuning):
    uses_top = kind != "maximal" and data.draw(st.booleans())
    options = {"kind": kind} | ({"top": threshold**2} if uses_top else {"min_count": threshold})
    options |= data.draw(
        st.sampled_from([{}, {}, {"min_length": 2}, {"max_length": 3}, {"require": [1]}])
    )
    actual, _ = mine_tuned(baskets, tuning, gcd_only=True, **options)
    assert actual == brute_force.compute_expected(baskets, **options)


@pytest.mark.parametrize("kind", ["closed", "maximal"])
@pytest.mark.parametrize("seed", range(3))
def test_gcd_only_with_several_limbs_matches_dci(kind, seed):
    rng = random.Random(seed)
    baskets = [rng.sample(range(70), rng.randrange(60)) for _ in range(24)]
    options = {"min_count": 3, "kind": kind, "threads": 2}
    assert mine_tuned(baskets, gcd_only=True, **options)[0] == mine_tuned(baskets, **options)[0]


def test_gcd_only_stores_contexts_as_products(monkeypatch):
    representations, advance = set(), Worker.advance

    def record_representation(worker, *arguments):
        status = advance(worker, *arguments)
        frames = worker.search.frames[1 : worker.state["depth"] + 1]
        representations.update(frames["representation"].tolist())
        return status

    monkeypatch.setattr(Worker, "advance", record_representation)
    mine_tuned(PAPER_BASKETS, Tuning(pause_work=0), min_count=2, gcd_only=True)
    assert representations == {PRODUCTS}


def test_merge_drops_the_spurious_itemsets_of_the_paper():
    tuning = Tuning(min_partitions=4)
    itemsets, statistics = mine_tuned(PAPER_BASKETS, tuning, min_count=2, gcd_only=True)
    actual = [("".join(sorted(items)), count) for items, count in itemsets]
    assert actual == [("BE", 4), ("C", 4), ("BCE", 3), ("AC", 3), ("ABCE", 2)]
    assert (statistics.partitions, statistics.spurious) == (4, 2)


@pytest.mark.parametrize("gcd_only", [False, True])
def test_one_huge_basket_among_small_ones(gcd_only):
    baskets = [range(30_000), [5, 7], [7, 29_999]]
    itemsets, _ = mine_tuned(baskets, min_count=1, algorithm="clopn", gcd_only=gcd_only)
    lengths_and_counts = [(len(items), count) for items, count in itemsets]
    assert lengths_and_counts == [(1, 3), (2, 2), (2, 2), (30_000, 1)]


@pytest.mark.parametrize(
    ("name", "min_count"), [("mushroom", 163), ("chess", 1918), ("retail", 18)]
)
def test_gcd_only_on_public_data(shared, command, tmp_path, name, min_count):
    with (shared / "data/fimi/expected.tsv").open() as table:
        expected = {(row[0], row[1]): row[2:] for row in csv.reader(table, delimiter="\t")}
    data, output = shared / f"data/fimi/{name}.dat.gz", tmp_path / "out.dat"
    command("mine", data, "--min-count", min_count, "--gcd-only", "-o", output, check=True)
    digest = subprocess.check_output([sys.executable, shared / "fingerprint", output], text=True)
    assert digest.split() == expected[name, str(min_count)]
