"""The measures of association rules, and exact comparisons of them with thresholds."""

from collections.abc import Callable, Iterable
from fractions import Fraction

import numpy as np

from closedsets_core.blocks import Flags, Itemsets, count_rows
from closedsets_core.kernels.results.fisher import Float64s
from closedsets_core.kernels.results.improvement import Subrules, SubsetStack, find_best_subrules
from closedsets_core.kernels.results.index import ClosureIndex
from closedsets_core.kernels.results.rules import RuleBlock, copy_sides
from closedsets_core.results.fisher import compute_log_p_values
from closedsets_core.results.rule_query import DEFAULT_MEASURES

# Floats that differ by less than this, relatively, are compared again as integers.
_BORDERLINE = 1e-12


def _divide_or_zero(numerators: Float64s, denominators: Float64s) -> Float64s:
    return np.divide(numerators, denominators, np.zeros(len(numerators)), where=denominators != 0)


def _compute_conviction(xy: Float64s, x: Float64s, y: Float64s, n: float) -> Float64s:
    return np.where((xy == x) & (x > 0), np.inf, x * (n - y) / (n * (x - xy)))


# For the rule X -> Y: functions of the counts of both sides, of X and of Y, and of the number of
# baskets. Each has a single division, so that equal values are equal floats and sort as ties.
_FORMULAS: dict[str, Callable[..., np.ndarray]] = {
    "count": lambda xy, x, y, n: xy.astype(np.int64),
    "support": lambda xy, x, y, n: xy / n,
    "confidence": lambda xy, x, y, n: xy / x,
    "lift": lambda xy, x, y, n: xy * n / (x * y),
    "leverage": lambda xy, x, y, n: (xy * n - x * y) / (n * n),
    "conviction": _compute_conviction,
    "antecedent_support": lambda xy, x, y, n: x / n,
    "consequent_support": lambda xy, x, y, n: y / n,
    "p_value": lambda xy, x, y, n: np.exp(compute_log_p_values(xy, x, y, n)),
    "jaccard": lambda xy, x, y, n: xy / (x + y - xy),
    "kulczynski": lambda xy, x, y, n: xy * (x + y) / (2 * x * y),
    "certainty": lambda xy, x, y, n: np.where(
        (y == n) & (x > 0), 0, (xy * n - x * y) / (x * (n - y))
    ),
    "zhangs_metric": lambda xy, x, y, n: _divide_or_zero(
        xy * n - x * y, np.maximum(xy * (n - x), x * (y - xy))
    ),
}


def compute_measures(
    rules: RuleBlock, basket_count: int, names: Iterable[str] = DEFAULT_MEASURES
) -> dict[str, np.ndarray]:
    """Return the measures `names` of `rules`. An undefined value is NaN."""
    columns = rules.counts, rules.antecedent_counts, rules.consequent_counts
    arguments = *(column.astype(np.float64) for column in columns), float(basket_count)
    improvements = rules.improvement_bits.view(np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            name: improvements if name == "improvement" else _FORMULAS[name](*arguments)
            for name in names
        }


def compute_measure(rules: RuleBlock, name: str, basket_count: int) -> np.ndarray:
    """Return the measure `name` of `rules`."""
    return compute_measures(rules, basket_count, [name])[name]


def compute_rule_log_p_values(rules: RuleBlock, basket_count: int) -> Float64s:
    """Return the logarithms of the p-values of `rules`."""
    columns = rules.counts, rules.antecedent_counts, rules.consequent_counts
    return compute_log_p_values(*columns, basket_count)


def compute_scores(rules: RuleBlock, name: str, basket_count: int) -> Float64s:
    """Return values that order `rules` by the measure `name`, with higher for better."""
    if name == "p_value":
        return 0.0 - compute_rule_log_p_values(rules, basket_count)  # -0.0 would sort below 0.0
    return compute_measure(rules, name, basket_count).astype(np.float64, copy=False)


def has_min_lift(rules: RuleBlock, min_lift: Fraction, basket_count: int) -> Flags:
    """Return a mask of the `rules` whose lift is at least `min_lift`, exactly."""
    lifts = compute_measure(rules, "lift", basket_count)
    threshold = float(min(min_lift, Fraction(basket_count + 1)))
    mask = lifts > threshold
    rows = np.flatnonzero(np.abs(lifts - threshold) <= threshold * _BORDERLINE)
    columns = rules.counts, rules.antecedent_counts, rules.consequent_counts
    xy, x, y = (column[rows].astype(object) for column in columns)
    mask[rows] = xy * (basket_count * min_lift.denominator) >= x * y * min_lift.numerator
    return mask


def add_improvements(rules: RuleBlock, index: ClosureIndex) -> RuleBlock:
    """Return `rules` with their improvements."""
    # No improvement is below -1, so no search stops early.
    numerators, denominators = _subtract_best_subrules(rules, index, -1.0)
    improvements = (numerators / denominators).astype(np.float64, copy=False)
    return rules._replace(improvement_bits=improvements.view(np.int64))


def exceeds_improvement(rules: RuleBlock, min_improvement: Fraction, index: ClosureIndex) -> Flags:
    """Return a mask of the `rules` whose improvement is above `min_improvement`, exactly."""
    threshold = float(min_improvement)
    numerators, denominators = _subtract_best_subrules(rules, index, threshold)
    if not min_improvement:
        return numerators > 0
    improvements = numerators / denominators
    mask = improvements > threshold
    rows = np.flatnonzero(np.abs(improvements - threshold) <= _BORDERLINE)
    mask[rows] = (
        numerators[rows].astype(object) * min_improvement.denominator
        > denominators[rows].astype(object) * min_improvement.numerator
    )
    return mask


def _subtract_best_subrules(
    rules: RuleBlock, index: ClosureIndex, min_improvement: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the improvements as exact fractions, or for those below `min_improvement` a bound."""
    max_length = int(rules.antecedent_lengths.max(initial=0))
    stack = SubsetStack(*np.empty((4, max_length + 1), np.int64))
    best = Subrules(*np.empty((2, count_rows(rules)), np.uint32))
    find_best_subrules(index, rules, min_improvement, stack, best)
    dtype = np.int64 if int(index.counts[0]) ** 2 < 2**63 else object
    columns = rules.counts, rules.antecedent_counts, *best
    xy, x, best_xy, best_x = (column.astype(dtype) for column in columns)
    return xy * best_x - best_xy * x, x * best_x


def split_sides(rules: RuleBlock) -> dict[str, Itemsets]:
    """Return the antecedents and the consequents of `rules`, each with its own counts."""
    antecedent_size = int(rules.antecedent_lengths.sum(dtype=np.int64))
    antecedents, consequents = (
        Itemsets(np.empty_like(rules.offsets), np.empty(size, np.uint32), counts.astype(np.int64))
        for size, counts in (
            (antecedent_size, rules.antecedent_counts),
            (len(rules.items) - antecedent_size, rules.consequent_counts),
        )
    )
    copy_sides(rules, antecedents, consequents)
    return {"antecedent": antecedents, "consequent": consequents}
