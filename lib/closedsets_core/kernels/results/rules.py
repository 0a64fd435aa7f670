"""Enumeration of the ways to split an itemset into an antecedent and a consequent."""

from typing import NamedTuple

from closedsets_core.blocks import Bytes, Int64s, Itemsets, UInt32s
from closedsets_core.kernels.decorators import inline, kernel, signed, step
from closedsets_core.kernels.results.index import ClosureIndex, follow_edge

# The subsets of a minimal generator have distinct closures, and states fit in 32 bits.
MAX_GENERATOR_LENGTH = 33
# The side of a rule that an item must be on.
EITHER_SIDE, ANTECEDENT_SIDE, CONSEQUENT_SIDE = 0, 1, 2


class RuleBlock(NamedTuple):
    """Each row holds the ascending ranks of its antecedent, then those of its consequent."""

    offsets: Int64s
    items: UInt32s
    antecedent_lengths: UInt32s
    counts: UInt32s
    antecedent_counts: UInt32s
    consequent_counts: UInt32s
    # The float64 improvement, if the query has that measure. Blocks serialize only integers.
    improvement_bits: Int64s


class SplitConstraints(NamedTuple):
    """The conditions on a split. Every itemset contains all items that have a required side."""

    required_sides: Bytes  # (items,) by rank
    required_antecedent_length: int  # the number of items with ANTECEDENT_SIDE
    required_consequent_length: int  # the number of items with CONSEQUENT_SIDE
    max_antecedent_length: int
    max_consequent_length: int
    generators_only: bool  # the antecedent is a minimal generator


class SplitCursor(NamedTuple):
    """The state of a paused search, which extends the antecedent by descending rank.

    The depth is the antecedent's length. An item that the search skips joins the consequent.
    """

    location: Int64s  # (2,) the itemset's row, and the depth or -1 between itemsets
    positions: Int64s  # (max_length + 1,) by depth: the last position tried in the itemsets' items
    states: Int64s  # by depth: the antecedent's state
    missing_counts: Int64s  # by depth: the required items that the antecedent still lacks
    skip_counts: Int64s  # by depth: the skipped items with EITHER_SIDE
    # Flattened (depth, i): the state of the antecedent without its i-th item.
    subset_states: Int64s


@inline
def _can_reach_confidence(
    index: ClosureIndex,
    required_sides: Bytes,
    items: UInt32s,
    start: int,
    position: int,
    state: int,
    max_count: int,
) -> bool:
    """Test whether `items[start:position + 1]` can lower the count of `state` to `max_count`."""
    while index.counts[state] > max_count:
        if position < start:
            return False
        if required_sides[items[position]] != CONSEQUENT_SIDE:
            state = follow_edge(index, state, items[position])
        position -= 1
    return True


@inline
def _is_generator(
    index: ClosureIndex, cursor: SplitCursor, depth: int, item: int, state: int
) -> bool:
    """Test whether the antecedent at `depth` plus `item` is a minimal generator of `state`."""
    if state == cursor.states[depth] or depth == MAX_GENERATOR_LENGTH:
        return False
    parent, child = depth * MAX_GENERATOR_LENGTH, (depth + 1) * MAX_GENERATOR_LENGTH
    for omitted in range(depth):
        subset_state = follow_edge(index, cursor.subset_states[parent + omitted], item)
        if subset_state == state:
            return False
        cursor.subset_states[child + omitted] = subset_state
    cursor.subset_states[child + depth] = cursor.states[depth]
    return True


@step
def _write_rule(
    index: ClosureIndex,
    itemsets: Itemsets,
    row: int,
    cursor: SplitCursor,
    depth: int,
    output: RuleBlock,
    output_row: int,
) -> None:
    """Write the split of itemset `row` that `cursor` holds at `depth` to `output_row`."""
    start, stop = itemsets.offsets[row], itemsets.offsets[row + 1]
    output_start = output.offsets[output_row]
    consequent_start = output.offsets[output_row + 1] = output_start + stop - start
    written_depth = consequent_state = 0
    for position in range(stop - 1, start - 1, -1):
        item = itemsets.items[position]
        if written_depth < depth and cursor.positions[written_depth] == position:
            written_depth += 1
            output.items[output_start + depth - written_depth] = item
        else:
            consequent_start -= 1
            output.items[consequent_start] = item
            consequent_state = follow_edge(index, consequent_state, item)
    output.antecedent_lengths[output_row] = depth
    output.counts[output_row] = itemsets.counts[row]
    output.antecedent_counts[output_row] = index.counts[cursor.states[depth]]
    output.consequent_counts[output_row] = index.counts[consequent_state]


@kernel
def list_rules(
    index: ClosureIndex,
    constraints: SplitConstraints,
    itemsets: Itemsets,
    max_antecedent_counts: Int64s,
    cursor: SplitCursor,
    output: RuleBlock,
) -> int:
    """Resume at `cursor` until `output` is full or `itemsets` ends. Returns the number of rules.

    `max_antecedent_counts` (rows,) expresses the minimum confidence for each itemset.
    """
    row, depth, rule_count = cursor.location[0], cursor.location[1], 0
    items, sides = itemsets.items, constraints.required_sides
    max_skip_count = constraints.max_consequent_length - constraints.required_consequent_length
    while row < len(itemsets.counts) and rule_count < len(output.counts):
        start, stop = itemsets.offsets[row], itemsets.offsets[row + 1]
        if output.offsets[rule_count] + stop - start > len(output.items):
            break
        if depth < 0:
            depth, cursor.positions[0], cursor.states[0], cursor.skip_counts[0] = 0, stop, 0, 0
            cursor.missing_counts[0] = constraints.required_antecedent_length
        position = cursor.positions[depth] = cursor.positions[depth] - 1
        state, max_count = cursor.states[depth], max_antecedent_counts[row]

        is_viable = position >= start and depth < min(
            stop - start - 1, constraints.max_antecedent_length
        )
        has_skipped = position + 1 < (cursor.positions[depth - 1] if depth else stop)
        if is_viable and has_skipped:
            skipped_side = sides[items[position + 1]]
            cursor.skip_counts[depth] += skipped_side == EITHER_SIDE
            is_viable = (
                skipped_side != ANTECEDENT_SIDE and cursor.skip_counts[depth] <= max_skip_count
            )
        # If no item was skipped, the parent's confidence bound still holds.
        if is_viable and (has_skipped or not depth):
            is_viable = _can_reach_confidence(
                index, sides, items, start, position, state, max_count
            )
        if not is_viable:
            depth -= 1
            row += depth < 0
            continue

        item = signed(items[position])
        missing_count = cursor.missing_counts[depth] - (sides[item] == ANTECEDENT_SIDE)
        if (
            sides[item] == CONSEQUENT_SIDE
            or depth + missing_count >= constraints.max_antecedent_length
        ):
            continue
        state = follow_edge(index, state, item)
        if constraints.generators_only and not _is_generator(index, cursor, depth, item, state):
            continue
        depth += 1
        cursor.positions[depth], cursor.states[depth] = position, state
        cursor.missing_counts[depth] = missing_count
        cursor.skip_counts[depth] = cursor.skip_counts[depth - 1]
        if (
            index.counts[state] <= max_count
            and not missing_count
            and stop - start - depth <= constraints.max_consequent_length
        ):
            _write_rule(index, itemsets, row, cursor, depth, output, rule_count)
            rule_count += 1
        if constraints.generators_only and index.counts[state] == itemsets.counts[row]:
            depth -= 1
    cursor.location[0], cursor.location[1] = row, depth
    return rule_count


@kernel
def copy_sides(rules: RuleBlock, antecedents: Itemsets, consequents: Itemsets) -> None:
    """Copy the offsets and items of each side of `rules`. The outputs have the exact sizes."""
    left = right = antecedents.offsets[0] = consequents.offsets[0] = 0
    for row in range(len(rules.counts)):
        consequent_start = rules.offsets[row] + rules.antecedent_lengths[row]
        for position in range(rules.offsets[row], consequent_start):
            antecedents.items[left] = rules.items[position]
            left += 1
        for position in range(consequent_start, rules.offsets[row + 1]):
            consequents.items[right] = rules.items[position]
            right += 1
        antecedents.offsets[row + 1], consequents.offsets[row + 1] = left, right
