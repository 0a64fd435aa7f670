"""Checks for lists, from Python or JSON, that are the rows of a table rather than baskets."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

from closedsets_core.errors import InputError, Option
from closedsets_core.readers.inference.profile import Profile
from closedsets_core.readers.label_types import get_label_type
from closedsets_core.readers.values import PLACEHOLDERS

# What `str` makes of a missing value. At the end of a row, one occurrence is evidence enough.
_MISSING_VALUE_TEXTS = {"nan", "None", "<NA>"}
# A profile ignores empty cells, so this placeholder stands for them.
_EMPTY_PLACEHOLDER = "\\N"


def check_padding(baskets: Sequence[Collection[Any]], path: str | None = None) -> None:
    """Raise InputError if `baskets` are rows of one length, filled with text for missing values."""
    if len(set(map(len, baskets))) != 1 or len(baskets) < 2 or len(baskets[0]) < 2:
        return
    last_labels = {str(label) for *_, label in baskets}
    if last_labels.isdisjoint({"", *PLACEHOLDERS}):
        return
    if not all(isinstance(label, str) for label in chain.from_iterable(baskets)):
        return
    rows = [[str(label) or _EMPTY_PLACEHOLDER for label in basket] for basket in baskets]
    label = min(last_labels & _MISSING_VALUE_TEXTS, default=None)
    if (label := label or Profile(rows).padding) in PLACEHOLDERS:
        is_empty = label == _EMPTY_PLACEHOLDER and "" in chain.from_iterable(baskets)
        label = "" if is_empty else label
        raise InputError(
            f"The baskets seem to be padded with {label!r}. If so, add ",
            Option("layout", "baskets"),
            Option("exclude", [label]),
            "; if it is an item, add ",
            Option("layout", "baskets"),
            ".",
            path=path,
        )


def is_one_hot_matrix(baskets: Sequence[Collection[Any]]) -> bool:
    """Return whether `baskets` have one length of at least 3, and only the values 0 and 1."""
    lengths = set(map(len, baskets))
    return (
        len(lengths) == 1
        and min(lengths) >= 3
        and all(
            get_label_type(label) in (bool, int, float) and label in (0, 1)
            for label in chain.from_iterable(baskets)
        )
    )
