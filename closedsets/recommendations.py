"""Recommendations as Python objects."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from closedsets.matching import order_by_key
from closedsets.result_rows import build_named_tuples, pause_garbage_collection
lazy from closedsets_core.kernels.results.matching import MatchRows
lazy from closedsets_core.results.matcher import BasketReader
lazy from closedsets_core.results.recommender import Recommender


class Recommendation(NamedTuple):
    """An item, with the measures of the most confident rule that recommends it."""

    item: Any
    confidence: float
    lift: float


class RecommendationBuilder:
    """Runs `recommender`, and creates one `Recommendation` for each candidate on its first use."""

    def __init__(self, recommender: Recommender, labels: Sequence[object]) -> None:
        self._recommender = recommender
        self._labels = labels
        self._objects = np.empty(len(recommender.items), object)  # by candidate id
        self._is_created = np.zeros(len(recommender.items), np.bool_)

    def build_lists(self, reader: BasketReader, top: int | None) -> list[list[Recommendation]]:
        """Return the `top` recommendations for each basket of `reader`."""
        keys: list[Any] = []
        lists: list[list[Recommendation]] = []
        blocks = reader.map_blocks(lambda baskets: self._recommender.list_candidates(baskets, top))
        for block_keys, rows in blocks:
            keys += block_keys if reader.is_grouped else ()
            with pause_garbage_collection():
                lists += self._convert_rows(rows)
        return [lists[row] for row in order_by_key(keys)] if keys else lists

    def _convert_rows(self, rows: MatchRows) -> list[list[Recommendation]]:
        if len(new_ids := rows.values[~self._is_created[rows.values]]):
            new_ids, recommender = np.unique(new_ids), self._recommender
            created = build_named_tuples(
                Recommendation,
                map(self._labels.__getitem__, recommender.items[new_ids].tolist()),
                recommender.confidences[new_ids].tolist(),
                recommender.lifts[new_ids].tolist(),
            )
            self._objects[new_ids] = np.fromiter(created, object, len(created))
            self._is_created[new_ids] = True
        entries = self._objects[rows.values].tolist()
        return [entries[start:stop] for start, stop in pairwise(rows.offsets.tolist())]
