"""External sorting of rules, by encoding them as itemsets for the `Sorter`.

The score takes the place of an itemset's count, and the rule's numbers precede its items as digits.
So ties are ordered by descending count, then by ascending antecedent length, antecedent count,
consequent count and ranks.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

import numpy as np

from closedsets_core.blocks import Itemsets, count_rows
from closedsets_core.encoding.flist import FList, get_max_block_items
from closedsets_core.kernels.results.fisher import Float64s
from closedsets_core.kernels.results.rule_keys import (
    DIGIT_BITS,
    KEY_FIELD_COUNT,
    decode_rules,
    encode_rules,
)
from closedsets_core.kernels.results.rules import RuleBlock
from closedsets_core.results.rule_set import allocate_rules
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.threads import map_ordered
from closedsets_core.search.config import SearchConfig
from closedsets_core.sorting.sorter import Sorter

_MAX_KEY = 2**63 - 1  # needs all eight bytes of a record's count


def sort_rules(
    blocks: Iterable[RuleBlock],
    score_rules: Callable[[RuleBlock], Float64s],
    flist: FList,
    resources: Resources,
) -> Iterator[RuleBlock]:
    """Yield the rules of `blocks` by descending `score_rules`, without their improvements."""
    basket_count, item_count = flist.basket_count, len(flist.counts)
    digit_count = -(-max(basket_count, item_count).bit_length() // DIGIT_BITS)
    key_length = KEY_FIELD_COUNT * digit_count

    def add_block(rules: RuleBlock) -> None:
        # As unsigned integers, these are in the order of the floats, including negative ones.
        bits = score_rules(rules).view(np.int64)
        keys = bits ^ (bits >> 63 | np.iinfo(np.int64).min)
        items = np.empty(len(rules.items) + key_length * len(keys), np.uint32)
        encoded = Itemsets(np.empty_like(rules.offsets), items, keys)
        encode_rules(rules, basket_count, digit_count, encoded)
        sorter.add(encoded)

    def decode_block(encoded: Itemsets) -> RuleBlock:
        size = count_rows(encoded)
        rules = allocate_rules(size, len(encoded.items) - key_length * size)
        decode_rules(encoded, basket_count, digit_count, rules)
        return rules

    config = SearchConfig(
        1, max(item_count, 2**DIGIT_BITS) + key_length, get_max_block_items(flist, resources)
    )
    with closing(Sorter(_MAX_KEY, config, resources, drop_prefixes=False)) as sorter:
        for _ in map_ordered(add_block, blocks, resources.threads):
            pass
        yield from sorter.map_sorted(decode_block)
