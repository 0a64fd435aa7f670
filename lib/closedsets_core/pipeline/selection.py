"""The stages from the search to the final results: merge, expansion, length filter and sort."""

__lazy_modules__ = ["closedsets_core.pipeline.top_k", "closedsets_core.sorting.sorter"]

from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from closedsets_core.blocks import Itemsets, take_rows
from closedsets_core.encoding.flist import FList
from closedsets_core.kernels.search.output import POSITIVE_COUNT_BITS
from closedsets_core.pipeline import policy
from closedsets_core.pipeline.top_k import track_top_k
from closedsets_core.query import Query
from closedsets_core.result_stream import (
    DerivedStream,
    MiningStatistics,
    ResultStream,
    SearchFunction,
    SearchStream,
    T,
    TransformedStream,
)
from closedsets_core.runtime.memory_budget import FinalMergeShares, SelectionShares
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.spool import Spool
from closedsets_core.search.config import NO_LIMIT, SearchConfig, Tuning
from closedsets_core.sorting.sorter import Sorter


def stream_search(
    flist: FList,
    query: Query,
    config: SearchConfig,
    search: SearchFunction,
    statistics: MiningStatistics | None = None,
) -> ResultStream:
    """Return the results of `search`, which runs with `config`.

    With `query.top` or `query.alpha`, consuming the stream raises `config.min_count`.
    """
    is_length_filtered = (config.min_length, config.max_length) == policy.get_length_limits(query)
    stream = SearchStream(
        flist, search, statistics, kind=query.kind, is_length_filtered=is_length_filtered
    )
    if config.has_target and (query.top or query.alpha):
        from closedsets_core.pipeline.contrast_criteria import track_criterion

        return track_criterion(stream, config, query)
    return track_top_k(stream, config, query) if query.top else stream


def merge_results(
    stream: ResultStream, query: Query, config: SearchConfig, resources: Resources
) -> ResultStream:
    """Return `stream`, the local results of the partitions, without spurious sets or duplicates.

    A spurious maximal set has a larger count than its superset, so the key omits the count.
    """
    options = {"drop_prefixes": query.kind != "frequent", "by_count": query.kind != "maximal"}
    return SortedStream(stream, query, config, resources, **options)


def select_results(
    stream: ResultStream, query: Query, resources: Resources, tuning: Tuning
) -> ResultStream:
    """Apply the kind, length limits and order of `query` that the merged `stream` still lacks."""
    if query.kind == "frequent" and stream.kind != "frequent":
        stream = ExpandedStream(stream, query, resources)
    limits = policy.get_length_limits(query)
    if not stream.is_length_filtered and limits != (1, NO_LIMIT):
        stream = TransformedStream(stream, partial(_filter_by_length, *limits))
        stream.is_length_filtered = True
    if policy.needs_order(query) and not stream.is_sorted:
        available = resources.subtract(stream.reserved_bytes)
        config = policy.make_search_config(query, stream.flist, available, tuning, is_exact=True)
        stream = SortedStream(stream, query, config, resources, drop_prefixes=False, by_count=True)
    return stream


class SortedStream(DerivedStream):
    """The itemsets of `source` after an external sort. `options` are the keywords of `Sorter`."""

    def __init__(
        self,
        source: ResultStream,
        query: Query,
        config: SearchConfig,
        resources: Resources,
        **options: Any,
    ) -> None:
        super().__init__(source)
        self.is_sorted = options["by_count"]
        resources = resources.subtract(self.reserved_bytes)
        if self.is_sorted:  # Otherwise another sort follows.
            options["merge_bytes"] = resources.get_bytes(FinalMergeShares.MERGE)
        resources = resources.share(policy.compute_sort_share(self.flist, query, resources))
        max_count = self.flist.basket_count
        if config.has_target:
            max_count = (max_count + 1) << POSITIVE_COUNT_BITS
        self._sorter = Sorter(max_count, config, resources, **options)

    def map_blocks(self, function: Callable[[Itemsets], T]) -> Generator[T, None, None]:
        with closing(self._sorter) as sorter:
            for _ in self._source.map_blocks(sorter.add):
                pass
            yield from sorter.map_sorted(function)
            self.statistics.spurious += sorter.input_count - sorter.output_count
            self.statistics.spilled_runs += sorter.spilled_runs


class ExpandedStream(DerivedStream):
    """The frequent itemsets that pass the filters of `query`, from the closed sets of `source`."""

    def __init__(self, source: ResultStream, query: Query, resources: Resources) -> None:
        super().__init__(source)
        self.kind, self.is_sorted, self.is_length_filtered = "frequent", False, True
        self._query, self._resources = query, resources.subtract(self.reserved_bytes)

    def map_blocks(self, function: Callable[[Itemsets], T]) -> Generator[T, None, None]:
        from closedsets_core.results.expansion import expand_closed_sets

        resources = self._resources.share(SelectionShares.EXPANSION)
        with self._collect_closed_sets() as closed:
            yield from map(function, expand_closed_sets(closed, self.flist, self._query, resources))

    def count(self) -> int:
        from closedsets_core.results.expansion import count_frequent_sets

        resources = self._resources.share(SelectionShares.EXPANSION)
        with self._collect_closed_sets() as closed:
            return count_frequent_sets(closed, self.flist, self._query, resources)

    def _collect_closed_sets(self) -> Spool[Itemsets]:
        closed = Spool.from_share(Itemsets, self._resources, SelectionShares.CLOSED_SPOOL)
        for _ in self._source.map_blocks(closed.append):
            pass
        return closed


def _filter_by_length(min_length: int, max_length: int, block: Itemsets) -> Itemsets:
    lengths = np.diff(block.offsets)
    mask = (min_length <= lengths) & (lengths <= max_length)
    return block if mask.all() else take_rows(block, mask)
