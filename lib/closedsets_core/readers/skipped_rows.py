"""Rows that the readers skip, and their counts for the summary."""

from collections import Counter

import numpy as np

from closedsets_core.blocks import LabelledBaskets
from closedsets_core.errors import Message

# The keys of a counter of skipped rows.
REPEATED_HEADERS, LONG_BASKETS = "repeated headers", "long baskets"


def mask_long_baskets(
    block: LabelledBaskets, max_length: int, counters: Counter[str]
) -> LabelledBaskets:
    """Return `block` with weight 0 for each basket of more than `max_length` items.

    Their former weights are added to `counters`.
    """
    offsets, _, weights = block.baskets
    is_long = np.diff(offsets) > max_length
    counters[LONG_BASKETS] += int(weights[is_long].sum())
    return block._replace(baskets=block.baskets._replace(weights=np.where(is_long, 0, weights)))


def describe_counters(
    counters: Counter[str], max_length: int | None = None, is_weighted: bool = False
) -> list[Message]:
    """Return a warning for each kind of skipped row. `max_length` is the limit on baskets."""
    warnings = []
    if (count := counters[REPEATED_HEADERS]) > 0:
        rows = "1 row that repeats" if count == 1 else f"{count:,} rows that repeat"
        warnings.append(Message(f"Skipped {rows} the header."))
    if count := counters[LONG_BASKETS]:
        length = f"of more than {max_length:,} item{'s' * (max_length != 1)}"
        if is_weighted:
            text = f"Left out the baskets {length}, with a total weight of {count:,}."
        else:
            text = f"Left out {count:,} basket{'s' * (count != 1)} {length}."
        warnings.append(Message(text))
    return warnings
