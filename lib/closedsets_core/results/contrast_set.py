"""Contrasts: closed itemsets with their numbers of positive baskets, and their measures."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from closedsets_core.blocks import Int64s, Itemsets, UInt32s, from_lists
from closedsets_core.query import ContrastMeasure, Query
from closedsets_core.results.fisher import compute_log_p_values
from closedsets_core.results.result_set import BlockSet
from closedsets_core.results.table import ResultTable


class ContrastBlock(NamedTuple):
    """A block of itemsets. `positives` counts the baskets that also contain the target."""

    offsets: Int64s
    items: UInt32s
    counts: Int64s
    positives: Int64s

    def to_itemsets(self) -> Itemsets:
        return Itemsets(self.offsets, self.items, self.counts)


class ClassSizes(NamedTuple):
    """The numbers of all baskets and of the positive ones."""

    basket_count: int
    positive_count: int

    def compute_scores(
        self, measure: ContrastMeasure, counts: ArrayLike, positives: ArrayLike
    ) -> np.ndarray:
        """Return values that order itemsets as `measure` does, with the best one greatest.

        They are exact integers for wracc, rates for lift, and negated logarithms for p_value.
        """
        counts, positives = np.atleast_1d(counts, positives)
        if measure == "wracc":
            return positives * self.basket_count - counts * self.positive_count
        if measure == "lift":
            return positives / counts
        return -compute_log_p_values(positives, counts, self.positive_count, self.basket_count)


@dataclass(frozen=True)
class ContrastQuery(Query):
    """A query with a target, and what mining found out about the data."""

    positive_count: int = 0
    testable_count: int | None = None  # with `alpha`: the number of itemsets that it is divided by


class ContrastSet(BlockSet[ContrastBlock, ContrastQuery]):
    """Mined contrasts. The F-list does not contain the target."""

    content = "contrasts"
    query_type = ContrastQuery

    @staticmethod
    def create_empty_block() -> ContrastBlock:
        return ContrastBlock(*from_lists(Itemsets, [], []), np.empty(0, np.int64))

    def to_table(self, block: ContrastBlock) -> ResultTable:
        sizes = ClassSizes(self.flist.basket_count, self.query.positive_count)
        counts, positives = block.counts, block.positives
        measures = {
            "count": counts,
            "support": counts / sizes.basket_count,
            "positives": positives,
            "rate": positives / counts,
            "lift": positives * sizes.basket_count / (counts * sizes.positive_count),
            "wracc": sizes.compute_scores("wracc", counts, positives) / sizes.basket_count**2,
            "p_value": np.exp(-sizes.compute_scores("p_value", counts, positives)),
        }
        return ResultTable({"items": block.to_itemsets()}, measures)

    def parse_stored_table(self, table: ResultTable) -> ContrastBlock:
        counts, positives = (
            table.measures[name].astype(np.int64) for name in ("count", "positives")
        )
        negatives, positive_count = counts - positives, self.query.positive_count
        is_valid = (counts > 0) & (positives >= 0) & (positives <= positive_count)
        is_valid &= (negatives >= 0) & (negatives <= self.flist.basket_count - positive_count)
        if not is_valid.all():
            raise ValueError("count out of range")
        offsets, items, _ = table.itemsets["items"]
        return ContrastBlock(offsets, items, counts, positives)
