"""Selection of association rules: the significance test, the top K, and the order."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial

import numpy as np

from closedsets_core.blocks import count_rows, take_rows
from closedsets_core.kernels.results.fisher import Float64s
from closedsets_core.kernels.results.rules import RuleBlock
from closedsets_core.progress import Progress
from closedsets_core.results.fisher import add_tolerance
from closedsets_core.results.measures import (
    add_improvements,
    compute_rule_log_p_values,
    compute_scores,
)
from closedsets_core.results.result_set import ResultSet
from closedsets_core.results.rule_generation import generate_rules
from closedsets_core.results.rule_query import RuleQuery
from closedsets_core.results.rule_set import RuleSet
from closedsets_core.results.rule_sorting import sort_rules
from closedsets_core.results.significance import (
    compute_log_threshold,
    find_benjamini_hochberg_level,
)
from closedsets_core.results.top_rows import TopRows
from closedsets_core.runtime.memory_budget import RuleShares
from closedsets_core.runtime.spool import Spool
from closedsets_core.runtime.threads import map_ordered

_GROWTH_FACTOR = 4
_NO_PROGRESS = Progress()


def create_rule_set(result: ResultSet, query: RuleQuery) -> RuleSet:
    """Return an empty `RuleSet` for the rules of `result`, with the memory beside its index."""
    result.get_index(query.effective_max_length)
    resources = result.available_resources
    blocks = Spool.from_share(RuleBlock, resources, RuleShares.RESULT_SPOOL)
    return RuleSet(blocks, result.flist, query, result.labels, resources, result.input_metadata)


def find_rules(
    result: ResultSet, query: RuleQuery, progress: Progress = _NO_PROGRESS
) -> Iterator[RuleBlock]:
    """Yield the rules that `query` selects, in the order of their itemsets."""
    index = result.get_index(query.effective_max_length)
    filter_block = _build_significance_filter(result, query, progress)
    if query.top is None:
        return generate_rules(result, query, filter_block, progress)

    # For the top rules by count, lower the minimum count in steps until there are enough.
    set_count = query.top if query.is_sorted_by_count else len(index.counts)
    while True:
        lower_set_count = max(0, len(index.counts) - 1 - set_count)
        min_count = int(np.partition(index.counts, lower_set_count)[lower_set_count])
        top_rules = _find_top_rules(result, query, filter_block, progress, min_count)
        if top_rules.is_full or min_count == index.counts.min():
            return iter(top_rules)
        set_count = _GROWTH_FACTOR * int(np.count_nonzero(index.counts >= min_count))


def find_sorted_rules(
    result: ResultSet, query: RuleQuery, progress: Progress
) -> Iterator[RuleBlock]:
    """Yield the rules that `query` selects, in its order and with its measures."""
    blocks = find_rules(result, query, progress)
    resources = result.available_resources
    if not query.unsorted:
        score_rules = partial(_score_rules, result, query)
        blocks = sort_rules(blocks, score_rules, result.flist, resources.share(RuleShares.SORT))
    if "improvement" in query.computed_measures:
        index = result.get_index(query.effective_max_length)
        blocks = map_ordered(partial(add_improvements, index=index), blocks, resources.threads)
    return blocks


def _score_rules(result: ResultSet, query: RuleQuery, rules: RuleBlock) -> Float64s:
    """Return values that order `rules` by `query.sort_by`, with higher for better."""
    if query.sort_by == "improvement":
        rules = add_improvements(rules, result.get_index(query.effective_max_length))
    return compute_scores(rules, query.sort_by, result.flist.basket_count)


def _build_significance_filter(
    result: ResultSet, query: RuleQuery, progress: Progress
) -> Callable[[RuleBlock], RuleBlock]:
    """Return a function that applies `query.max_p_value` to a block.

    An adjustment depends on all rules that pass the other filters, so it costs one more pass.
    """
    if query.max_p_value is None:
        return lambda rules: rules
    get_log_p_values = partial(compute_rule_log_p_values, basket_count=result.flist.basket_count)
    level: Fraction = query.max_p_value
    if query.adjust == "bonferroni":
        level /= max(1, sum(generate_rules(result, query, count_rows, progress)))
    elif query.adjust == "bh":
        log_p_values = generate_rules(result, query, get_log_p_values, progress)
        level = find_benjamini_hochberg_level(log_p_values, level, result.available_resources)
    threshold = compute_log_threshold(level)
    return lambda rules: take_rows(rules, get_log_p_values(rules) <= threshold)


def _find_top_rules(
    result: ResultSet,
    query: RuleQuery,
    filter_block: Callable[[RuleBlock], RuleBlock],
    progress: Progress,
    min_count: int,
) -> TopRows[RuleBlock]:
    """Return the `query.top` best rules of at least `min_count`, and their ties."""
    assert query.top is not None
    top_rules = TopRows(
        RuleBlock,
        query.top,
        partial(_score_rules, result, query),
        result.available_resources,
        # Equal p-values of different tables may differ by rounding.
        (lambda score: -add_tolerance(-score)) if query.sort_by == "p_value" else float,
    )

    def select_candidates(rules: RuleBlock) -> tuple[RuleBlock, Float64s]:
        return top_rules.select_candidates(filter_block(rules))

    for candidates, scores in generate_rules(result, query, select_candidates, progress, min_count):
        top_rules.add(candidates, scores)
    return top_rules
