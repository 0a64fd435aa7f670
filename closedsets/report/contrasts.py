"""The contrasts that a report holds, with their items numbered as the report's are."""

import math
from typing import NamedTuple

import numpy as np

from closedsets.report import sampling
from closedsets_core.blocks import Int64s, concatenate_blocks, count_rows, get_byte_size, slice_rows
from closedsets_core.errors import InputError, Option
from closedsets_core.results.contrast_set import (
    ClassSizes,
    ContrastBlock,
    ContrastQuery,
    ContrastSet,
)
from closedsets_core.results.result_set import ResultSet


class ContrastSample(NamedTuple):
    """The first rows of a `ContrastSet`."""

    block: ContrastBlock  # its items index the report's labels, followed by `extra_labels`
    log10_p_values: np.ndarray
    is_partial: bool
    query: ContrastQuery
    target: str
    target_item: int | None  # None if the target is not among the report's labels
    extra_labels: list[object]  # those that are not frequent in the report's itemsets
    extra_counts: Int64s

    @property
    def row_count(self) -> int:
        return count_rows(self.block)


def sample_contrasts(contrasts: ContrastSet, itemsets: ResultSet, max_bytes: int) -> ContrastSample:
    """Return the first `contrasts`, of about `max_bytes` at most, for a report on `itemsets`."""
    query, basket_count = contrasts.query, contrasts.flist.basket_count
    if basket_count != itemsets.flist.basket_count:
        raise InputError(Option("contrasts"), " must be mined from the same data as the result.")
    blocks, row_count, byte_count = [contrasts.create_empty_block()], 0, 0
    for block in contrasts.blocks:
        if row_count >= sampling.MAX_ROWS or byte_count >= max_bytes:
            break
        blocks.append(slice_rows(block, 0, sampling.MAX_ROWS - row_count))
        row_count += count_rows(blocks[-1])
        byte_count += get_byte_size(block)
    rows = concatenate_blocks(blocks)

    items = itemsets.rank_table.find(contrasts.flist.labels)
    extra_ranks = np.intersect1d(np.flatnonzero(items >= len(itemsets.labels)), rows.items)
    items[extra_ranks] = len(itemsets.labels) + np.arange(len(extra_ranks))
    sizes = ClassSizes(basket_count, query.positive_count)
    assert query.target is not None
    return ContrastSample(
        rows._replace(items=items[rows.items]),
        -sizes.compute_scores("p_value", rows.counts, rows.positives) / math.log(10),
        row_count < contrasts.row_count,
        query,
        query.target.decode(errors="replace"),
        itemsets.ranks.get(query.target),
        [contrasts.labels[rank] for rank in extra_ranks],
        contrasts.flist.counts[extra_ranks],
    )
