"""Inference for text files: the separator, and whether whitespace-separated text is a table."""

import re
from contextlib import suppress
from itertools import islice

from closedsets_core.errors import InputError, Message, Option
from closedsets_core.readers.inference import header, sample
from closedsets_core.readers.inference.planner import infer_plan
from closedsets_core.readers.inference.separators import detect_separator
from closedsets_core.readers.options import ReadOptions
from closedsets_core.readers.text import Lines, TextFile
from closedsets_core.runtime.resources import KIB

# Excel's declaration of the separator.
SEPARATOR_LINE = re.compile(rb'"?sep=([ -~\t])"?(?=[\r\n])')
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n|\Z)")
_SAMPLE_DIVISOR, _SMALL_SAMPLE_DIVISOR = 4, 24
# Several words in quotes anywhere, or a first line that has every word in quotes.
_QUOTED_WORDS = re.compile(
    rb'(?<!\S)"[^"\s]++ [^"\n]*+(?<! )"(?!\S)|\A\s*+("[^"\s]++"[ \t]*+)++[\r\n]'
)


def infer_text_format(
    files: list[TextFile], is_csv: bool, options: ReadOptions
) -> tuple[str | None, list[Message]]:
    """Return the separator of `files`, and warnings. `is_csv` says that they are delimited text.

    The separator is None for plain whitespace-separated baskets, which need no table reader.
    """
    separator = options.separator or _detect_common_separator(files, is_csv)
    head = files[0].read_head()
    has_quotes = b'"' in head.text and _QUOTED_WORDS.search(head.text, 0, 512 * KIB)
    if separator != " " or is_csv or options.columns or has_quotes:
        return separator, []
    # A small sample shortens the start-up on benchmark files. It can only confirm plain baskets.
    with suppress(InputError):
        plan, _ = infer_plan(_sample_words(head, _SMALL_SAMPLE_DIVISOR), options)
        if plan.layout == "baskets" and not (plan.has_header or plan.warnings):
            return None, []
    plan, _ = infer_plan(_sample_words(head, _SAMPLE_DIVISOR), options)
    return (" ", []) if plan.has_header or plan.layout != "baskets" else (None, plan.warnings)


def _detect_common_separator(files: list[TextFile], is_csv: bool) -> str:
    paths: dict[str | None, str] = {}
    for file in files:
        head, path = file.read_head().text, file.file.name
        if match := SEPARATOR_LINE.match(head):
            paths.setdefault(match[1].decode(), path)
            continue
        # About 20 lines, without an incomplete last one.
        text = head[: max(16 * KIB, min(20 * head.find(b"\n"), 256 * KIB))].decode(errors="ignore")
        text = text[: text.rfind("\n") + 1 or None]
        paths.setdefault(detect_separator(text, file.file.suffix, is_csv, path), path)
    # A part in which every basket has one item shows no separator.
    separators = list(filter(None, paths))
    if len(separators) > 1:
        message = f"This part is not in the same format as {paths[separators[0]]}: its separator "
        raise InputError(message, f"is {separators[1]!r}.", path=paths[separators[1]])
    if not separators and is_csv and len(re.findall(r"\S +\S.*", text)) > 1:
        raise InputError(
            "No commas, semicolons, tabs or bars are between the cells. If spaces separate the ",
            *("items, add ", Option("separator", "space"), "; otherwise name the separator."),
            path=path,
        )
    return separators[0] if separators else "," if is_csv else " "


def _sample_words(head: Lines, divisor: int) -> sample.TableSample:
    """Return the first lines of `head`, with `divisor` times fewer cells than a table's sample."""
    rows, line_offsets, cell_count = [], [], 0
    lines = enumerate((match[1] for match in _LINE.finditer(head.text)), (head.first_line or 1) - 1)
    for offset, line in islice((pair for pair in lines if pair[1].strip()), sample.SAMPLE_ROWS):
        words = line.split(None, sample.MAX_SAMPLE_COLUMNS)[: sample.MAX_SAMPLE_COLUMNS]
        rows.append(list(map(bytes.decode, words)))
        line_offsets.append(offset)
        if sample.is_sample_full(len(rows), cell_count := cell_count + divisor * len(words)):
            break
    header.insert_index_name(rows)
    return sample.TableSample(head.file, rows, is_words=True, line_offsets=line_offsets)
