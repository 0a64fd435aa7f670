"""The HTML report."""

# The fields of `RuleOptions` that a report takes, beside the filters that it shares with `mine`.
REPORT_RULE_OPTIONS = ("min_confidence", "min_lift", "consequent", "all")
