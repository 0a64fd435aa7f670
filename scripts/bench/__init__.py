"""Benchmarks. Each runs as `python -m scripts.bench.NAME` and prints Markdown tables."""
