"""Options that may read a table correctly, ranked by how well they fit its data."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from closedsets_core.errors import Message, Option
from closedsets_core.readers.inference import header, profile, separators
from closedsets_core.readers.inference.profile import ITEM_NAME, KEY_NAME, Profile, compute_fraction
from closedsets_core.readers.inference.sample import SAMPLE_ROWS, TableSample
from closedsets_core.readers.options import ReadOptions
from closedsets_core.readers.tables.cells import Rows
from closedsets_core.readers.tables.plan import TablePlan
from closedsets_core.readers.tables.roles import format_columns
from closedsets_core.readers.values import DATE, has_digit, is_mark, is_number

_MEASURE_NAME = re.compile(r"(?i)price|amount|total|quantit|qty|rating|date|time|line")
_MEASURE = re.compile(rf"{DATE.pattern}.*|\d\d?:\d\d.*|\W?\d+[.,]\d*[1-9]\d*")


class _Suggestion(NamedTuple):
    is_likely: bool
    condition: str  # under which the options are correct
    options: dict[str, Any]  # an empty value is omitted


def suggest_options(
    sample: TableSample, options: ReadOptions, plan: TablePlan, rows: Rows
) -> Message:
    """Return the columns of `sample`, whose data are `rows`, and what to add to `options`."""
    is_guess = not plan.has_header and options.header is None
    header_index = header.guess_header(sample) if is_guess else None
    names, rows = header.split_header(sample, header_index) if is_guess else (plan.names, rows)
    ranker = _Ranker(sample, plan, names, rows)
    lines = [
        f"The columns are:\n{format_columns(names, rows)}",
        "Add the options that apply, most likely first:",
    ]
    parts = [Message("\n".join(lines))]
    for _, condition, values in ranker.rank_layouts(has_item_option=bool(options.item)):
        added = [
            Option(name, value[0] if isinstance(value, list) and len(value) == 1 else value)
            for name, value in values.items()
            if value and (name in ("ignore", "exclude") or not getattr(options, name))
        ]
        # Other layouts, and columns that are given by name, imply a header.
        needs_header = values.get("layout") == "baskets" or list(ranker.columns) != names
        if is_guess and (header_index is None or needs_header):
            added += [Option("header", header_index is not None)]
            added += (
                [Option("skip_lines", sample.line_offsets[header_index])] if header_index else []
            )
        if added and ("item" in values or not options.item):
            parts.append(Message("\n  ", *added, f"   if {condition}"))
    return Message(*parts)


class _Ranker:
    """Judges each layout on the `rows` of `sample`, without the columns that `plan` excludes."""

    def __init__(self, sample: TableSample, plan: TablePlan, names: list[str], rows: Rows) -> None:
        skipped = {plan.weight_column, *(plan.ignored_columns if len(names) > 2 else ())}
        skipped |= {index for index, name in enumerate(names) if name in sample.partition_names}
        counts = Counter(names)
        # A column without a unique, printable name is given by its number.
        ids = {
            index: name if name and name.isprintable() and counts[name] == 1 else str(index + 1)
            for index, name in enumerate(names)
            if index not in skipped
        }
        self.body = Profile(rows).drop_columns(skipped)
        self.columns = dict(zip(ids.values(), self.body.columns, strict=False))
        self.keys = [ids[index] for index in plan.key_columns if index in ids]
        self.lists = [ids[index] for index in sample.list_columns if index in ids]
        self.partition_names = list(sample.partition_names)
        self.is_partial = len(rows) >= SAMPLE_ROWS / 2  # other rows of a key may follow the sample

    def rank_layouts(self, has_item_option: bool) -> list[_Suggestion]:
        long = list(self._suggest_long())
        suggestions = [
            self._suggest_baskets(any(suggestion.is_likely for suggestion in long)),
            self._suggest_one_hot(),
            *long,
            *self._suggest_lists(has_item_option),
            _Suggestion(True, "each cell is the value of an attribute", {"layout": "categorical"}),
        ]
        return sorted(suggestions, key=lambda suggestion: not suggestion.is_likely)

    def _suggest_baskets(self, is_long: bool) -> _Suggestion:
        """Baskets do not repeat a label, and are ragged or share their labels between columns."""
        names, padding = list(self.columns), self.body.padding
        cells = Profile([cell for cell in row if cell != padding] for row in self.body.rows)
        stem = profile.find_numbered_stem(names)
        ignored = (
            [n for n in names if not n.startswith(stem)] if stem else names[: cells.metadata_count]
        )
        items = cells.drop_columns(set(map(names.index, ignored)))
        # A table whose last column is often blank has row lengths that differ by one.
        lengths = list(map(len, items.rows)) or [0]
        is_ragged = max(lengths) - min(lengths) > (0 if padding else 1)
        has_gaps = compute_fraction(all, items.rows) < 0.5
        is_table = items.width and (is_long or stem is None)  # without a header, the stem is ""
        is_shared = 2 * items.exclusive_count < len(items.columns) and not is_table
        has_item_columns = len(items.label_counts) == len(items.columns) > 1
        is_likely = not items.is_one_hot and bool(
            ITEM_NAME.search(stem or "")
            or (
                (has_item_columns or ((is_ragged or is_shared) and not has_gaps))
                and items.repeat_fraction < 0.25
            )
        )
        ignored = [name for name in ignored if is_likely and name not in self.keys]
        options = {"layout": "baskets", "ignore": ignored, "exclude": padding}
        return _Suggestion(is_likely, "each cell is an item", options)

    def _suggest_one_hot(self) -> _Suggestion:
        """Besides marks or sparse quantities, a table may have ids, dates, notes and items."""
        ignored, indicators, dense_numbers = [], [], []
        for index, (name, cells) in enumerate(self.columns.items()):
            is_numeric = all(map(is_number, cells))
            is_sparse = len(cells) < len(self.body.rows) or not {"0", "0.0"}.isdisjoint(cells)
            if not is_numeric and set(cells) <= self.columns.keys():
                ignored.append(name)
            elif index in self.body.mark_columns or (is_sparse and is_numeric):
                indicators.append(name)
            elif (
                len(set(cells)) == len(cells)
                or DATE.match(cells[0])
                or 2 * len(cells) < len(self.body.rows)
            ):
                ignored.append(name)
            elif is_numeric:
                dense_numbers.append(name)
        # The last of several numbered name columns may be empty in the sample.
        stem = profile.find_numbered_stem(ignored)
        ignored += [n for n in indicators if stem and not self.columns[n] and n.startswith(stem)]
        labels = set(map(str.lower, self.body.label_counts))
        has_unknowns = "?" in labels and not labels.isdisjoint(["0", "n", "no", "false"])
        has_classes = len({*ignored, *indicators, *dense_numbers}) < len(self.columns)
        min_count = max(2, len(self.columns) / 2, 4 * len(dense_numbers))
        is_likely = len(indicators) >= min_count and not has_classes and not has_unknowns
        options = {"layout": "one-hot", "ignore": ignored * is_likely}
        return _Suggestion(is_likely, "each column is an item, with marks or quantities", options)

    def _suggest_lists(self, has_item_option: bool) -> Iterator[_Suggestion]:
        min_fraction = 0.4 if len(self.columns) <= 2 else 1
        names, spaced = [], []
        for name, cells in self.columns.items():
            is_list = name in self.lists or separators.is_list_column(cells)
            if is_list or separators.detect_item_separator(cells, min_fraction):
                names.append(name)
            elif (
                separators.is_between_items(" ", cells)
                or compute_fraction(lambda cell: " " in cell, cells) > min_fraction
            ):
                spaced.append(name)
        if names:
            yield _Suggestion(True, "each row has a list of items", {"item": names})
        if spaced or has_item_option:
            options = {"item": spaced[-1:], "item_separator": "space"}
            yield _Suggestion(
                bool(spaced), "each row has a list with spaces between items", options
            )

    def _suggest_long(self) -> Iterator[_Suggestion]:
        """A basket key repeats, and an item column varies among the rows of one key."""
        columns, row_count = self.columns, len(self.body.rows)
        full = [name for name, cells in columns.items() if len(cells) == row_count]
        keys = [name for name in self.keys if name in full] or list(filter(self._can_be_key, full))
        if not keys:
            return
        key = max(keys, key=self._score_key)
        is_plausible_key, evidence_count, is_code, key_count = self._score_key(key)
        variations = self._compute_variations(key)
        if not variations:
            return
        item = max(variations, key=lambda name: self._score_item(name, variations[name], key_count))
        is_plausible_item, is_item_named, _ = self._score_item(item, 0, key_count)
        if len(columns) <= 4:
            has_key: object = (evidence_count and (is_code or len(columns) == 2)) or (
                key_count >= 15 and is_code and is_plausible_item
            )
        else:
            # In a wide table of records, some column may repeat and another vary by chance.
            is_recurring = max(key_count, len(set(columns[item]))) <= profile.NEARLY_ALL * row_count
            is_grouped = profile.has_runs(columns[key]) and key_count <= 0.6 * row_count
            has_items = is_item_named or is_grouped or (is_recurring and row_count > 10)
            has_key = (
                evidence_count and is_code and is_plausible_key and is_plausible_item and has_items
            )
        is_likely = bool(has_key) and variations[item] >= 0.6
        separator = separators.detect_item_separator(columns[item], 1)
        options = {
            "item": item,
            "item_separator": separator and separators.format_separator(separator),
        }
        # A key that recurs on other days is a customer, or the receipt number of one till.
        days = [
            n
            for n in variations
            if n != item and n in full and all(map(DATE.fullmatch, columns[n]))
        ]
        if scope := self.partition_names + days[:1]:
            basket = [*self.partition_names, key, *days[:1]]
            condition = f"a basket is one key within one {scope[-1]!r}"
            yield _Suggestion(is_likely, condition, {"basket": basket, **options})
        yield _Suggestion(is_likely, "each row is one item of a basket", {"basket": key, **options})

    def _can_be_key(self, name: str) -> bool:
        cells = self.columns[name]
        if KEY_NAME.search(name):
            return self.is_partial or profile.has_repeats(cells)
        return profile.has_repeats(cells) and not all(map(is_mark, cells))

    def _score_key(self, name: str) -> tuple[bool, int, bool, int]:
        """Return the criteria for a key, by priority. The last is its number of values."""
        cells = self.columns[name]
        is_code = compute_fraction(has_digit, cells) > profile.NEARLY_ALL
        is_named = bool(KEY_NAME.search(name)) and (is_code or len(self.columns) <= 3)
        is_plausible = not self._is_measure(name) and not ITEM_NAME.search(name)
        return is_plausible, profile.has_runs(cells) + is_named, is_code, len(set(cells))

    def _compute_variations(self, key: str) -> dict[str, float]:
        """Return how often a later row of a `key` has a new value, for columns that vary."""
        keys, variations = self.columns[key], {}
        key_count = len(set(keys))
        for index, (name, cells) in enumerate(self.columns.items()):
            pairs = set(zip(keys, (row[index : index + 1] for row in self.body.rows), strict=True))
            if cells and name not in (key, *self.keys) and not key_count == len(pairs) < len(keys):
                variations[name] = (len(pairs) - key_count + 0.01) / (len(keys) - key_count + 0.01)
        return variations

    def _score_item(self, name: str, variation: float, key_count: int) -> tuple[bool, bool, float]:
        """Return the criteria for an item column, by priority."""
        cells = self.columns[name]
        is_line_number = "2" in cells and cells.count("1") == key_count
        is_unique = len(set(cells)) == len(self.body.rows) > 5 and all(map(has_digit, cells))
        is_plausible = not (self._is_measure(name) or is_line_number or is_unique)
        text_factor = 1 if all(map(is_number, cells)) else 1.25
        return is_plausible, bool(ITEM_NAME.search(name)), round(variation * text_factor, 1)

    def _is_measure(self, name: str) -> bool:
        fraction = compute_fraction(_MEASURE.fullmatch, self.columns[name])
        return bool(_MEASURE_NAME.search(name)) or fraction > 0.2
