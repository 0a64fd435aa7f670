"""The shares of the memory that can be in use together never exceed it."""

import inspect

import pytest

from closedsets_core.runtime import memory_budget
from closedsets_core.runtime.resources import MIB, Resources

SHARE_GROUPS = dict(inspect.getmembers(memory_budget, inspect.isclass))


@pytest.mark.parametrize("name", SHARE_GROUPS)
def test_concurrent_shares_sum_to_at_most_one(name):
    shares = [value for key, value in vars(SHARE_GROUPS[name]).items() if key.isupper()]
    assert min(shares) > 0
    assert round(sum(shares), 9) <= 1


def test_share_and_subtract_change_only_the_memory(tmp_path):
    resources = Resources(8 * MIB, 3, tmp_path)
    assert resources.share(memory_budget.SessionShares.RESULT) == Resources(2 * MIB, 3, tmp_path)
    assert resources.subtract(MIB) == Resources(7 * MIB, 3, tmp_path)
    assert resources.subtract(9 * MIB).memory == 0
