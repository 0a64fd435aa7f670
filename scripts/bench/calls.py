"""Calls that mine lists of baskets, for `time_warm_call`."""

from collections.abc import Callable
from typing import Any

lazy import fim

lazy import closedsets


def read_lists(path: str) -> list[list[int]]:
    """Read the FIMI file `path` as lists of integers."""
    with open(path, "rb") as lines:
        return [list(map(int, line.split())) for line in lines]


def prepare_mine(path: str, options: dict[str, Any]) -> Callable[[], object]:
    """Return a call of `closedsets.mine` with `options`, on the baskets of `path`."""
    baskets = read_lists(path)
    return lambda: closedsets.mine(baskets, **options)


def prepare_pyfim(path: str, algorithm: str, min_count: int, count: bool) -> Callable[[], object]:
    """Return a call of pyfim's `algorithm` that lists or, with `count`, counts closed itemsets."""
    baskets = read_lists(path)
    mine = getattr(fim, algorithm)
    if count:
        return lambda: int(sum(mine(baskets, target="c", supp=-min_count, report="#").values()))
    return lambda: mine(baskets, target="c", supp=-min_count, report="a")
