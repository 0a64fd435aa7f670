"""The compact encoding of a report's items, itemsets and rules. templates/data.js decodes it.

Each distinct itemset, antecedent and consequent is stored once, in lexicographic order, as a prefix
of the previous one and a suffix. A rule is two indexes into those sets and a count.
"""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from closedsets.report.contrasts import ContrastSample
from closedsets_core.blocks import Int64s, Itemsets
from closedsets_core.kernels.results.rules import RuleBlock
from closedsets_core.results.itemset_table import ItemsetTable
from closedsets_core.results.measures import split_sides

# Flags of a set, as in data.js.
_IS_LISTED, _IS_CLOSURE = 1, 2


def encode_payload(
    labels: Sequence[object],
    item_counts: Int64s,
    listed: Itemsets,
    closures: Itemsets,
    rules: RuleBlock,
    contrasts: ContrastSample | None,
) -> dict[str, Any]:
    """Return the JSON-serializable labels and columns of a report.

    `labels` and `item_counts` are by rank. `listed` are the rows of the itemset table, and
    `closures` are unfiltered itemsets, from which the page derives co-occurrence counts.
    """
    parts = [listed, closures, *split_sides(rules).values()]
    table = ItemsetTable()
    listed_ids, closure_ids, antecedent_ids, consequent_ids = part_ids = list(map(table.add, parts))
    contrast_ids = table.add(contrasts.block.to_itemsets()) if contrasts else listed_ids[:0]
    counts, flags = np.zeros(len(table), np.int64), np.zeros(len(table), np.uint8)
    for ids, part in zip(part_ids, parts, strict=True):
        counts[ids] = part.counts
    flags[listed_ids] |= _IS_LISTED
    flags[closure_ids] |= _IS_CLOSURE
    del parts

    sets = table.to_itemsets(counts)
    order, prefix_lengths = sort_lexicographically(sets)
    starts, suffix_lengths = sets.offsets[order], np.diff(sets.offsets)[order] - prefix_lengths
    suffix_starts = np.cumsum(suffix_lengths) - suffix_lengths
    suffix_indexes = np.repeat(starts + prefix_lengths - suffix_starts, suffix_lengths)
    suffix_indexes += np.arange(len(suffix_indexes))

    positions = np.argsort(order)
    antecedents, consequents = positions[antecedent_ids], positions[consequent_ids]
    rule_order = np.lexsort((consequents, antecedents))
    columns = {
        "itemCounts": item_counts,
        "prefixLengths": prefix_lengths,
        "suffixLengths": suffix_lengths,
        "suffixItems": sets.items[suffix_indexes],
        "setCounts": counts[order],
        "setFlags": flags[order],
        "antecedentDeltas": np.diff(antecedents[rule_order], prepend=0),
        "consequents": consequents[rule_order],
        "ruleCounts": rules.counts[rule_order],
    }
    target = None
    if contrasts:
        labels = [*labels, *contrasts.extra_labels]
        target = {"count": contrasts.query.positive_count, "item": contrasts.target_item}
        columns |= {
            "itemCounts": np.concatenate([item_counts, contrasts.extra_counts]),
            "contrastSets": positions[contrast_ids],
            "contrastCounts": contrasts.block.counts,
            "contrastPositives": contrasts.block.positives,
            "contrastLog10PValues": contrasts.log10_p_values.astype(np.float32).view(np.uint32),
        }
    return {
        "target": target,
        "labels": _compress(json.dumps(list(map(str, labels))).encode()),
        "columns": {name: _encode_column(values) for name, values in columns.items()},
    }


def sort_lexicographically(sets: Itemsets) -> tuple[Int64s, Int64s]:
    """Return the order of the distinct rows of `sets`, and each sorted row's common prefix length
    with its predecessor.

    This is a most-significant-digit radix sort: each pass refines the groups that are still tied.
    """
    order = np.arange(len(sets.counts))
    prefix_lengths = np.zeros(len(order), np.int64)
    tied, groups = order.copy(), np.zeros(len(order), np.int64)  # positions in `order`
    depth = 0
    while len(tied) > 1:
        rows = order[tied]
        indexes = sets.offsets[rows] + depth
        digits = sets.items.take(indexes, mode="clip") + np.int64(1)
        keys = groups << 32 | np.where(indexes < sets.offsets[rows + 1], digits, 0)
        permutation = np.argsort(keys)
        order[tied], keys = rows[permutation], keys[permutation]
        equals_previous = np.concatenate([[False], keys[1:] == keys[:-1]])
        prefix_lengths[tied[equals_previous]] += 1
        is_tied = equals_previous | np.roll(equals_previous, -1)
        tied, groups = tied[is_tied], np.cumsum(~equals_previous)[is_tied]
        depth += 1
    return order, prefix_lengths


def _encode_column(values: np.ndarray) -> str:
    """Compress 32-bit `values` by byte planes, because the high planes are almost constant."""
    return _compress(values.astype("<u4").view(np.uint8).reshape(-1, 4).T.tobytes())


def _compress(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data)).decode()
