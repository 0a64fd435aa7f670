"""The sequence, pickle and Arrow interfaces of `Result` and `Rules`."""

import copy
import pickle
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

import closedsets
from closedsets_core.blocks import split_block
from closedsets_core.runtime.spool import Spool

BASKETS = list(map(list, ["acd", "bce", "abce", "be", "abce", "ad", "bcd"]))


@pytest.fixture(scope="module", params=["itemsets", "rules"])
def rows(request):
    """A result whose rows are spilled, in several blocks."""
    result = closedsets.mine(BASKETS, min_count=1)
    if request.param == "rules":
        result = result.rules()
    block_set = result._block_set
    blocks = Spool(type(block_set.create_empty_block()), 0)
    for block in block_set.blocks:
        for part in split_block(block, 9):
            blocks.append(part)
    assert len(blocks) > 2
    return type(result)(replace(block_set, blocks=blocks))


def test_indexing_matches_a_list(rows):
    expected = list(rows)
    assert [rows[index] for index in range(-len(rows), len(rows))] == 2 * expected
    assert list(reversed(rows)) == expected[::-1]
    for index in len(rows), -len(rows) - 1:
        with pytest.raises(IndexError):
            rows[index]
    with pytest.raises(TypeError):
        rows["count"]


@given(st.slices(40))
def test_slicing_matches_a_list(rows, selection):
    assert type(rows[selection]) is type(rows)
    assert list(rows[selection]) == list(rows)[selection]


def test_slice_refuses_queries_that_need_every_closed_set(tmp_path):
    head = closedsets.mine(BASKETS, min_count=1)[:2]
    head.save(tmp_path / "head.parquet")
    for result in (
        head,
        closedsets.load(tmp_path / "head.parquet"),
        pickle.loads(pickle.dumps(head)),
    ):
        assert len(result) == 2
        with pytest.raises(closedsets.InputError, match="slice"):
            result.count_of(["a"])
        with pytest.raises(closedsets.InputError, match="slice"):
            result.rules()


def test_slices_apply_to_other_data():
    result = closedsets.mine(BASKETS, min_count=2)
    for selection in slice(None, None, -2), slice(0):
        expected = result.count_in(BASKETS)[selection]
        assert result[selection].transform(BASKETS).sum(axis=0).tolist() == expected.tolist()
        assert list(result.rules()[selection].evaluate(BASKETS)) == list(result.rules())[selection]


def test_membership_of_rows(rows):
    for row in rows:
        assert row in rows and tuple(row) in rows
        assert row._replace(count=row.count + 1) not in rows
    assert rows[0] not in rows[1:]
    for value in None, 3.5, [], "unknown", ([], []), [["a"], 5, 6]:
        assert value not in rows


def test_membership_by_items():
    result = closedsets.mine(BASKETS, min_count=2)
    assert {"e", "b"} in result and ("e", "b") in result and "c" in result
    assert ["e"] not in result  # frequent, but not closed
    rules = result.rules(min_confidence=1)
    assert (["e"], ["b"]) in rules and ("e", "b") in rules
    assert (["b"], ["e"]) not in rules


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]
)
def test_copies_have_the_same_rows(rows, duplicate):
    assert list(duplicate(rows)) == list(rows) and repr(duplicate(rows)) == repr(rows)


def test_process_pool_returns_a_usable_result():
    with ProcessPoolExecutor(1) as pool:
        result = pool.submit(closedsets.mine, BASKETS, min_count=2).result()
        with pytest.raises(closedsets.InputError, match="min_count must be"):
            pool.submit(closedsets.mine, BASKETS, min_count=0).result()
    assert result.count_of(["e"]) == 4
    assert list(result.rules()) == list(closedsets.mine(BASKETS, min_count=2).rules())


def test_duckdb_queries_the_arrow_stream(rows):
    expected = [(row.count, list(row[0])) for row in rows if row.count > 1]
    query = f"select count, {rows[0]._fields[0]} from rows where count > 1"
    assert duckdb.sql(query).fetchall() == duckdb.sql(query).fetchall() == expected
    assert rows.to_polars().columns == list(rows[0]._fields)
