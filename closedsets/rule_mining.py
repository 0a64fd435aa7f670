"""Mining the itemsets that a rule query needs, and no more."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from closedsets.session import Session
from closedsets_core.blocks import count_rows
from closedsets_core.query import Query
from closedsets_core.results.index import IndexTooLargeError, check_index_size
from closedsets_core.results.result_set import ResultSet
from closedsets_core.results.rule_query import RuleQuery
from closedsets_core.results.rules import find_rules

_MIN_FIRST_TRIAL, _GROWTH_FACTOR = 2000, 4


def remove_filters(query: Query) -> Query:
    """Return `query` for all closed sets, which rules need."""
    return replace(
        query, kind="closed", min_length=1, max_length=None, require=(), count=False, unsorted=False
    )


def needs_repeated_mining(rule_query: RuleQuery) -> bool:
    """Return whether `mine_for_rules` may run more than one query."""
    return bool(rule_query.top or rule_query.effective_max_length)


def mine_for_rules(session: Session, query: Query, rule_query: RuleQuery) -> ResultSet:
    """Return an indexed result for `rule_query`, at the threshold of `query` or above it."""
    query = replace(remove_filters(query), top=None, unsorted=True)
    if max_length := rule_query.effective_max_length:
        # Short rules need no long itemsets. If these are too many, the closed sets may be fewer.
        with suppress(IndexTooLargeError):
            truncated_query = replace(query, kind="frequent", max_length=max_length)
            return _mine_to_required_depth(session, truncated_query, rule_query)
    return _mine_to_required_depth(session, query, rule_query)


def _mine_to_required_depth(session: Session, query: Query, rule_query: RuleQuery) -> ResultSet:
    """For the top rules by count, mine ever more itemsets until they give enough rules."""

    def mine_indexed(trial_query: Query) -> ResultSet:
        result = session.mine(trial_query, partial(check_index_size, resources=session.resources))
        session.progress.start_stage("Indexing")
        result.get_index(rule_query.effective_max_length)
        return result

    top = rule_query.top
    if top is None or rule_query.needs_threshold:
        return mine_indexed(query)
    is_satisfiable = not rule_query.is_contradictory
    if is_satisfiable and (items := rule_query.required_items):
        # With a misspelt item, the loop below would descend to a count of 1.
        probe = replace(remove_filters(query), top=1, require=items, min_length=2)
        is_satisfiable = bool(session.mine(probe, warns=False).row_count)
    set_count = max(_GROWTH_FACTOR * top, _MIN_FIRST_TRIAL)
    while True:
        result = mine_indexed(replace(query, top=set_count, unsorted=False))
        is_complete = result.flist.min_count <= query.resolve_min_count(result.flist.basket_count)
        if is_complete or not is_satisfiable:
            return result
        if sum(map(count_rows, find_rules(result, rule_query, session.progress))) >= top:
            return result
        set_count = _GROWTH_FACTOR * result.row_count
        del result
