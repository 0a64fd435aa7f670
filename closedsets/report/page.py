"""Rendering a result as one HTML file that needs nothing else to open."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from importlib.resources import files
from itertools import chain
from typing import Any, BinaryIO

import numpy as np

from closedsets import __version__
from closedsets.report.contrasts import ContrastSample, sample_contrasts
from closedsets.report.payload import encode_payload
from closedsets.report.sampling import (
    MAX_BINNED_LENGTH,
    MAX_ROWS,
    RowSample,
    compute_histogram,
    select_top_rows,
)
from closedsets_core.blocks import get_byte_size
from closedsets_core.errors import InputError, Message, MessagePart, Option
from closedsets_core.progress import Progress
from closedsets_core.results.contrast_set import ContrastSet
from closedsets_core.results.result_set import ResultSet
from closedsets_core.results.rule_query import RuleQuery
from closedsets_core.results.rule_set import NO_RULES
from closedsets_core.results.rules import find_rules
from closedsets_core.runtime.memory_budget import ReportShares
from closedsets_core.runtime.resources import MIB

try:
    import jinja2
except ImportError:
    raise InputError(
        "A report needs Jinja2. In the directory that closedsets was installed from, run: "
        'pip install ".[report]"'
    ) from None

DEFAULT_TITLE = "What goes together"
_SCRIPTS = ("dom", "data", "table", "picker", "graph", "plot", "page")
_TOP_ITEM_COUNT = 15
# The browser expands each sample to about this size.
_MAX_SAMPLE_BYTES = 128 * MIB


def write_report(
    file: BinaryIO,
    listed: ResultSet,
    unfiltered: ResultSet,
    rule_query: RuleQuery,
    title: str,
    progress: Progress,
    contrasts: ContrastSet | None = None,
) -> None:
    """Write a report on the itemsets `listed` to `file`.

    The rules for `rule_query` and the graph come from `unfiltered`, a result at the same threshold.
    If it lacks closed sets after all, the page omits them and says so. `contrasts` add a section.
    """
    if unfiltered.filters or unfiltered.is_slice:
        itemsets = _sample_itemsets(listed, ReportShares.LISTED_SAMPLE)
        closures = rules = None
        progress.warn("The result is filtered or sliced, so the report has no rules and no graph.")
    else:
        # Finding rules builds the index, which the samples must leave memory for.
        rule_blocks = chain([NO_RULES], find_rules(unfiltered, rule_query, progress))
        max_bytes = _get_max_sample_bytes(unfiltered, ReportShares.RULE_SAMPLE)
        is_sorted = not (rule_query.all or unfiltered.query.unsorted)
        rules = select_top_rows(rule_blocks, is_sorted, max_bytes)
        closures = _sample_itemsets(unfiltered, ReportShares.CLOSURE_SAMPLE)
        itemsets = (
            closures
            if listed is unfiltered
            else _sample_itemsets(listed, ReportShares.LISTED_SAMPLE)
        )
    progress.start_stage("Building the report")
    contrast_sample = None
    if contrasts:
        max_bytes = _get_max_sample_bytes(listed, ReportShares.CONTRAST_SAMPLE)
        contrast_sample = sample_contrasts(contrasts, listed, max_bytes)
    for noun, sample in ("itemsets", itemsets), ("rules", rules), ("contrasts", contrast_sample):
        if sample and sample.is_partial:
            progress.warn(_describe_truncation(sample, noun))

    flist = listed.flist
    labels, item_counts = listed.labels, flist.counts
    is_weighted = listed.input_metadata.is_weighted
    payload = {"total": flist.basket_count, "isWeighted": is_weighted} | encode_payload(
        labels,
        item_counts,
        itemsets.block,
        closures.block if closures else listed.create_empty_block(),
        rules.block if rules else NO_RULES,
        contrast_sample,
    )
    parts = _render_template(
        title=title,
        payload=payload,
        total=flist.basket_count,
        is_weighted=is_weighted,
        min_count=flist.min_count,
        distinct_item_count=flist.distinct_items,
        frequent_item_count=len(labels),
        top_items=list(zip(labels, item_counts[:_TOP_ITEM_COUNT].tolist(), strict=False)),
        input_notes=filter(None, map(_remove_advice, listed.input_metadata.warnings)),
        query=listed.query,
        is_slice=listed.is_slice,
        rule_query=rule_query,
        itemset_count=listed.row_count,
        itemsets=itemsets,
        closures=closures,
        rules=rules,
        contrasts=contrast_sample,
        histogram=compute_histogram(listed),
        length_labels=[*range(1, MAX_BINNED_LENGTH), f"{MAX_BINNED_LENGTH}+"],
    )
    file.writelines(part.encode(errors="replace") for part in parts)


def _get_max_sample_bytes(result: ResultSet, share: float) -> int:
    return min(_MAX_SAMPLE_BYTES, result.available_resources.get_bytes(share))


def _sample_itemsets(result: ResultSet, share: float) -> RowSample:
    max_bytes = _get_max_sample_bytes(result, share)
    blocks = chain([result.create_empty_block()], result.blocks)
    return select_top_rows(blocks, not (result.query.unsorted or result.is_slice), max_bytes)


def _describe_truncation(sample: RowSample | ContrastSample, noun: str) -> Message:
    """Return the warning for a partial `sample` of `noun`, with the remedy for its cause."""
    remedy = Message("Raise the threshold to include all.")
    if sample.row_count < MAX_ROWS and get_byte_size(sample.block) < _MAX_SAMPLE_BYTES // 2:
        remedy = Message("Raise ", Option("memory"), " or the threshold.")
    return Message(f"The report holds only {sample.row_count:,} of the {noun}. ", remedy)


def _remove_advice(warning: MessagePart) -> str:
    """Return `warning` without its sentences that name an option, which a reader cannot use."""
    # A saved result stores its warnings as text, with options as flags.
    text = Message(warning).render(lambda options: "--option")
    parts = re.split(r"(?<=\.) (?=[A-Z])", text)
    return " ".join(part for part in parts if not re.search(r"(^| )--[a-z]", part))


def _render_template(**variables: Any) -> Iterator[str]:
    """Yield the text of page.html for `variables`, with the style and the scripts inlined."""
    templates = files("closedsets.report") / "templates"
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {
        "integer": "{:,}".format,
        "decimal": lambda number: f"{float(number):g}",
        "percent": _format_percent,
        "labels": _format_labels,
    }
    sources = ((templates / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    script = "\n".join(['"use strict";', *sources])
    # The content security policy lets the page run this script and no other, whatever a label is.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.from_string((templates / "page.html").read_text("utf-8")).generate(
        version=__version__,
        style=(templates / "page.css").read_text("utf-8"),
        script=script,
        script_hash=f"'sha256-{digest}'",
        **variables,
    )


def _format_percent(fraction: float) -> str:
    digits = np.format_float_positional(100 * float(fraction), 3, fractional=False, trim="-")
    return f"{digits}%"


def _format_labels(labels: Iterable[bytes]) -> str:
    return ", ".join(label.decode(errors="replace") for label in labels)
