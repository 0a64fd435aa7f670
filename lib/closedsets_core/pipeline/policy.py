"""The decisions that both engines make in the same way."""

from dataclasses import replace

import numpy as np

from closedsets_core.algorithms.registry import get_algorithm
from closedsets_core.blocks import Flags
from closedsets_core.encoding.flist import FList, get_max_block_items
from closedsets_core.encoding.labels import match_labels
from closedsets_core.partitioning.planner import PartitionPlanner
from closedsets_core.partitioning.statistics import PartitionSizes, iter_pair_ranges
from closedsets_core.query import Query
from closedsets_core.runtime.memory_budget import (
    MaximalMergeShares,
    MiningShares,
    SmallSearchShares,
)
from closedsets_core.runtime.resources import MIB, Resources
from closedsets_core.search.config import NO_LIMIT, SearchConfig, Tuning

# With more items, counting pairs costs more than smaller partitions save.
_MAX_PAIR_ITEMS = 8192


def is_frequent_count(query: Query) -> bool:
    """Return whether `query` only counts frequent sets, so that partitions' counts can be added."""
    return query.kind == "frequent" and query.count and query.top is None


def get_mining_query(query: Query) -> Query:
    """Return the query that the engine answers, from whose results `query` is answered.

    Frequent sets of unlimited length are counted from the closed sets, which can be far fewer.
    """
    if is_frequent_count(query) and not query.max_length:
        return replace(query, kind="closed", min_length=1, count=False, unsorted=True)
    return query


def needs_order(query: Query) -> bool:
    """Return whether the results of `query` must be sorted."""
    if query.target is not None:
        return False  # Contrasts are sorted after their selection.
    return query.top is not None or not (query.unsorted or query.count)


def needs_exact_partitions(query: Query) -> bool:
    """Return whether partitions must retain their later items.

    A spurious set would raise a dynamic threshold too far, and a search that stops at `max_length`
    cannot find the superset that exposes one. Frequent sets need only the required items.
    """
    if query.kind == "frequent":
        return bool(query.require)
    return any(value is not None for value in (query.top, query.max_length, query.target))


def can_be_spurious(query: Query, is_exact: bool) -> bool:
    """Return whether partitions can find spurious sets. `is_exact` is true if all are exact."""
    return not is_exact and query.kind != "frequent"


def make_search_config(
    query: Query, flist: FList, resources: Resources, tuning: Tuning, is_exact: bool
) -> SearchConfig:
    """Return the configuration of the search for `query`, in partitions that may be `is_exact`."""
    min_length, max_length = get_length_limits(query)
    config = SearchConfig(
        flist.min_count,
        len(flist.counts),
        tuning.block_size or get_max_block_items(flist, resources),
        query.kind,
        min_length,
        NO_LIMIT if can_be_spurious(query, is_exact) else max_length,
        # Frequent sets involve no closure, and hence no GCD.
        gcd_only=query.gcd_only and query.kind != "frequent",
        has_target=query.target is not None,
        tuning=tuning,
    )
    is_trial = flist.min_count > query.resolve_min_count(flist.basket_count)
    if config.has_target and is_trial and query.alpha is None:
        config.min_positive_count = flist.min_count  # A trial threshold is a number of positives.
    if query.kind == "frequent" and query.require:
        config.required = tuple(np.flatnonzero(match_labels(flist.labels, query.require)).tolist())
    return config


def get_length_limits(query: Query) -> tuple[int, int]:
    """Return the minimum and maximum length of a result of `query`, as 64-bit integers."""
    return min(query.min_length, NO_LIMIT), min(query.max_length or NO_LIMIT, NO_LIMIT)


def should_count_pairs(
    flist: FList, query: Query, memory: int, scanner_count: int | None = None
) -> bool:
    """Return whether the second scan counts pairs of items, given `memory` bytes.

    `scanner_count` is the number of map tasks, each of which has all counters and makes one pass.
    It is None in one process, which can make several passes.
    """
    item_count = len(flist.counts)
    if not (get_algorithm(query.algorithm).counts_pairs and 0 < item_count <= _MAX_PAIR_ITEMS):
        return False
    if query.target is not None:
        return False  # Every partition needs the target, even where it is infrequent.
    if scanner_count is not None and len(list(iter_pair_ranges(flist, memory))) > 1:
        return False
    # The counters must not be much larger than the data that they summarize.
    return 4 * item_count**2 <= max(MIB, int(flist.counts.sum()) // (scanner_count or 1))


def make_planner(
    flist: FList, sizes: PartitionSizes, frequent_pair_mask: Flags | None, query: Query
) -> PartitionPlanner:
    """Return the planner for `query`, from the second scan's `sizes` and `frequent_pair_mask`."""
    return PartitionPlanner(flist, sizes, frequent_pair_mask, needs_exact_partitions(query))


def compute_sort_share(flist: FList, query: Query, resources: Resources) -> float:
    """Return the share of `resources` for each sort of the results.

    A small input can have very many results. The sort then gets what the search cannot use.
    """
    search_bytes = get_algorithm(query.algorithm).estimate_search_bytes(flist, resources.threads)
    unused_share = 1 - MiningShares.BLOCKS_IN_FLIGHT - search_bytes / max(1, resources.memory)
    max_share = MaximalMergeShares.SORT if query.kind == "maximal" else SmallSearchShares.SORT
    return min(max_share, max(MiningShares.SORT, unused_share))


def compute_search_share(flist: FList, query: Query, resources: Resources) -> float:
    """Return the share of `resources` for a search whose results are sorted in this process."""
    return 1 - MiningShares.BLOCKS_IN_FLIGHT - compute_sort_share(flist, query, resources)
