"""Corrections for multiple testing."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Int64s
from closedsets_core.kernels.results.fisher import Float64s
from closedsets_core.results.fisher import add_tolerance
from closedsets_core.runtime.memory_budget import RuleShares
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.spool import Spool

# The number of ranks that one pass of the Benjamini-Hochberg procedure examines.
_WINDOW_SIZE = 1 << 16


class _PValueBlock(NamedTuple):
    log_p_value_bits: Int64s  # blocks serialize only integers


def compute_log_threshold(max_p_value: Fraction) -> float:
    """Return the greatest computed log p-value that counts as at most `max_p_value`."""
    return add_tolerance(math.log(max_p_value.numerator) - math.log(max_p_value.denominator))


def find_benjamini_hochberg_level(
    log_p_values: Iterable[Float64s], false_discovery_rate: Fraction, resources: Resources
) -> Fraction:
    """Return the level at which the step-up procedure rejects, given all `log_p_values`.

    With m tests, that is `false_discovery_rate * k / m` for the greatest k such that at least k
    p-values are at or below it. If there is no such k, no p-value is below the level for k = 1.
    """
    max_log_p_value = compute_log_threshold(false_discovery_rate)
    test_count = rank = 0
    with Spool.from_share(_PValueBlock, resources, RuleShares.PENDING_SPOOL) as candidates:
        for values in log_p_values:
            test_count += len(values)
            values = values[values <= max_log_p_value]
            rank += len(values)
            candidates.append(_PValueBlock(values.view(np.int64)))
        # `rank` is an upper bound on k. Each pass tests a window of ranks that ends there.
        while rank:
            window = np.arange(max(1, rank - _WINDOW_SIZE + 1), rank + 1)
            thresholds = compute_log_threshold(false_discovery_rate / test_count) + np.log(window)
            histogram = np.zeros(len(window) + 1, np.int64)
            for block in candidates:
                bins = np.searchsorted(thresholds, block.log_p_value_bits.view(np.float64))
                np.add.at(histogram, bins, 1)
            rejection_counts = histogram.cumsum()[:-1]
            if len(valid_ranks := window[rejection_counts >= window]):
                return false_discovery_rate * int(valid_ranks[-1]) / test_count
            rank = int(rejection_counts[0])
    return false_discovery_rate / max(1, test_count)
