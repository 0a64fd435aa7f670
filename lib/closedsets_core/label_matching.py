"""Telling the user about a label that matches no item, with the closest labels that exist."""

import heapq
from collections.abc import Collection, Iterable
from itertools import chain, compress, islice

import numpy as np

from closedsets_core.blocks import NO_RANK, Labels
from closedsets_core.encoding.counting import ItemCounts
from closedsets_core.encoding.flist import FList
from closedsets_core.encoding.labels import LabelTable
from closedsets_core.errors import Option
from closedsets_core.progress import Progress
from closedsets_core.query import Query

MAX_SUGGESTIONS = 3
_MIN_SIMILARITY = 0.6
# Suggestions are searched in Python, so only among this many labels.
_MAX_CANDIDATES = 50_000


def _normalize_label(label: bytes) -> str:
    return " ".join(label.decode(errors="replace").casefold().split())


def find_closest_labels(label: bytes, candidates: Iterable[bytes]) -> list[bytes]:
    """Return up to `MAX_SUGGESTIONS` of `candidates` that resemble `label`, the closest first.

    Case and spacing are ignored. A candidate that contains `label` always qualifies.
    """
    from difflib import SequenceMatcher

    target = _normalize_label(label)
    matcher = SequenceMatcher(b=target)
    similarities: dict[bytes, float] = {}
    for candidate in islice(candidates, _MAX_CANDIDATES):
        matcher.set_seq1(text := _normalize_label(candidate))
        # The quick ratios are upper bounds.
        ratios = matcher.real_quick_ratio, matcher.quick_ratio, matcher.ratio
        if (target and target in text) or all(ratio() >= _MIN_SIMILARITY for ratio in ratios):
            similarities[candidate] = matcher.ratio()
    return heapq.nlargest(MAX_SUGGESTIONS, similarities, key=similarities.__getitem__)


def format_closest_labels(label: bytes, candidates: Iterable[bytes]) -> str:
    """Return a space and a sentence that lists the closest `candidates`, or "" if none is close."""
    closest = [
        repr(match.decode(errors="replace")) for match in find_closest_labels(label, candidates)
    ]
    return f" Closest label{'s' * (len(closest) > 1)}: {', '.join(closest)}." if closest else ""


def warn_unmatched_labels(
    progress: Progress,
    option_name: str,
    labels: Iterable[bytes],
    frequent_labels: Collection[bytes],
) -> None:
    """Warn about each value in `labels` of `option_name` that is not in `frequent_labels`."""
    for label in dict.fromkeys(labels):
        if label not in frequent_labels:
            _warn_unmatched_label(progress, option_name, label, "frequent item", frequent_labels)


class LabelChecker:
    """Warns about the required and excluded labels of consecutive queries, once for each label."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._checked: set[bytes] = set()
        self._reported: set[bytes] = set()

    def check_known(self, query: Query, item_counts: ItemCounts) -> None:
        """Warn about the labels of `query` that are not in `item_counts`."""
        options = dict.fromkeys(query.require, "require") | dict.fromkeys(query.exclude, "exclude")
        labels = [label for label in options if label not in self._checked]
        self._checked.update(labels)
        noun = "label" if item_counts.has_all_labels else "frequent item"
        for label in _find_missing_labels(labels, item_counts) if labels else ():
            self._reported.add(label)
            candidates = chain.from_iterable(block.tolist() for block in item_counts.iter_labels())
            _warn_unmatched_label(self._progress, options[label], label, noun, candidates)

    def check_frequent(self, query: Query, flist: FList) -> None:
        """Warn about the other required labels of `query` that are not in `flist`."""
        if labels := [label for label in query.require if label not in self._reported]:
            frequent_labels = flist.labels.tolist()
            warn_unmatched_labels(self._progress, "require", labels, frequent_labels)
            self._reported.update(set(labels).difference(frequent_labels))


def _find_missing_labels(labels: list[bytes], item_counts: ItemCounts) -> list[bytes]:
    """Return those of the distinct `labels` that `item_counts` does not have."""
    table, is_missing = LabelTable(), np.ones(len(labels), np.bool_)
    table.add(Labels.from_bytes(labels))
    for block in item_counts.iter_labels():
        ids = table.find(block)
        is_missing[ids[ids != NO_RANK]] = False
        if not is_missing.any():
            break
    return list(compress(labels, is_missing))


def _warn_unmatched_label(
    progress: Progress, option_name: str, label: bytes, noun: str, candidates: Iterable[bytes]
) -> None:
    option = Option(option_name, label.decode(errors="replace"))
    progress.warn(option, f" matches no {noun}.", format_closest_labels(label, candidates))
