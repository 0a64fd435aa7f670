"""Association rules as a stored result."""

from dataclasses import dataclass

import numpy as np

from closedsets_core.blocks import Itemsets
from closedsets_core.kernels.results.rules import RuleBlock
from closedsets_core.results.measures import compute_measures, split_sides
from closedsets_core.results.result_set import BlockSet
from closedsets_core.results.rule_query import DEFAULT_MEASURES, RuleQuery
from closedsets_core.results.table import ResultTable

_TERMINAL_MEASURES = ("count", "support", "confidence", "lift")
_SIDE_SUPPORTS = ("antecedent_support", "consequent_support")


def allocate_rules(rule_count: int, item_count: int) -> RuleBlock:
    """Allocate a block for `rule_count` rules with `item_count` items in total."""
    lengths, counts, antecedent_counts, consequent_counts = np.empty((4, rule_count), np.uint32)
    return RuleBlock(
        np.zeros(rule_count + 1, np.int64),
        np.empty(item_count, np.uint32),
        lengths,
        counts,
        antecedent_counts,
        consequent_counts,
        np.zeros(rule_count, np.int64),
    )


NO_RULES = allocate_rules(0, 0)


@dataclass
class RuleSet(BlockSet[RuleBlock, RuleQuery]):
    """Rules with their counts. `flist.basket_count` is the size of the counted data."""

    content = "rules"
    query_type = RuleQuery

    @staticmethod
    def create_empty_block() -> RuleBlock:
        return NO_RULES

    def to_terminal_table(self, block: RuleBlock) -> ResultTable:
        return self._build_table(block, (*_TERMINAL_MEASURES, self.query.sort_by))

    def to_table(self, block: RuleBlock) -> ResultTable:
        return self._build_table(block, DEFAULT_MEASURES)

    def to_stored_table(self, block: RuleBlock) -> ResultTable:
        # Where a rule's count is 0, the other measures do not determine the counts of its sides.
        side_supports = _SIDE_SUPPORTS if self.query.is_evaluated else ()
        return self._build_table(block, DEFAULT_MEASURES + side_supports)

    def parse_stored_table(self, table: ResultTable) -> RuleBlock:
        measures, basket_count = table.measures, self.flist.basket_count
        counts = measures["count"]
        with np.errstate(all="ignore"):
            if self.query.is_evaluated:
                side_counts = np.rint([measures[name] * basket_count for name in _SIDE_SUPPORTS])
            else:
                confidences, lifts = measures["confidence"], measures["lift"]
                side_counts = np.rint([counts / confidences, confidences / lifts * basket_count])
        union_counts = side_counts.sum(axis=0) - counts
        if not ((counts >= 0) & (counts <= side_counts) & (union_counts <= basket_count)).all():
            raise ValueError("count out of range")

        rules = _join_sides(table.itemsets["antecedent"], table.itemsets["consequent"])
        rules.counts[:], (rules.antecedent_counts[:], rules.consequent_counts[:]) = (
            counts,
            side_counts,
        )
        if "improvement" in self.query.measures:
            rules.improvement_bits.view(np.float64)[:] = measures["improvement"]
        return rules

    def _build_table(self, block: RuleBlock, measures: tuple[str, ...]) -> ResultTable:
        """Return the sides of `block`, with `measures` and then those of the query."""
        names = measures + self.query.measures
        return ResultTable(
            split_sides(block), compute_measures(block, self.flist.basket_count, names)
        )


def _join_sides(antecedents: Itemsets, consequents: Itemsets) -> RuleBlock:
    """Return a block with these sides, and uninitialized counts."""
    positions = np.repeat(antecedents.offsets[1:], np.diff(consequents.offsets))
    rules = allocate_rules(len(antecedents.offsets) - 1, 0)._replace(
        offsets=antecedents.offsets + consequents.offsets,
        items=np.insert(antecedents.items, positions, consequents.items),
    )
    rules.antecedent_lengths[:] = np.diff(antecedents.offsets)
    return rules
