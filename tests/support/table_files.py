"""Writers of a table, given as a header and rows, in each file format."""

import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.reading import format_csv


def _to_records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def write_json_lines(path, rows):
    path.write_text("".join(json.dumps(record) + "\r\n\n" for record in _to_records(rows)))


def write_json_array(path, rows):
    path.write_text(json.dumps(_to_records(rows), indent=2))


def write_parquet(path, rows):
    pq.write_table(pa.table(list(zip(*rows[1:], strict=True)), rows[0]), path, row_group_size=9)


def write_workbook(path, rows, merged_ranges=()):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for cell_range in merged_ranges:
        workbook.active.merge_cells(cell_range)
    workbook.save(path)
    return path


def write_arff(path, rows):
    def quote(value):
        return "'{}'".format(str(value).replace("\\", "\\\\").replace("'", "\\'"))

    lines = ["% note", "@RELATION r", *(f"@attribute {quote(name)} string" for name in rows[0])]
    lines += ["@data", *(",".join(map(quote, row)) + " % note" for row in rows[1:])]
    path.write_text("\n".join(lines))


TABLE_WRITERS = {
    "csv": lambda path, rows: path.write_text(format_csv(rows)),
    "jsonl": write_json_lines,
    "json": write_json_array,
    "parquet": write_parquet,
    "xlsx": write_workbook,
    "arff": write_arff,
}
