"""Statistics and patterns of a sample, which header detection, checks and suggestions share."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from itertools import chain, groupby
from typing import Any

from closedsets_core.readers.tables.cells import Rows, flatten_cells
from closedsets_core.readers.values import PLACEHOLDERS, get_shape, has_digit, is_mark

# A pattern that baskets often show by chance is evidence only in this many rows.
MANY_ROWS = 20
NEARLY_ALL = 0.9  # allows for a few irregular rows or cells
KEY_NAME = re.compile(
    r"(?i)invoice|order|transa[ck]|basket|receipt|session|ticket|customer|member|user|index|"
    r"(?<![a-z])(t?id|key|n[or]|number|row)$"
)
ITEM_NAME = re.compile(r"(?i)item|produ[ck]|stock|sku|arti[ck]")


class Profile:
    """Describes the distinct rows among `rows`, so that repeating the data changes nothing."""

    def __init__(self, rows: Iterable[Sequence[str]]) -> None:
        self.rows = [row for row in dict.fromkeys(map(tuple, rows)) if any(row)]
        [(width, row_count)] = Counter(map(len, self.rows)).most_common(1) or [(0, 0)]
        self.width = width if row_count >= NEARLY_ALL * len(self.rows) else 0  # 0 if ragged

    @cached_property
    def columns(self) -> Rows:
        """The non-empty cells of each column."""
        columns: Rows = [[] for _ in range(max(map(len, self.rows), default=0))]
        for row in self.rows:
            for cells, cell in zip(columns, row, strict=False):
                if cell:
                    cells.append(cell)
        return columns

    @cached_property
    def label_counts(self) -> Counter[str]:
        return Counter(chain.from_iterable(self.columns))

    @cached_property
    def full_count(self) -> int:
        """The number of columns that nearly all rows fill."""
        return sum(len(cells) >= NEARLY_ALL * len(self.rows) for cells in self.columns)

    @cached_property
    def repeat_fraction(self) -> float:
        return compute_fraction(has_repeats, self.rows)

    def drop_columns(self, indices: Collection[int | None]) -> "Profile":
        rows = ([cell for i, cell in enumerate(row) if i not in indices] for row in self.rows)
        return Profile(rows) if any(index is not None for index in indices) else self

    @cached_property
    def exclusive_count(self) -> int:
        """The number of columns in which nearly all cells have a value that no other column has."""
        counts = Counter(chain.from_iterable(map(set, self.columns)))
        is_exclusive = {label for label, count in counts.items() if count == 1}.__contains__
        return sum(compute_fraction(is_exclusive, cells) >= NEARLY_ALL for cells in self.columns)

    @property
    def is_sorted(self) -> bool:
        """Whether all rows have their labels in one order, as programs write baskets."""
        keys: list[Any] = [str, lambda cell: (len(cell), cell)]
        return any(
            all(row[::step] == tuple(sorted(set(row), key=key)) for row in self.rows)
            for key in keys
            for step in (1, -1)
        )

    @cached_property
    def mark_columns(self) -> set[int]:
        """The columns in which most cells are marks. The reader reports the other cells by line."""
        is_marked = set(filter(is_mark, self.label_counts)).__contains__
        columns = enumerate(self.columns)
        return {i for i, cells in columns if 2 * sum(map(is_marked, cells)) >= len(cells) > 0}

    @property
    def is_one_hot(self) -> bool:
        """Whether nearly all columns, apart from an index, hold marks. `x` and `y` are names."""
        if len(self.mark_columns) < max(2, NEARLY_ALL * (sum(map(bool, self.columns)) - 1)):
            return False
        return not {"x", "y"} <= set(map(str.lower, self.label_counts)) and not self.padding

    @cached_property
    def padding(self) -> str | None:
        """The label that fills the rows to one length or terminates each of them, if any."""
        for label, count in Counter(row[-1] for row in self.rows).most_common(5):
            if not self.width and count < len(self.rows):
                break
            prefixes = [row[: len(row) - row.count(label)] for row in self.rows]
            if (
                any(label in row for row in prefixes)
                or compute_fraction(has_repeats, prefixes) > 0.5
            ):
                continue
            # A one-hot table may end its rows with 0 too, but has only marks beside its row names.
            inner = flatten_cells(row[1:] for row in prefixes[1:]) or [label]
            if is_mark(label) and compute_fraction(is_mark, inner) >= 0.5:
                continue
            lengths = {row.count(label) for row in self.rows}
            if label in PLACEHOLDERS or label == "0":
                is_padding = self.label_counts[label] > 1 and (self.width > 1 or 0 not in lengths)
            else:
                # A single letter is more often an attribute's value, which may repeat by chance.
                is_word = len(label) > 1 or not label.isalnum()
                is_common = count > max(1, len(self.rows) / 4) and all(prefixes)
                is_padding = is_word and is_common and self.width > 1 and len(lengths) > 2
            if is_padding:
                return label
        return None

    @cached_property
    def metadata_count(self) -> int:
        """The number of leading columns that hold row numbers, counts, dates or identifiers."""
        return next(index for index in range(6) if index == 5 or not self._is_metadata(index))

    def _is_metadata(self, index: int) -> bool:
        rows, last_items = self.rows, [row[-1] for row in self.rows if len(row) > index + 1]
        if len(rows) < 3 or not last_items or len(cells := self.columns[index]) < len(rows):
            return False
        shapes = set(map(get_shape, keys := set(cells)))
        is_length = len(keys) > 1 and cells == [str(len(row) - index - 1) for row in rows]
        if is_length or is_counter(cells):
            return True
        is_unique = len(keys) == len(rows)
        similar_items = {item for item in set(last_items) if get_shape(item) in shapes}
        is_distinctive = compute_fraction(similar_items.__contains__, last_items) < 0.1
        if is_distinctive and compute_fraction(has_digit, cells) > NEARLY_ALL:
            return is_unique or shapes <= {"number", "date"} or not any(map(has_digit, last_items))
        if not is_unique:
            return False
        # Names: estimate the probability that every first label occurs only once by chance.
        items = flatten_cells(row[index + 1 :] for row in rows)
        singleton_rate = (sum(self.label_counts[item] == 1 for item in items) + 1) / (
            len(items) + 2
        )
        return keys.isdisjoint(items) and singleton_rate ** len(keys) < 0.001


def compute_fraction(predicate: Callable[..., object], values: Collection[object]) -> float:
    """Return the fraction of `values` that satisfy `predicate`, or 0 if there are none."""
    return sum(map(bool, map(predicate, values))) / len(values) if values else 0.0


def has_repeats(row: Sequence[str]) -> bool:
    return len(set(cells := list(filter(None, row)))) < len(cells)


def has_runs(cells: list[str]) -> bool:
    """Return whether `cells` often repeat, and equal ones are adjacent, as sorted keys are."""
    return 1 < len(set(cells)) == len(list(groupby(cells))) <= 0.8 * len(cells)


def is_counter(cells: list[str]) -> bool:
    """Return whether `cells` are at least four consecutive integers."""
    start = int(cells[0]) if len(cells) >= 4 and re.fullmatch(r"\d{1,18}", cells[0]) else None
    return start is not None and cells == list(map(str, range(start, start + len(cells))))


def find_numbered_stem(names: Sequence[str]) -> str | None:
    """Return the common stem, if most `names` are numbered like `Item 1`, `Item 2`."""
    matches = [match for name in names if (match := re.fullmatch(r"(\D*)(\d{1,9})", name))]
    for stem, count in Counter(match[1] for match in matches).most_common(1):
        numbers = sorted(int(match[2]) for match in matches if match[1] == stem)
        is_consecutive = numbers == list(range(numbers[0], numbers[0] + count))
        if is_consecutive and numbers[0] <= 2 and count >= max(2, len(names) / 2):
            return stem
    return None
