"""The pipeline from a query to its results, its policies, and the embedded engine."""
