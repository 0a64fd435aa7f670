"""The mining pipeline, over an engine that schedules its stages."""

__lazy_modules__ = ["closedsets_core.pipeline.top_k"]

from typing import Protocol

from closedsets_core.encoding.counting import ItemCounts
from closedsets_core.encoding.flist import FList, build_flist
from closedsets_core.errors import Message
from closedsets_core.pipeline.policy import get_mining_query
from closedsets_core.pipeline.selection import select_results
from closedsets_core.pipeline.top_k import mine_top_k
from closedsets_core.query import Query
from closedsets_core.result_stream import ResultStream
from closedsets_core.runtime.resources import Resources
from closedsets_core.search.config import Tuning


class Engine(Protocol):
    """Runs the data-parallel stages on one input, for any number of consecutive queries."""

    @property
    def resources(self) -> Resources:
        """What the stages in this process may use."""

    @property
    def tuning(self) -> Tuning: ...

    def count_items(self, query: Query) -> ItemCounts:
        """Return counts that are complete down to the threshold of `query`. They are cached."""

    def mine_partitions(self, flist: FList, query: Query) -> ResultStream:
        """Return the merged results of all partitions at `flist.min_count`."""

    def get_input_warnings(self) -> list[Message]:
        """Return the warnings about the input that has been counted."""


def run_pipeline(engine: Engine, query: Query) -> ResultStream:
    """Return the results of `query` on the input of `engine`.

    The stream's F-list has the threshold of the results, which `query.top` may have raised.
    """
    item_counts = engine.count_items(query)

    def mine_at_threshold(query: Query, min_count: int) -> ResultStream:
        flist = build_flist(item_counts, min_count, query, engine.resources)
        merged = engine.mine_partitions(flist, get_mining_query(query))
        return select_results(merged, query, engine.resources, engine.tuning)

    if query.top is None:
        return mine_at_threshold(query, query.resolve_min_count(item_counts.basket_count))
    return mine_top_k(mine_at_threshold, item_counts, query, engine.resources)
