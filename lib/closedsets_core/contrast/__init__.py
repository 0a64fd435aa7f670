"""Contrast mining: the closed itemsets that are associated with a target item."""
