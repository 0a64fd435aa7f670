"""Recognition of other tools' formats, which would otherwise be misread as baskets."""

import re

from closedsets_core.errors import InputError
from closedsets_core.readers.options import ReadOptions
from closedsets_core.readers.text import Lines

_EXPORT = "Export the table as CSV or Parquet."
_EXTRACT = "Extract it first."
# The name of each format, a pattern that matches at the start of a file, and the remedy.
_SIGNATURES = [
    ("a SQLite database", rb"SQLite format 3\0", _EXPORT),
    ("a DuckDB database", rb".{8}DUCK.\0", _EXPORT),
    ("an Access database", rb"\0\x01\0\0Standard (Jet|ACE) DB", _EXPORT),
    ("an Arrow IPC or Feather file", rb"ARROW1\0|FEA1\0", _EXPORT),
    ("an Avro file", rb"Obj\x01", _EXPORT),
    ("an ORC file", rb"ORC[\0-\x08\x0a\x11].{0,99}[\0-\x08]", _EXPORT),
    ("a Hadoop sequence file", rb"SEQ\x06", _EXPORT),
    ("an HDF5 file", rb"\x89HDF\r\n", _EXPORT),
    ("a MATLAB file", rb"MATLAB \d\.\d MAT-file", _EXPORT),
    ("an R data file", rb"(RDX\d\n)?X\n\0\0\0", _EXPORT),
    ("an SPSS file", rb"\$FL[23]@\(#\)", _EXPORT),
    ("a Stata file", rb"<stata_dta>", _EXPORT),
    ("an XML or HTML document", rb"(?i:\s*<(\?xml\s|!doctype\s|html[\s>]))", _EXPORT),
    ("a PDF document", rb"%PDF-\d", _EXPORT),
    ("a NumPy array", rb"\x93NUMPY", "Load it in Python, and pass it to closedsets.mine."),
    ("a Python pickle", rb"\x80[\x02-\x05]", "Load it in Python, and pass it to closedsets.mine."),
    ("a tar archive", rb".{257}ustar(\0|  \0)", _EXTRACT),
    ("a 7-Zip archive", rb"7z\xbc\xaf", _EXTRACT),
    ("a RAR archive", rb"Rar!\x1a\x07", _EXTRACT),
    ("an LZ4 stream", rb"\x04\x22\x4d\x18", _EXTRACT),
    ("a Matrix Market file", rb"%%MatrixMarket", "Load it with scipy.io.mmread, in Python."),
    ("a nested Python list", rb"\s*\[\s*[\[({]\s*'", "Write it with json.dump instead."),
    ("a Git LFS pointer", rb"version https://git-lfs", "Run `git lfs pull` to get the data."),
]

_BURMEISTER = re.compile(r"B *\n(.*\n)? *\d+ *\n *\d+ *\n")
_ORANGE_TYPES = {"", "d", "c", "s", "t", "discrete", "continuous", "string", "time", "basket"}
_ORANGE_FLAGS = {"class", "meta", "ignore", "weight", "c", "m", "i", "w"}
_ORANGE_NAME = re.compile(r"[cmiw]?[CDST]#.")

_NUMBER = r"-?\d+(\.\d+)?([eE]-?\d+)?"
_NUMBERS = rf"{_NUMBER}( +{_NUMBER})*"
# The names of formats that annotate items, and a pattern that all their data lines match.
_ANNOTATED_LINES = [
    ("SPMF sequences", r"(?=.* -1 )\S.* -2( +SUtility:\d+)?"),
    ("SPMF transactions with utilities", rf"\d+( +\d+)* ?:{_NUMBER}:{_NUMBERS}(:{_NUMBERS})*"),
    ("SPMF transactions with timestamps", r"\d+( +\d+)* ?\| ?\d+"),
    ("SPMF uncertain transactions", rf"(\d+ ?\({_NUMBER}\) *)+"),
    ("SPMF results", r".* #(SUP|UTIL): ?\d.*"),
    ("LIBSVM vectors", rf"[-+]?[\d.,]+( +\d+:{_NUMBER})+"),
]
_ORANGE_QUANTITY = re.compile(r"=\s*[\d.]+\s*(,|$)", re.MULTILINE)
_CHECKED_BYTES, _CHECKED_LINES = 2**16, 20


def check_signature(start: bytes, path: str) -> None:
    """Raise InputError if `start`, the first bytes of the file `path`, is in a foreign format."""
    for name, pattern, remedy in _SIGNATURES:
        if re.match(pattern, start, re.DOTALL):
            raise InputError(f"The file is {name}, which is not supported. {remedy}", path=path)


def check_text(head: Lines, suffix: str, options: ReadOptions) -> None:
    """Raise InputError if `head`, the first lines of a file, is in a foreign text format."""
    if options.input_format not in (None, "spmf"):
        return
    lines = head.text[:_CHECKED_BYTES].decode(errors="ignore").splitlines()
    if _BURMEISTER.match("\n".join(lines[:5])):
        raise InputError(
            "The file is a formal context in Burmeister format. Export it as a one-hot CSV table.",
            path=head.file,
        )
    if any(_is_orange_header([line.split(mark) for line in lines[:3]]) for mark in "\t,"):
        raise InputError(
            "The file is an Orange table, whose header has types and flags. Delete them, or save "
            "the table from Orange without type annotations.",
            path=head.file,
        )
    if suffix == ".basket" and _ORANGE_QUANTITY.search("\n".join(lines)):
        raise _make_annotation_error("Orange baskets with quantities", head.file)
    if options.separator not in (None, " ") or options.columns:
        return
    complete_lines = lines if len(head.text) <= _CHECKED_BYTES else lines[:-1]
    rows = [row for line in complete_lines if (row := line.strip()) and row[0] not in "#%@"]
    rows = rows[:_CHECKED_LINES]
    # Without a space, such lines are ordinary delimited text. Each pattern needs one of these
    # characters, so most runs compile none.
    if any(" " in row for row in rows) and not set("-:|(").isdisjoint(rows[0]):
        for name, pattern in _ANNOTATED_LINES:
            if all(re.fullmatch(pattern, row) for row in rows):
                raise _make_annotation_error(name, head.file)


def _is_orange_header(rows: list[list[str]]) -> bool:
    """Return whether `rows` are names, types and flags, or start with names such as `D#colour`."""
    if len(rows) < 3 or len(rows[0]) < 2:
        return False
    names, types, flag_cells = rows
    if all(map(_ORANGE_NAME.match, names)):
        return not any(map(_ORANGE_NAME.match, types))
    flags = {flag for cell in flag_cells for flag in cell.split() if "=" not in flag}
    # A discrete type may be written as its values, with spaces between them.
    keywords = {cell for cell in types if " " not in cell}
    if len(types) != len(names) or not keywords <= _ORANGE_TYPES:
        return False
    if not flags <= _ORANGE_FLAGS:
        return not keywords.isdisjoint({"discrete", "continuous"})
    # Baskets of single letters may match too, but they have neither repeats nor empty cells.
    has_word = any(len(word) > 1 for word in keywords | flags)
    has_type = bool(keywords - {"", "t"})  # `t` is more often a Boolean value
    return has_word or (has_type and (len(set(types)) < len(types) or "" in flag_cells))


def _make_annotation_error(name: str, path: str) -> InputError:
    return InputError(
        f"The file contains {name}, which are not plain baskets. Write each basket as its items "
        "alone.",
        path=path,
    )
