"""Contrast mining by its definitions, with SciPy's p-values."""

import math
from fractions import Fraction

from scipy.stats import hypergeom

from tests.support import brute_force

TOLERANCE = 1 + 1e-9


def find_contrasts(
    baskets,
    target,
    *,
    top=20,
    sort_by="wracc",
    alpha=None,
    min_improvement=None,
    min_count=1,
    min_length=1,
    max_length=math.inf,
    require=(),
    exclude=(),
):
    """Return `(count, positives)` by itemset."""
    positive_baskets = [set(basket) for basket in baskets if target in basket]
    total, positive_total = len(baskets), len(positive_baskets)
    remaining = [set(basket) - {target, *exclude} for basket in baskets]
    closed = {
        itemset: (count, brute_force.count_baskets(positive_baskets, itemset))
        for itemset, count in brute_force.find_closed(remaining, min_count).items()
    }

    def compute_p_value(count, positives):
        return hypergeom.sf(positives - 1, total, positive_total, count)

    def compute_rate(itemset):
        return Fraction(closed[itemset][1], closed[itemset][0])

    def improves(itemset):
        rates = [compute_rate(subset) for subset in closed if subset < itemset]
        best_rate = max([Fraction(positive_total, total), *rates])
        return compute_rate(itemset) - best_rate > Fraction(str(min_improvement))

    tested = {
        itemset: counts
        for itemset, counts in closed.items()
        if min_length <= len(itemset) <= max_length and itemset >= set(require)
    }
    eligible = {
        itemset: counts
        for itemset, counts in tested.items()
        if min_improvement is None or improves(itemset)
    }
    if alpha:
        testable_count = 1
        for threshold in range(1, total + 1):
            count = sum(count >= threshold for count, _ in tested.values())
            best_count = min(threshold - 1, positive_total)
            if count * compute_p_value(best_count, best_count) > alpha * TOLERANCE:
                testable_count = count
        max_p_value = alpha / testable_count * TOLERANCE
        return {
            itemset: counts
            for itemset, counts in eligible.items()
            if compute_p_value(*counts) <= max_p_value
        }
    compute_loss = {
        "wracc": lambda count, positives: count * positive_total - positives * total,
        "lift": lambda count, positives: Fraction(-positives, count),
        "p_value": compute_p_value,
    }[sort_by]
    losses = {itemset: compute_loss(*counts) for itemset, counts in eligible.items()}
    max_loss = max(sorted(losses.values())[:top], default=0)
    if sort_by == "p_value":
        max_loss *= TOLERANCE
    return {itemset: eligible[itemset] for itemset in eligible if losses[itemset] <= max_loss}
