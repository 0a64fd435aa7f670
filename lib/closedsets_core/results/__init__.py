"""Results and what derives from them: counts, frequent sets, rules, and matches in other data."""
