"""Rows of results as Python objects, and as a table in a notebook."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, repeat
from typing import Any
lazy from html import escape

import numpy as np

from closedsets_core.blocks import Itemsets, Ragged, split_block
from closedsets_core.results.itemset_table import ItemsetTable

_MAX_DISPLAYED_ROWS = 20
_MAX_DISPLAYED_ITEMS = 30
_ITEMS_PER_CHUNK = 2**16


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Disable the cycle collector, which would repeatedly scan a growing list of acyclic rows."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def build_named_tuples[Row: tuple](row_type: type[Row], *columns: Iterable[object]) -> list[Row]:
    """Return the rows of `columns`, bypassing the constructor of `row_type`, which is slow."""
    with pause_garbage_collection():
        return list(map(tuple.__new__, repeat(row_type), zip(*columns, strict=True)))


def iter_chunks(blocks: Iterable[Ragged]) -> Iterator[Ragged]:
    """Split `blocks` for conversion to Python objects, which take far more memory than arrays."""
    return chain.from_iterable(split_block(block, _ITEMS_PER_CHUNK) for block in blocks)


def iter_label_tuples(block: Itemsets, labels: Sequence[object]) -> Iterator[tuple[Any, ...]]:
    """Yield each row of `block` as a tuple of `labels`, which are by rank."""
    items = tuple(map(labels.__getitem__, block.items.tolist()))
    offsets = block.offsets.tolist()
    return map(items.__getitem__, map(slice, offsets, offsets[1:], strict=False))


def build_label_sets(blocks: Iterable[Itemsets], labels: Sequence[object]) -> np.ndarray:
    """Return an object array with a frozenset of `labels` for each row of `blocks`."""
    label_array, parts = np.fromiter(labels, object, len(labels)), [np.empty(0, object)]
    with pause_garbage_collection():
        for offsets, items, _ in iter_chunks(blocks):
            lengths = np.diff(offsets)
            parts.append(np.empty(len(lengths), object))
            # For rows of one length, `zip` reuses a single tuple.
            for length in np.flatnonzero(np.bincount(lengths)).tolist():
                rows = np.flatnonzero(lengths == length)
                columns = label_array[items[offsets[rows] + np.arange(length)[:, None]]].tolist()
                parts[-1][rows] = np.fromiter(map(frozenset, zip(*columns, strict=True)), object)
    return np.concatenate(parts)


def build_shared_label_sets(blocks: Iterable[Itemsets], labels: Sequence[object]) -> np.ndarray:
    """Like `build_label_sets`, but equal rows, as among the sides of rules, share one frozenset."""
    table = ItemsetTable()
    ids = np.concatenate([table.add(block) for block in blocks])
    distinct_rows = table.to_itemsets(np.zeros(len(table), np.int64))
    return build_label_sets([distinct_rows], labels)[ids]


def format_html_table(
    caption: str, columns: Sequence[str], rows: Iterable[object], row_count: int
) -> str:
    """Return an HTML table of the attributes `columns` of the first of `row_count` `rows`."""
    if row_count > _MAX_DISPLAYED_ROWS:
        caption += f". The first {_MAX_DISPLAYED_ROWS} are shown."
    head = "".join(f"<th>{name}</th>" for name in columns)
    body = "".join(
        f"<tr>{''.join(_format_cell(getattr(row, name)) for name in columns)}</tr>"
        for row in islice(rows, _MAX_DISPLAYED_ROWS)
    )
    # The classes stop a notebook from rendering labels with dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(caption)}</p>'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def _format_cell(value: Any) -> str:
    if not isinstance(value, tuple):
        return f"<td>{value:,}</td>" if isinstance(value, int) else f"<td>{value:.4g}</td>"
    text = ", ".join(map(str, value[:_MAX_DISPLAYED_ITEMS]))
    if len(value) > _MAX_DISPLAYED_ITEMS:
        text += f" and {len(value) - _MAX_DISPLAYED_ITEMS:,} more"
    return f'<td style="text-align: left">{escape(text)}</td>'
