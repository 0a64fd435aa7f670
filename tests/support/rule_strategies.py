"""Hypothesis strategies for rule options and for data that has rules."""

from fractions import Fraction

from hypothesis import strategies as st

from closedsets_core.results.rule_query import ADJUSTMENTS, MEASURES

# Each item is in half of the baskets, so that few draws have no rule.
dense_baskets = st.lists(
    st.tuples(st.lists(st.booleans(), min_size=6, max_size=6), st.sampled_from([1, 1, 2, 9])),
    min_size=4,
    max_size=12,
).map(
    lambda rows: (
        [
            [item for item, is_present in enumerate(mask) if is_present]
            for mask, weight in rows
            for _ in range(weight)
        ]
        + [list(range(6))]
    )
)

_THRESHOLDS = {"all": st.booleans(), "min_confidence": st.fractions(0, 1, max_denominator=6)}
_SIDES = {
    "antecedent": st.lists(st.integers(2, 4), max_size=2),
    "consequent": st.lists(st.integers(0, 2), max_size=2),
    "require": st.lists(st.integers(1, 5), max_size=1),
}
_LENGTHS = {
    "max_antecedent": st.integers(1, 3),
    "max_consequent": st.integers(1, 3),
    "min_length": st.integers(1, 3),
    "max_length": st.integers(3, 5),
}
_QUALITY = {
    "min_lift": st.sampled_from([1, Fraction(6, 5), Fraction(3, 2)]),
    "min_improvement": st.sampled_from([0, Fraction(1, 6), Fraction(-1, 4)]),
}
_SIGNIFICANCE = {
    "max_p_value": st.sampled_from([Fraction(1, 20), Fraction(1, 2), Fraction(1)]),
    "adjust": st.sampled_from(ADJUSTMENTS),
}
_TOP = {"top": st.integers(1, 30), "sort_by": st.sampled_from(MEASURES)}

RULE_OPTIONS = {
    "plain": st.fixed_dictionaries(_THRESHOLDS),
    "sides": st.fixed_dictionaries(_THRESHOLDS, optional=_SIDES),
    "lengths": st.fixed_dictionaries(_THRESHOLDS, optional=_LENGTHS | _SIDES),
    "quality": st.fixed_dictionaries(_THRESHOLDS, optional=_QUALITY | _LENGTHS),
    "significance": st.fixed_dictionaries(_THRESHOLDS | _SIGNIFICANCE, optional=_QUALITY),
    "top": st.fixed_dictionaries(_THRESHOLDS | _TOP),
    "mixed": st.fixed_dictionaries(
        _THRESHOLDS, optional=_SIDES | _LENGTHS | _QUALITY | _SIGNIFICANCE | _TOP
    ),
}
