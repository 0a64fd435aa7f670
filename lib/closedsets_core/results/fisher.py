"""One-sided Fisher's exact test, for many 2x2 tables at once."""

import numpy as np
from numpy.typing import ArrayLike

from closedsets_core.kernels.results.fisher import Float64s, fill_log_p_values

# A bound on the rounding error of a log p-value `x` is this times `1 + abs(x)`.
_TOLERANCE = 1e-12


def compute_log_p_values(
    joint_counts: ArrayLike, first_counts: ArrayLike, second_counts: ArrayLike, total: int
) -> Float64s:
    """Return the natural logarithm of the p-value that two events are positively associated.

    Of `total` baskets, `first_counts` have the first event, `second_counts` the second, and
    `joint_counts` both. The arguments are broadcast to one dimension. The p-value is the
    probability of at least that joint count, given the other three numbers.
    """
    arrays = np.broadcast_arrays(*np.atleast_1d(joint_counts, first_counts, second_counts))
    joint, first, second = (np.array(array, np.float64) for array in arrays)
    log_p_values = np.empty(len(joint))
    fill_log_p_values(joint, first, second, float(total), log_p_values)
    return log_p_values


def add_tolerance(log_p_value: float) -> float:
    """Return an upper bound on any computed value of the exact `log_p_value`.

    Compare against it, so that a p-value that equals a threshold passes despite rounding.
    """
    return log_p_value + _TOLERANCE * (1 + abs(log_p_value))
