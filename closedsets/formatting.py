"""Phrases that summaries and representations share."""

lazy from closedsets_core.results.contrast_set import ContrastSet


def format_quantity(count: int, noun: str) -> str:
    """Return a phrase such as "1 item" or "1,024 items"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_total(total: int, is_weighted: bool) -> str:
    """Return the size of an input: its number of baskets, or their total weight."""
    return f"total weight {total:,}" if is_weighted else format_quantity(total, "basket")


def describe_contrasts(contrasts: ContrastSet) -> str:
    """Return a phrase such as "20 contrasts for 'churn=yes' (overall rate 26.5%)"."""
    query = contrasts.query
    assert query.target is not None
    details = f"overall rate {100 * query.positive_count / contrasts.flist.basket_count:.3g}%"
    if query.alpha and query.testable_count:
        max_p_value = float(query.alpha / query.testable_count)
        details += f"; p ≤ {max_p_value:.2g} for {query.testable_count:,} testable itemsets"
    label = query.target.decode(errors="replace")
    return f"{format_quantity(contrasts.row_count, 'contrast')} for {label!r} ({details})"
