"""Detection of the separator between cells, and between the items in one cell."""

import re
from collections import defaultdict

from closedsets_core.errors import InputError, Option
from closedsets_core.readers.inference.profile import NEARLY_ALL, compute_fraction
from closedsets_core.readers.values import is_bracketed

SEPARATOR_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar", " ": "space"}
# Many lists have one item, so a column holds lists if this fraction of its cells has a separator.
MIN_LIST_FRACTION = 0.2

_COMMON_SEPARATORS = ("\t", ",", ";", "|")
RARE_SEPARATORS = ("::", "\uff0c", "\u3001", "\uff1b", "\uff5c", "\u060c")  # CJK and Arabic
# These also occur inside labels, so they count only if `is_between_items` holds.
_AMBIGUOUS_SEPARATORS = ("/", "+", "&", "~", "^", "#", ":", "\u00b7", "\u30fb")
_QUOTED_CELL = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*+"')
_STRING_LITERAL = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")


def detect_separator(text: str, suffix: str, is_csv: bool, path: str) -> str | None:
    """Return the separator of `text`: a space for whitespace, or None if each line is one cell.

    `suffix` is the extension of the file `path`. `is_csv` says that it is known to be delimited.
    """
    if re.fullmatch(r"[\d \r\n]*" if is_csv else r"[\d\s]*", text):
        if len(re.findall(r"(?m)^\d+\t\d+ ", text)) > text.count("\n") / 2:
            return "\t"
        return " " if re.search(r"\d[ \t]+\d", text) else None
    if re.fullmatch(r"(\s*+[\[{(][^\][{}()\n]*+[]})] *+(?![^\r\n]))++\s*+", _mask_strings(text)):
        return "\t" if "," in text else None  # each line is a list in brackets, and so one cell
    lines = _split_lines(text)
    fractions = {name: _compute_line_fraction(name, lines) for name in _COMMON_SEPARATORS}
    # Commas are common inside cells, and the first line of a table has only the true separator.
    best = max(fractions, key=lambda name: (fractions[name] + (name in lines[0]) / 4, name != ","))
    if not is_csv:
        return _choose_or_whitespace(best, fractions[best], text, suffix == ".dat", path)
    if fractions["\t"] and suffix in (".tsv", ".tab"):
        return "\t"
    if fractions[best] > (0 if best == "," else MIN_LIST_FRACTION) or is_between_items(best, lines):
        return best
    return "," if '"' in text else None


def _choose_or_whitespace(
    separator: str, line_fraction: float, text: str, is_fimi: bool, path: str
) -> str | None:
    """Choose between whitespace and `separator`, which `line_fraction` of the lines contain."""
    count = text.count(separator) if line_fraction else 0
    label_character = rf"[^\s{re.escape(separator)}]"
    space_count = len(re.findall(rf"{label_character} +(?={label_character})", text))
    if not space_count:
        return separator if count else None
    # Labels between separators may have several words, but labels between spaces have few commas.
    max_words = 3 if line_fraction >= 0.5 and not is_fimi else 1
    is_table = separator == "\t" and line_fraction == 1 and not is_fimi
    if is_table or (line_fraction >= 0.25 and max_words * count > space_count):
        return separator
    lines = _split_lines(text)
    if not count or (is_fimi and separator == "\t") or not is_between_items(separator, lines):
        if line_fraction < 0.5 or len(set(lines)) < 10:
            return " "
    elif not is_between_items(" ", lines):
        return separator
    raise InputError(
        f"Both spaces and {SEPARATOR_NAMES[separator]}s occur between words. Add ",
        Option("separator", "space"),
        " or ",
        Option("separator", format_separator(separator)),
        ", whichever separates the items.",
        path=path,
    )


def detect_item_separator(cells: list[str], min_fraction: float = MIN_LIST_FRACTION) -> str | None:
    """Return the separator inside `cells`, if they are lists.

    A separator qualifies if more than `min_fraction` of the cells contain it, or if it stands
    between items that recur.
    """
    lines = _split_lines("\n".join(cell.replace("\n", " ") for cell in cells))
    text = "\n".join(lines)
    candidates = _COMMON_SEPARATORS + RARE_SEPARATORS + _AMBIGUOUS_SEPARATORS
    present = [name for name in candidates if name in text]
    for separator in sorted(present, key=lambda name: -_compute_line_fraction(name, lines)):
        is_ambiguous = separator in _AMBIGUOUS_SEPARATORS
        if not is_ambiguous and _compute_line_fraction(separator, lines) > min_fraction:
            return separator
        if not (is_ambiguous and re.search(r"\d[/:]\d", text)) and is_between_items(
            separator, lines
        ):
            return separator
    return None


def is_list_column(cells: list[str], separator: str = ",") -> bool:
    """Return whether `cells` are lists in brackets, such as `['a', 'b']`."""
    return compute_fraction(is_bracketed, cells) > NEARLY_ALL and separator in "".join(cells)


def detect_list_syntax(
    cells: list[str], separator: str | None, is_long: bool
) -> tuple[str | None, bool]:
    """Return the separator of the lists in `cells`, unless given, and whether they have brackets.

    If the table `is_long`, its cells are single items unless they are in brackets.
    """
    has_brackets = is_list_column(cells, "")
    cells = list(map(_mask_strings, cells)) if has_brackets else cells
    text = "\n".join(cells)
    if is_long and not separator:
        return (",", True) if has_brackets and re.search(",|''", text) else (None, False)
    separator = separator or detect_item_separator(cells, 0 if has_brackets else MIN_LIST_FRACTION)
    if not separator and re.search(r"'' +''|\A(?=[][\d\s]*+\Z).*?\d +\d", text, re.DOTALL):
        separator = " "
    return separator or ("," if has_brackets else None), has_brackets


def is_between_items(separator: str, lines: list[str]) -> bool:
    """Return whether most parts of `lines` also occur at another position, or as a whole line."""
    positions = defaultdict(set)
    split_lines = [list(map(str.strip, line.split(separator))) for line in set(lines)]
    for parts in split_lines:
        for position, part in enumerate(parts):
            positions[part].add(position if len(parts) > 1 else None)
    items = [part for parts in split_lines if len(parts) > 1 for part in parts if part]
    return compute_fraction(lambda item: len(positions[item]) > 1, items) >= 0.6


def format_separator(separator: str) -> str:
    """Return the value of a separator option that means `separator`."""
    return SEPARATOR_NAMES[separator] if separator in ("\t", " ") else separator


def _mask_strings(text: str) -> str:
    return _STRING_LITERAL.sub("''", text)


def _split_lines(text: str) -> list[str]:
    """Return the non-blank lines of `text`, with quoted cells masked."""
    return [line for line in _QUOTED_CELL.sub("x", text).splitlines() if line.strip()] or [""]


def _compute_line_fraction(separator: str, lines: list[str]) -> float:
    return compute_fraction(lambda line: separator in line, lines)
