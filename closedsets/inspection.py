"""`closedsets.inspect`: how an input is read, and what thresholds would give."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Unpack

from closedsets.cluster import find_uris, is_s3_uri, stage_input
from closedsets.formatting import format_quantity
from closedsets.keyword_types import InputKeywords
from closedsets.keywords import accept_options
from closedsets.options import ResourceOptions
from closedsets.progress import create_python_progress
from closedsets.resources import ResourceAllocator
from closedsets_core.errors import InputError, Message, Option, OptionFormatter, format_keywords
from closedsets_core.options import parse_options
from closedsets_core.pipeline.input_scan import InputScan
from closedsets_core.pipeline.input_statistics import (
    PREVIEW_ITEM_COUNT,
    InputStatistics,
    compute_median_length,
    find_giant_baskets,
)
from closedsets_core.pipeline.threshold_table import ThresholdRow, iter_threshold_rows
from closedsets_core.progress import Progress
from closedsets_core.readers.dataset import open_dataset
from closedsets_core.readers.options import ReadOptions
from closedsets_core.writers.text import format_terminal_label

_THRESHOLD_TIMEOUT_SECONDS = 2.0


@dataclass(frozen=True, repr=False)
class Inspection:
    """What `inspect` found. It prints as the output of `closedsets inspect`."""

    description: str  # how the input was read
    file_count: int  # 0 for a Python object
    warnings: list[Message]
    basket_count: int
    total_weight: int  # equal to `basket_count` without weights
    item_count: int
    is_item_count_exact: bool  # otherwise it is within a few percent
    length_counts: dict[int, int]  # the number of baskets of each length
    first_baskets: list[tuple[list[Any], int]]  # the first items of each, and its length
    top_items: list[tuple[Any, int]]  # labels and their counts
    thresholds: list[ThresholdRow]

    def __repr__(self) -> str:
        return self.render()

    def render(self, format_options: OptionFormatter = format_keywords) -> str:
        """Return the text, with option names formatted by `format_options`."""
        source = f"{format_quantity(self.file_count, 'file')} " if self.file_count else ""
        sections = [
            [
                f"Read {source}as {self.description}.",
                *(warning.render(format_options) for warning in self.warnings),
            ],
            self._format_totals(),
            self._format_first_baskets(),
        ]
        if self.top_items:
            sections += [self._format_top_items(), self._format_thresholds(format_options)]
        return "\n\n".join(map("\n".join, sections))

    def _format_totals(self) -> Iterator[str]:
        lengths, empty_count = self.length_counts, self.length_counts.get(0)
        yield f"Baskets: {self.basket_count:,}" + (
            f" ({empty_count:,} empty)" if empty_count else ""
        )
        if self.total_weight != self.basket_count:
            yield f"Weight:  {self.total_weight:,} in total; counts and supports are weighted"
        if self.is_item_count_exact:
            yield f"Items:   {self.item_count:,}"
        else:
            yield f"Items:   about {float(f'{self.item_count:.2g}'):,.0f}"
        mean = sum(length * count for length, count in lengths.items()) / self.basket_count
        yield (
            f"Lengths: {min(lengths):,} to {max(lengths):,}, "
            f"median {compute_median_length(lengths):,}, mean {mean:,.1f}"
        )

    def _format_first_baskets(self) -> Iterator[str]:
        yield "First baskets"
        for labels, length in self.first_baskets:
            remainder = f" and {length - len(labels):,} more" if length > len(labels) else ""
            yield f"  {', '.join(map(format_terminal_label, labels)) or '(empty)'}{remainder}"

    def _format_top_items(self) -> Iterator[str]:
        yield "Top items"
        width = len(f"{self.total_weight:,}")
        for label, count in self.top_items:
            support = count / self.total_weight
            yield f"  {count:>{width},}  {support:6.1%}  {format_terminal_label(label)}"

    def _format_thresholds(self, format_options: OptionFormatter) -> Iterator[str]:
        format_row = "{:>13}  {:>13}  {:>14}  {:>20}".format
        options = (format_options([Option(name)]) for name in ("min_support", "min_count"))
        yield format_row(*options, "Frequent items", "Closed itemsets")
        for row in self.thresholds:
            yield format_row(
                "" if row.min_support is None else f"{100 * row.min_support:g}%",
                row.min_count,
                f"{row.frequent_item_count:,}",
                f"{'' if row.is_complete else 'at least '}{row.closed_itemset_count:,}",
            )


@accept_options(ReadOptions, ResourceOptions)
def inspect(data: Any, **options: Unpack[InputKeywords]) -> Inspection:
    """Return how `data` is read, and how many closed itemsets some thresholds would give.

    `data` is anything that `mine` takes, except a URI on a cluster. The input is read once, and
    thresholds are tried for about two seconds. Print the result to see all of it.
    """
    resource_options = parse_options(ResourceOptions, options)
    read_options = parse_options(ReadOptions, options)
    with closing(create_python_progress(resource_options.quiet)) as progress:
        return inspect_input(data, read_options, ResourceAllocator(resource_options), progress)


def inspect_input(
    data: Any, options: ReadOptions, allocator: ResourceAllocator, progress: Progress
) -> Inspection:
    """Read `data` with `options`, and return its `Inspection`."""
    if uris := [uri for uri in find_uris(data) if not is_s3_uri(uri)]:
        raise InputError(f"{uris[0]} is not on this machine. Inspect a copy of one part.")
    with stage_input(data, None, progress) as local_data:
        return _inspect_local_input(local_data, options, allocator, progress)


def _inspect_local_input(
    data: Any, options: ReadOptions, allocator: ResourceAllocator, progress: Progress
) -> Inspection:
    dataset = open_dataset(data, options, allocator.allocate_for_opening())
    resources = allocator.allocate()
    with closing(InputScan(resources)) as scan:
        statistics = InputStatistics(dataset.source, scan, progress)
        flist = statistics.find_top_items()
        top_labels = dataset.decode(flist.labels.tolist()[:PREVIEW_ITEM_COUNT])
        top_counts = flist.counts[:PREVIEW_ITEM_COUNT].tolist()
        progress.start_stage("Trying thresholds", unit=" thresholds")
        thresholds = []
        max_count = max(top_counts, default=0)
        for row in iter_threshold_rows(scan, max_count, resources, _THRESHOLD_TIMEOUT_SECONDS):
            thresholds.append(row)
            progress.advance(1)
    return Inspection(
        description=dataset.description,
        file_count=len(dataset.files),
        warnings=[*map(Message, dataset.get_warnings()), *_describe_giant_baskets(statistics)],
        basket_count=statistics.length_counts.total(),
        total_weight=flist.basket_count,
        item_count=flist.distinct_items or statistics.estimate_label_count(),
        is_item_count_exact=flist.distinct_items is not None,
        length_counts=dict(sorted(statistics.length_counts.items())),
        first_baskets=[(dataset.decode(labels), length) for labels, length in statistics.previews],
        top_items=list(zip(top_labels, top_counts, strict=True)),
        thresholds=thresholds,
    )


def _describe_giant_baskets(statistics: InputStatistics) -> Iterator[Message]:
    if giants := find_giant_baskets(statistics.length_counts):
        yield Message(
            f"{giants.pair_fraction:.0%} of all item pairs are in only "
            f"{format_quantity(giants.basket_count, 'basket')} of more than "
            f"{giants.length_limit:,} items. Giant baskets, such as wholesale orders, can produce "
            "most of the itemsets. To omit them, pass ",
            Option("max_basket_length", giants.length_limit),
            ".",
        )
