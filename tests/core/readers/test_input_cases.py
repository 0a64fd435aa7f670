"""Small files in the forms that users have, with the accepted outcomes in expected.tsv.

A row passes if the file is read as exactly `baskets`, or rejected with a message that contains
`error` (`*` is any message). An `error` that is an option must be in the first line that has one.
"""

import csv
import json
import shlex
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import openpyxl
import pytest

from closedsets.cli.arguments import CommandParser, add_options
from closedsets_core.errors import InputError, format_flags
from closedsets_core.options import parse_options
from closedsets_core.readers.options import ReadOptions
from tests.support.reading import make_multiset, read_baskets
from tests.support.suggestions import follow_suggestions

DIRECTORY = Path(__file__).parents[2] / "data" / "cases"
with (DIRECTORY / "expected.tsv").open(encoding="utf-8") as expected_file:
    CASES = list(csv.DictReader(expected_file, delimiter="\t", quoting=csv.QUOTE_NONE))

# The number of lines before the data, if it is not one header line.
PREAMBLE_LINE_COUNTS = {
    "comments.txt": 3,
    "orange-categorical.tab": 3,
    "title-row.xlsx": 2,
    **dict.fromkeys(
        [
            "stray-quotes.csv",
            "mixed-encoding.csv",
            "orange-counts.basket",
            "fullwidth-comma.txt",
            "double-colon.dat",
            "padded-dash.csv",
            "matrix-spaces.txt",
            "python-lists.txt",
            "quest-raw-longer.data",
            "headerless-id-list.txt",
            "nested-lines.jsonl",
        ],
        0,
    ),
}


def repeat_data_rows(source, target, factor):
    """Copy the case file `source` to `target`, with its data rows repeated `factor` times."""
    count = PREAMBLE_LINE_COUNTS.get(source.name, 1)
    content = source.read_bytes()
    lines = content.splitlines(keepends=True)
    match source.suffix:
        case ".xlsx":
            workbook = openpyxl.load_workbook(source)
            for row in list(workbook.active.values)[count:] * (factor - 1):
                workbook.active.append(row)
            workbook.save(target)
        case ".zip":
            with zipfile.ZipFile(source) as original, zipfile.ZipFile(target, "w") as copy:
                for name in original.namelist():
                    copy.writestr(name, original.read(name) * factor)
        case ".sqlite":
            target.write_bytes(content)
            with closing(sqlite3.connect(target)) as database, database:
                [(table,)] = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
                row_count = len(database.execute(f"SELECT * FROM {table}").fetchall())
                for _ in range(factor - 1):
                    database.execute(f"INSERT INTO {table} SELECT * FROM {table} LIMIT {row_count}")
        case ".json":
            target.write_text(json.dumps(json.loads(content) * factor, indent=1))
        case ".cxt":
            objects, attributes, rows = lines[5:9], lines[9:12], lines[12:]
            preamble = [b"B\n\n%d\n3\n\n" % (4 * factor), *objects * factor, *attributes]
            target.write_bytes(b"".join(preamble + rows * factor))
        case _:
            target.write_bytes(b"".join(lines[:count] + lines[count:] * factor))


def parse_flags(text):
    add_options(parser := CommandParser(), ReadOptions)
    return vars(parse_options(ReadOptions, vars(parser.parse_args(shlex.split(text)))))


@pytest.mark.parametrize("factor", [1, 100])
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['file']} {case['options']}")
def test_case_has_an_accepted_outcome(tmp_path, case, factor):
    path, options = DIRECTORY / case["file"], parse_flags(case["options"])
    if factor > 1:
        repeat_data_rows(path, path := tmp_path / case["file"], factor)
    # Repeated rows with the same key are still one basket.
    expected = make_multiset(
        *json.loads(case["baskets"] or "[]") * (1 if options["basket"] else factor)
    )
    try:
        actual = read_baskets(path, **options)
    except InputError as error:
        lines = error.message.render(format_flags).splitlines()
    else:
        assert actual == expected
        return
    assert case["error"], lines
    if case["error"].startswith("--"):
        assert case["error"] in next(line for line in lines if "--" in line)
    else:
        assert case["error"] == "*" or case["error"] in "\n".join(lines)
    if expected and any("--" in line for line in lines) and "orange" not in case["file"]:
        assert follow_suggestions(path, **options) == expected
