"""The search for the most confident subrule of a rule.

A subrule has the same consequent, and a proper subset of the antecedent, which may be empty.
"""

from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Int64s, UInt32s
from closedsets_core.kernels.decorators import inline, kernel, signed, step
from closedsets_core.kernels.results.index import ClosureIndex, follow_edge
from closedsets_core.kernels.results.rules import RuleBlock


class Subrules(NamedTuple):
    """One subrule for each rule. Its confidence is `counts / antecedent_counts`."""

    counts: UInt32s  # (rules,)
    antecedent_counts: UInt32s  # (rules,)


class SubsetStack(NamedTuple):
    """A depth-first search over subsets of an antecedent. Each array is (max_length + 1,)."""

    positions: Int64s  # the last position tried in the antecedent's items
    states: Int64s  # of the subset
    union_states: Int64s  # of the subset and the consequent's items of higher rank
    consequent_positions: Int64s  # of the next item of the consequent that the union lacks


@inline
def _extend_union(
    index: ClosureIndex, items: UInt32s, start: int, position: int, state: int, min_item: int
) -> tuple[int, int]:
    """From `state`, follow `items[position]` down to `items[start]` while at least `min_item`.

    Returns the next position and the state.
    """
    while position >= start and items[position] >= min_item:
        state = follow_edge(index, state, items[position])
        position -= 1
    return position, state


@step
def _search_subsets(
    index: ClosureIndex,
    rules: RuleBlock,
    row: int,
    stop_confidence: float,
    stack: SubsetStack,
    best: Subrules,
) -> None:
    """Raise `best` at `row` to its maximum, or until its confidence reaches `stop_confidence`."""
    items, start = rules.items, rules.offsets[row]
    consequent_start = start + rules.antecedent_lengths[row]
    depth, stack.positions[0], stack.states[0], stack.union_states[0] = 0, consequent_start, 0, 0
    stack.consequent_positions[0] = rules.offsets[row + 1] - 1
    while depth >= 0 and best.counts[row] < stop_confidence * best.antecedent_counts[row]:
        position = stack.positions[depth] = stack.positions[depth] - 1
        if position < start or depth + 1 == consequent_start - start:
            depth -= 1
            continue
        item = signed(items[position])
        state = follow_edge(index, stack.states[depth], item)
        if index.counts[state] == index.counts[stack.states[depth]]:
            # The subset implies the item, so this branch repeats confidences of later branches.
            continue
        next_position, union_state = _extend_union(
            index,
            items,
            consequent_start,
            stack.consequent_positions[depth],
            stack.union_states[depth],
            item,
        )
        union_state = follow_edge(index, union_state, item)
        depth += 1
        stack.positions[depth], stack.states[depth] = position, state
        stack.consequent_positions[depth], stack.union_states[depth] = next_position, union_state
        _, union_state = _extend_union(
            index, items, consequent_start, next_position, union_state, 0
        )
        count, antecedent_count = index.counts[union_state], index.counts[state]
        scaled_count = np.uint64(count) * np.uint64(best.antecedent_counts[row])
        if scaled_count > np.uint64(best.counts[row]) * np.uint64(antecedent_count):
            best.counts[row], best.antecedent_counts[row] = count, antecedent_count


@kernel
def find_best_subrules(
    index: ClosureIndex,
    rules: RuleBlock,
    min_improvement: float,
    stack: SubsetStack,
    best: Subrules,
) -> None:
    """Set `best` to the most confident subrule of each rule.

    The search for a rule stops early at a subrule that leaves less than `min_improvement`.
    """
    for row in range(len(rules.counts)):
        best.counts[row], best.antecedent_counts[row] = (
            rules.consequent_counts[row],
            index.counts[0],
        )
        confidence = rules.counts[row] / rules.antecedent_counts[row]
        # The margin exceeds the rounding errors. The caller compares borderline cases exactly.
        stop_confidence = min(1.0, confidence - min_improvement + 1e-12)
        _search_subsets(index, rules, row, stop_confidence, stack, best)
