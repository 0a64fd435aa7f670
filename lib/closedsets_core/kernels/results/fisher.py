"""Fisher's exact test in log space.

The logarithm of a hypergeometric probability is a sum of log-factorials of up to 1e11 that cancel.
With Stirling's formula it becomes a sum of small terms instead: the deviance of each cell from its
expected count, and the remainders of the series. So it stays accurate for any 32-bit counts.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from closedsets_core.kernels.decorators import inline, kernel, step

Float64s: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]

_LOG_2_PI = math.log(2 * math.pi)
_EPSILON = 2.0**-56


@step
def _compute_stirling_remainder(n: float) -> float:
    """Return `log(n!) - (n log n - n)` for an integer `n >= 0`."""
    if n < 16:
        factorial = 1.0
        for factor in range(2, int(n) + 1):
            factorial *= factor
        return math.log(factorial) - n * math.log(max(n, 1.0)) + n
    x = 1 / (n * n)
    series = (1 / 12 - x * (1 / 360 - x * (1 / 1260 - x * (1 / 1680 - x / 1188)))) / n
    return (_LOG_2_PI + math.log(n)) / 2 + series


@step
def _compute_cell_term(count: float, expected: float) -> float:
    """Return the deviance of `count` from `expected > 0`, plus the remainder of `log(count!)`."""
    if count == 0:
        return expected
    difference = count - expected
    deviance = count * math.log1p(difference / expected) - difference
    return deviance + _compute_stirling_remainder(count)


@inline
def _compute_log_probability(a: float, b: float, c: float, d: float) -> float:
    """Return the log-probability of the table [[a, b], [c, d]], given its positive margins."""
    total = a + b + c + d
    return (
        _compute_stirling_remainder(a + b)
        + _compute_stirling_remainder(c + d)
        + _compute_stirling_remainder(a + c)
        + _compute_stirling_remainder(b + d)
        - _compute_stirling_remainder(total)
        - _compute_cell_term(a, (a + b) * (a + c) / total)
        - _compute_cell_term(b, (a + b) * (b + d) / total)
        - _compute_cell_term(c, (c + d) * (a + c) / total)
        - _compute_cell_term(d, (c + d) * (b + d) / total)
    )


@step
def _compute_log_tail(a: float, b: float, c: float, d: float) -> float:
    """Return the log-probability that the first cell is at least `a`, which is above its mean."""
    # Tables that are equal up to symmetry must give identical results, so that they tie.
    a, b, c, d = min(a, d), min(b, c), max(b, c), max(a, d)
    log_probability = _compute_log_probability(a, b, c, d)
    term = tail = 1.0
    while term > _EPSILON * tail:
        a, d = a + 1, d + 1
        term *= b * c / (a * d)
        b, c = b - 1, c - 1
        tail += term
    return log_probability + math.log(tail)


@kernel
def fill_log_p_values(
    joint_counts: Float64s,
    first_counts: Float64s,
    second_counts: Float64s,
    total: float,
    log_p_values: Float64s,
) -> None:
    """Set `log_p_values` to the upper tails. All arrays are (tables,), and counts are integers."""
    for row in range(len(log_p_values)):
        a = joint_counts[row]
        b, c = first_counts[row] - a, second_counts[row] - a
        d = total - a - b - c
        if a <= 0 or d <= 0:
            log_p_values[row] = 0.0
        elif a * d > b * c:
            log_p_values[row] = _compute_log_tail(a, b, c, d)
        else:
            lower_tail = math.exp(_compute_log_tail(b + 1, a - 1, d - 1, c + 1))
            log_p_values[row] = math.log1p(-lower_tail)
