"""`run_pipeline` on the embedded engine: reuse, and top-k with a threshold."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from closedsets import Result
from closedsets.options import QueryOptions
from closedsets_core.options import parse_options
from tests.support import brute_force
from tests.support.recording import RecordingProgress
from tests.support.sessions import mine_with_session, open_test_session
from tests.support.tuning import tunings

KINDS = st.sampled_from(["closed", "frequent"])


@pytest.mark.parametrize("is_resumable", [False, True])
def test_one_engine_answers_many_queries_from_one_read(tmp_path, is_resumable):
    rng, progress = random.Random(1), RecordingProgress()
    baskets = [rng.sample("abcdefghij", 5) for _ in range(50)]
    options = {"work_dir": tmp_path} if is_resumable else {}
    queries = [{"min_count": 9}, {"top": 4}, {"min_count": 2, "kind": "maximal"}, {"min_count": 9}]
    with open_test_session(iter(baskets), progress, reusable=True, top=1, **options) as (
        session,
        _,
    ):
        for query in queries:
            result = Result(session.mine(session.build_query(parse_options(QueryOptions, query))))
            assert [row[:2] for row in result] == brute_force.compute_expected(baskets, **query)
    assert progress.stages.count("Reading") == 1


@given(brute_force.basket_lists(), st.integers(1, 30), st.integers(1, 8), KINDS, tunings)
def test_threshold_is_a_lower_bound_for_top(baskets, top, min_count, kind, tuning):
    unbounded = brute_force.compute_expected(baskets, top=top, kind=kind)
    actual, _ = mine_with_session(baskets, None, tuning, top=top, min_count=min_count, kind=kind)
    assert actual == [(items, count) for items, count in unbounded if count >= min_count]


@pytest.mark.parametrize(
    ("options", "min_count", "item_count"),
    [({"top": 3}, 18, 3), ({"top": 3, "min_count": 19}, 19, 2), ({"top": 99}, 1, 20)],
)
def test_top_flist_has_only_the_items_that_reach_its_threshold(options, min_count, item_count):
    baskets = [[f"item{rank}"] for rank in range(20) for _ in range(20 - rank)]
    with open_test_session(baskets, **options) as (session, query):
        flist = session.mine(query).flist
    assert (flist.min_count, len(flist.counts)) == (min_count, item_count)
    assert flist.labels.tolist() == [b"item%d" % rank for rank in range(item_count)]
