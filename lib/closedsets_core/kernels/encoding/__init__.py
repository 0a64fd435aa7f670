"""Kernels that count labels and items, and project baskets."""
