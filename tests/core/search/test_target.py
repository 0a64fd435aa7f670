"""A search with a target counts the positives of every closed itemset."""

from hypothesis import given
from hypothesis import strategies as st

from closedsets_core.blocks import Baskets, from_lists
from closedsets_core.kernels.search.output import POSITIVE_COUNT_BITS
from closedsets_core.runtime.resources import MIB, Resources
from closedsets_core.search.config import Branches, SearchConfig
from closedsets_core.search.miner import mine_branches
from tests.support import brute_force
from tests.support.tuning import tunings


@given(brute_force.basket_lists(), st.integers(1, 4), st.integers(0, 3), st.booleans(), tunings)
def test_positive_counts_match_brute_force(baskets, min_count, min_positives, gcd_only, tuning):
    rows = [sorted(set(basket)) for basket in baskets]
    positives = [set(row) for row in rows if 0 in row]
    closed = brute_force.find_closed([set(row) - {0} for row in rows], min_count)
    counts = {
        itemset: (count, sum(itemset <= row for row in positives))
        for itemset, count in closed.items()
    }
    expected = [(sorted(itemset), *pair) for itemset, pair in counts.items()]
    config = SearchConfig(
        min_count,
        9,
        has_target=True,
        min_positive_count=min_positives,
        gcd_only=gcd_only,
        tuning=tuning,
    )
    blocks = mine_branches(
        [from_lists(Baskets, rows, [1] * len(rows))],
        Branches.from_rank_range(0, 9),
        config,
        Resources(8 * MIB, threads=2),
        lambda block: block,
    )
    actual = [
        (items[offsets[row] : offsets[row + 1]].tolist(), *divmod(count, 2**POSITIVE_COUNT_BITS))
        for offsets, items, packed_counts in blocks
        for row, count in enumerate(packed_counts.tolist())
    ]
    assert sorted(actual) == sorted(row for row in expected if row[2] >= min_positives)
