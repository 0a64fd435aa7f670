"""The closure index, and the frequent itemsets that it lists and counts."""

import math
import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import closedsets
from closedsets_core.blocks import concatenate_blocks, count_rows
from closedsets_core.query import Query
from closedsets_core.results import expansion
from closedsets_core.results.index import IndexTooLargeError, build_index
from closedsets_core.runtime.resources import MIB, Resources
from tests.support import brute_force


def generate_coatoms(item_count):
    """Return baskets for which every proper subset of the items is closed."""
    return [[item for item in range(item_count) if item != gap] for gap in range(item_count)]


@given(
    brute_force.basket_lists(item_count=8),
    st.integers(1, 3),
    st.sampled_from([1, 4, 30, 999]),
    st.fixed_dictionaries(
        {},
        optional={
            "min_length": st.integers(1, 3),
            "max_length": st.integers(3, 5),
            "require": st.lists(st.integers(0, 3), max_size=2),
        },
    ),
)
def test_listing_and_counting_match_brute_force(baskets, min_count, max_set_count, filters):
    def build_small_index(closed_sets, *arguments):
        if sum(map(count_rows, closed_sets)) > max_set_count:
            raise IndexTooLargeError
        return build_index(closed_sets, *arguments)

    expected = brute_force.compute_expected(baskets, min_count, kind="frequent", **filters)
    result = closedsets.mine(baskets, min_count=min_count, quiet=True)._block_set
    query = Query(**filters | {"require": tuple(b"%d" % i for i in filters.get("require", ()))})
    arguments = result.blocks, result.flist, query, result.resources
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(expansion, "build_index", build_small_index)
        assert expansion.count_frequent_sets(*arguments) == len(expected)
        itemsets = [
            (tuple(result.labels[rank] for rank in block.items[start:stop]), count)
            for block in expansion.expand_closed_sets(*arguments)
            for (start, stop), count in zip(pairwise(block.offsets), block.counts, strict=True)
        ]
    assert sorted(itemsets) == sorted(expected)


@pytest.mark.parametrize("runner", [None, "inline"])
@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, 2**60 + 2**200 - 2**10 - 1),
        ({"require": "0"}, 2**59),
        ({"min_length": 199}, 201),
        ({"min_length": 2}, 2**60 + 2**200 - 2**10 - 1 - 250),
        ({"max_length": 2}, 250 + math.comb(60, 2) + math.comb(200, 2) - math.comb(10, 2)),
        ({"min_length": 99, "max_length": 100}, math.comb(201, 100)),
    ],
    ids=str,
)
def test_count_is_exact_without_enumeration(tmp_path, runner, filters, expected):
    path = tmp_path / "baskets.dat"
    path.write_text("\n".join(" ".join(map(str, row)) for row in (range(60), range(50, 250))))
    options = {"kind": "frequent", "count": True, "runner": runner, "layout": "baskets", **filters}
    assert closedsets.mine(path, min_count=1, **options) == expected


def test_index_need_not_fit_as_a_whole():
    result = closedsets.mine(generate_coatoms(15), min_count=1)._block_set
    arguments = result.blocks, result.flist, result.query, Resources(MIB // 2)
    itemsets = concatenate_blocks([*expansion.expand_closed_sets(*arguments)])
    masks = np.add.reduceat(1 << itemsets.items, itemsets.offsets[:-1])
    assert sorted(masks) == [*range(1, 2**15 - 1)]
    assert (itemsets.counts == 15 - np.diff(itemsets.offsets)).all()
    assert expansion.count_frequent_sets(*arguments) == 2**15 - 2


def test_index_error_names_a_limit_that_suffices():
    result = closedsets.mine(generate_coatoms(17), min_count=1)._block_set
    with pytest.raises(IndexTooLargeError, match="Raise memory") as caught:
        replace(result, resources=Resources(MIB)).get_index()
    increase = int(re.search(r"about (\d+)M", str(caught.value))[1])
    result = replace(result, resources=Resources((1 + increase) * MIB))
    assert closedsets.Result(result).count_of([1, 2, 3]) == 14
