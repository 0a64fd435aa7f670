"""Association rules by their definitions, in exact arithmetic.

A collection of rules maps (antecedent, consequent), both frozensets, to a dict of measures.
"""

import math
from fractions import Fraction
from itertools import chain, combinations

from tests.support import brute_force


def iter_proper_subsets(items):
    """Yield the proper subsets of `items`, including the empty set."""
    subsets = (combinations(items, length) for length in range(len(items)))
    return map(frozenset, chain.from_iterable(subsets))


def compute_p_value(joint, first, second, total):
    """Return the upper tail of the hypergeometric distribution."""
    counts = range(joint, min(first, second) + 1)
    ways = sum(math.comb(first, k) * math.comb(total - first, second - k) for k in counts)
    return Fraction(ways, math.comb(total, second))


def compute_measures(antecedent, consequent, get_count, total):
    """Return all measures of a rule whose sides both occur, given the counts from `get_count`."""
    count, left, right = map(get_count, (antecedent | consequent, antecedent, consequent))
    support, left_support, right_support = (Fraction(n, total) for n in (count, left, right))
    confidence, leverage = Fraction(count, left), support - left_support * right_support
    subsets = iter_proper_subsets(antecedent)
    best_subrule = max(Fraction(get_count(s | consequent), get_count(s)) for s in subsets)
    zhang_denominator = max(support * (1 - left_support), left_support * (right_support - support))
    return {
        "count": count,
        "support": support,
        "confidence": confidence,
        "lift": confidence / right_support,
        "leverage": leverage,
        "conviction": (1 - right_support) / (1 - confidence) if confidence < 1 else math.inf,
        "antecedent_support": left_support,
        "consequent_support": right_support,
        "p_value": compute_p_value(count, left, right, total),
        "improvement": confidence - best_subrule,
        "jaccard": Fraction(count, left + right - count),
        "kulczynski": (confidence + Fraction(count, right)) / 2,
        "certainty": (confidence - right_support) / (1 - right_support) if right < total else 0,
        "zhangs_metric": leverage / zhang_denominator if zhang_denominator else 0,
    }


def find_all_rules(baskets, min_count):
    """Return every rule of a frequent itemset, with items on both sides."""
    counts = brute_force.find_frequent(baskets, min_count) | {frozenset(): len(baskets)}
    return {
        (left, items - left): compute_measures(left, items - left, counts.get, len(baskets))
        for items in counts
        for left in iter_proper_subsets(items)
        if left
    }


def find_basis(rules):
    """Return the rules that no rule with the same count and confidence subsumes."""
    items = set().union(*(left | right for left, right in rules))

    def is_implied(left, right):
        others = [(left - {item}, right | {item}) for item in left]
        others += [(left, right | {item}) for item in items - left - right]
        return any(
            all(rules[other][name] == rules[left, right][name] for name in ("count", "confidence"))
            for other in others
            if other in rules
        )

    return {sides: measures for sides, measures in rules.items() if not is_implied(*sides)}


def compute_significance_level(p_values, level, adjust):
    """Return the greatest p-value that is significant among `p_values`."""
    if adjust == "bh":
        ranked = enumerate(sorted(p_values), 1)
        return max((p for rank, p in ranked if p <= level * rank / len(p_values)), default=0)
    return level / max(1, len(p_values)) if adjust == "bonferroni" else level


def select_rules(baskets, min_count, **options):
    """Return the rules that `Result.rules(**options)` must select."""
    get = options.get
    rules = find_all_rules(baskets, min_count)
    has_limit = any(map(get, ("max_length", "max_antecedent", "max_consequent")))
    if not (get("all") or has_limit or get("min_length", 1) > 1):
        rules = find_basis(rules)
    rules = {
        (left, right): measures
        for (left, right), measures in rules.items()
        if measures["confidence"] >= get("min_confidence", Fraction(1, 2))
        and measures["lift"] >= get("min_lift", 0)
        and measures["improvement"] > get("min_improvement", -math.inf)
        and set(get("antecedent", ())) <= left
        and set(get("consequent", ())) <= right
        and set(get("require", ())) <= left | right
        and len(left) <= get("max_antecedent", math.inf)
        and len(right) <= get("max_consequent", math.inf)
        and get("min_length", 1) <= len(left | right) <= get("max_length", math.inf)
    }
    if "max_p_value" in options:
        p_values = [measures["p_value"] for measures in rules.values()]
        level = compute_significance_level(
            p_values, get("max_p_value"), get("adjust", "bonferroni")
        )
        rules = {sides: m for sides, m in rules.items() if m["p_value"] <= level}

    sort_by = get("sort_by", "count")
    sign = -1 if sort_by == "p_value" else 1
    scores = {sides: sign * measures[sort_by] for sides, measures in rules.items()}
    min_score = min(sorted(scores.values(), reverse=True)[: get("top")], default=0)
    return {sides: rules[sides] for sides, score in scores.items() if score >= min_score}


def get_sides(rule):
    """Return the key of a `Rule` in a collection of rules."""
    return frozenset(rule[0]), frozenset(rule[1])


def recommend_items(rules, basket):
    """Return the best (confidence, lift) of each item that the `Rule`s recommend for `basket`."""
    best = {}
    for rule in rules:
        if set(rule.antecedent) <= set(basket):
            for item in set(rule.consequent) - set(basket):
                best[item] = max(best.get(item, (0, 0)), (rule.confidence, rule.lift))
    return best
