"""Conversion between rules and rows of integers that sort in the order of rules."""

from closedsets_core.blocks import Itemsets, UInt32s
from closedsets_core.kernels.decorators import inline, kernel, signed
from closedsets_core.kernels.results.rules import RuleBlock

# Digits stay below 2**16, so that the sort stores each in two bytes.
DIGIT_BITS = 15
# The baskets without the rule, the antecedent's length, and the count of each side.
KEY_FIELD_COUNT = 4


@inline
def _write_field(items: UInt32s, start: int, field: int, digit_count: int, value: int) -> None:
    """Write `value` as field number `field` of the row at `start`, most significant digit first."""
    for digit in range(digit_count):
        shift = DIGIT_BITS * (digit_count - 1 - digit)
        items[start + field * digit_count + digit] = value >> shift & (1 << DIGIT_BITS) - 1


@inline
def _read_field(items: UInt32s, start: int, field: int, digit_count: int) -> int:
    """Return the value that `_write_field` wrote."""
    value = 0
    for digit in range(digit_count):
        value = value << DIGIT_BITS | signed(items[start + field * digit_count + digit])
    return value


@kernel
def encode_rules(rules: RuleBlock, basket_count: int, digit_count: int, output: Itemsets) -> None:
    """Fill the offsets and items of `output`: each rule's key fields, then its items."""
    end = output.offsets[0] = 0
    for row in range(len(rules.counts)):
        _write_field(output.items, end, 0, digit_count, basket_count - rules.counts[row])
        _write_field(output.items, end, 1, digit_count, rules.antecedent_lengths[row])
        _write_field(output.items, end, 2, digit_count, rules.antecedent_counts[row])
        _write_field(output.items, end, 3, digit_count, rules.consequent_counts[row])
        end += KEY_FIELD_COUNT * digit_count
        for position in range(rules.offsets[row], rules.offsets[row + 1]):
            output.items[end] = rules.items[position]
            end += 1
        output.offsets[row + 1] = end


@kernel
def decode_rules(encoded: Itemsets, basket_count: int, digit_count: int, output: RuleBlock) -> None:
    """Invert `encode_rules`. `output` has the exact size, and its first offset is 0."""
    end = 0
    for row in range(len(encoded.counts)):
        start = encoded.offsets[row]
        output.counts[row] = basket_count - _read_field(encoded.items, start, 0, digit_count)
        output.antecedent_lengths[row] = _read_field(encoded.items, start, 1, digit_count)
        output.antecedent_counts[row] = _read_field(encoded.items, start, 2, digit_count)
        output.consequent_counts[row] = _read_field(encoded.items, start, 3, digit_count)
        for position in range(start + KEY_FIELD_COUNT * digit_count, encoded.offsets[row + 1]):
            output.items[end] = encoded.items[position]
            end += 1
        output.offsets[row + 1] = end
