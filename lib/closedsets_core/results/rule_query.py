"""The selection, order and columns of association rules. This module imports no NumPy."""

from dataclasses import dataclass
from fractions import Fraction

DEFAULT_MEASURES = ("count", "support", "confidence", "lift", "leverage", "conviction")
OPTIONAL_MEASURES = (
    "antecedent_support",
    "consequent_support",
    "p_value",
    "improvement",
    "jaccard",
    "kulczynski",
    "certainty",
    "zhangs_metric",
)
MEASURES = DEFAULT_MEASURES + OPTIONAL_MEASURES
ADJUSTMENTS = ("none", "bonferroni", "bh")


@dataclass(frozen=True)
class RuleQuery:
    """`require`, `min_length` and `max_length` apply to both sides together. Items are encoded."""

    min_confidence: Fraction = Fraction(1, 2)
    min_lift: Fraction = Fraction(0)
    all: bool = False  # otherwise only the rules of the min-max basis
    consequent: tuple[bytes, ...] = ()
    require: tuple[bytes, ...] = ()
    min_length: int = 1
    max_length: int | None = None
    top: int | None = None  # by `sort_by`
    sort_by: str = "count"
    unsorted: bool = False
    antecedent: tuple[bytes, ...] = ()
    max_antecedent: int | None = None
    max_consequent: int | None = None
    min_improvement: Fraction | None = None
    max_p_value: Fraction | None = None
    adjust: str = "bonferroni"
    measures: tuple[str, ...] = ()  # columns after DEFAULT_MEASURES
    is_evaluated: bool = False  # the measures are from other data than the selection

    @property
    def effective_max_length(self) -> int | None:
        """The maximum length of a rule that all length limits together imply."""
        limits = [self.max_length]
        if self.max_antecedent and self.max_consequent:
            limits.append(self.max_antecedent + self.max_consequent)
        return min(filter(None, limits), default=None)

    @property
    def computed_measures(self) -> tuple[str, ...]:
        """The optional columns, and the sort key, which a terminal shows."""
        return (*self.measures, self.sort_by)

    @property
    def required_items(self) -> tuple[bytes, ...]:
        return self.require + self.antecedent + self.consequent

    @property
    def is_contradictory(self) -> bool:
        """Whether the required items and the length limits exclude every rule."""
        antecedent, consequent = set(self.antecedent), set(self.consequent)
        min_length = max(
            self.min_length,
            len(set(self.required_items)),
            max(1, len(antecedent)) + max(1, len(consequent)),
        )
        return (
            not antecedent.isdisjoint(consequent)
            or len(antecedent) > (self.max_antecedent or min_length)
            or len(consequent) > (self.max_consequent or min_length)
            or min_length > (self.effective_max_length or min_length)
        )

    @property
    def needs_threshold(self) -> bool:
        """Whether the `top` rules depend on all rules down to a minimum count."""
        is_adjusted = self.max_p_value is not None and self.adjust != "none"
        return self.top is not None and (is_adjusted or not self.is_sorted_by_count)

    @property
    def is_sorted_by_count(self) -> bool:
        return self.sort_by in ("count", "support")

    def describe(self, rule_count: int) -> str:
        """Return a noun phrase for `rule_count` rules that this query selected."""
        rules = f"{rule_count:,} rule{'s' * (rule_count != 1)}"
        if self.is_evaluated:
            return f"{rules} evaluated on other data"
        return (
            f"{rules}{'' if self.all else ' in the min-max basis'} "
            f"with a confidence of at least {float(self.min_confidence):g}"
        )
