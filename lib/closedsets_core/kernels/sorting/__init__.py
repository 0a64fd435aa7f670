"""Kernels that pack, sort and copy itemset records."""
