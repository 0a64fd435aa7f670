"""The same generated baskets, written in each format and layout."""

import gzip
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scripts.bench.generators import sample_zipf

_BASKET_LENGTH, _PRODUCT_COUNT, _ONE_HOT_COLUMNS, _ATTRIBUTE_COUNT = 10, 5_000, 100, 20
_FIRST_ORDER = 1_000_000


class FileFormat(NamedTuple):
    shape: str  # the formats of one shape contain the same baskets
    filename: str
    write: Callable[[Any, Path], object]  # takes the result of `generate_order_lines`
    options: tuple[str, ...] = ()


def generate_order_lines(shape: str, cell_count: int) -> Any:
    """Return a Polars frame of `order`, `code` and `item`. `cell_count` includes false cells."""
    import polars as pl

    rng = np.random.default_rng(0)
    if shape == "orders":
        orders = rng.integers(0, cell_count // _BASKET_LENGTH, cell_count)
        items = sample_zipf(rng, _PRODUCT_COUNT, 0.9, cell_count)
    elif shape == "flags":
        probabilities = 0.4 * np.arange(1, _ONE_HOT_COLUMNS + 1) ** -0.6
        matrix = rng.random((cell_count // _ONE_HOT_COLUMNS, _ONE_HOT_COLUMNS)) < probabilities
        matrix[~matrix.any(axis=1), 0] = True
        orders, items = np.nonzero(matrix)
    else:
        orders, attributes = np.divmod(np.arange(cell_count), _ATTRIBUTE_COUNT)
        items = attributes * 10 + sample_zipf(rng, 10, 1, cell_count)
    lines = pl.DataFrame({"order": orders + _FIRST_ORDER, "code": items})
    return lines.with_columns(item=pl.format("P{}", "code"))


def to_lists(lines: Any) -> Any:
    return lines.group_by("order", maintain_order=True).agg(items="item")


def to_one_hot(lines: Any) -> Any:
    import polars as pl

    rows = lines["order"].to_numpy() - _FIRST_ORDER
    matrix = np.zeros((rows.max() + 1, _ONE_HOT_COLUMNS), bool)
    matrix[rows, lines["code"].to_numpy()] = True
    return pl.DataFrame(matrix, [f"P{code}" for code in range(_ONE_HOT_COLUMNS)])


def _to_records(lines: Any) -> Any:
    import polars as pl

    values = lines["code"].to_numpy().reshape(-1, _ATTRIBUTE_COUNT) % 10
    return pl.DataFrame(values, [f"attribute_{letter}" for letter in "abcdefghijklmnopqrst"])


def _format_baskets(lines: Any, separator: str, column: str = "item") -> list[str]:
    baskets = to_lists(lines.with_columns(item=lines[column].cast(str)))["items"]
    return list(baskets.list.join(separator))


def _write_text(separator: str, lines: Any, path: Path) -> None:
    path.write_text("\n".join(_format_baskets(lines, separator)) + "\n")


def _write_python_lists(lines: Any, path: Path) -> None:
    path.write_text("".join(f"{basket}\n" for basket in to_lists(lines)["items"].to_list()))


def _write_spmf(lines: Any, path: Path) -> None:
    names = [f"@ITEM={code}=P{code}" for code in range(_PRODUCT_COUNT)]
    rows = ["@CONVERTED_FROM_TEXT", *names, *_format_baskets(lines, " ", "code")]
    path.write_text("\n".join(rows) + "\n")


def _write_table(convert: Callable[[Any], Any], lines: Any, path: Path) -> None:
    """Write `convert(lines)` in the format that the suffix of `path` names."""
    table = convert(lines)
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(table.write_csv().encode(), 1))
    elif path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("table.csv", table.write_csv())
    else:
        writers = {".csv": table.write_csv, ".jsonl": table.write_ndjson, ".json": table.write_json}
        writers.get(path.suffix, table.write_parquet)(path)


def _write_partitions(lines: Any, path: Path) -> None:
    table = lines.select("item", store=lines["order"] % 20, receipt=lines["order"] // 20)
    for (store,), rows in table.group_by("store"):
        (directory := path / f"store={store}").mkdir(parents=True)
        rows.drop("store").write_parquet(directory / "part-0.parquet")


def _write_dense_arff(lines: Any, path: Path) -> None:
    table = _to_records(lines)
    header = "".join(f"@attribute {name} {{0,1,2,3,4,5,6,7,8,9}}\n" for name in table.columns)
    path.write_text(f"@relation r\n{header}@data\n{table.write_csv(include_header=False)}")


def _write_sparse_arff(lines: Any, path: Path) -> None:
    header = "".join(f"@attribute P{code} {{f,t}}\n" for code in range(_ONE_HOT_COLUMNS))
    rows = "".join(f"{{{row} t}}\n" for row in _format_baskets(lines, " t,", "code"))
    path.write_text(f"@relation r\n{header}@data\n{rows}")


def _write_workbook(lines: Any, path: Path) -> None:
    """openpyxl writes an empty workbook, whose sheet is replaced. Filling it would take minutes."""
    import openpyxl

    openpyxl.Workbook().save(template := path.with_suffix(".empty.xlsx"))
    table = _to_records(lines)
    header = "".join(f'<c t="inlineStr"><is><t>{name}</t></is></c>' for name in table.columns)
    rows = table.write_csv(include_header=False).strip().replace(",", "</v></c><c><v>")
    rows = rows.replace("\n", "</v></c></row><row><c><v>")
    sheet = (
        '<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>'
        f"<row>{header}</row><row><c><v>{rows}</v></c></row></sheetData></worksheet>"
    )
    with zipfile.ZipFile(template) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            content = sheet if name.endswith("sheet1.xml") else source.read(name)
            target.writestr(name, content, zipfile.ZIP_DEFLATED)


_write_fimi = partial(_write_text, " ")
_write_long = partial(_write_table, lambda lines: lines.select("order", "item"))
_write_lists = partial(_write_table, to_lists)
_write_joined_lists = partial(
    _write_table,
    lambda lines: (table := to_lists(lines)).with_columns(table["items"].list.join(",")),
)
_write_integer_one_hot = partial(_write_table, lambda lines: to_one_hot(lines).cast(int))
_write_quantities = partial(_write_table, lambda lines: to_one_hot(lines).cast(int) * 3)
_write_records = partial(_write_table, _to_records)
_LONG = ("--basket", "order", "--item", "item")
_PARTITIONED = ("--basket", "store", "--basket", "receipt", "--item", "item")
_CATEGORICAL = ("--layout", "categorical")

# The first format of each shape is the reference for the others.
FILE_FORMATS = {
    "FIMI": FileFormat("orders", "baskets.dat", _write_fimi),
    "SPMF with names": FileFormat("orders", "named.txt", _write_spmf),
    "CSV, baskets": FileFormat("orders", "baskets.csv", partial(_write_text, ",")),
    "CSV, lists": FileFormat("orders", "lists.csv", _write_joined_lists, ("--item", "items")),
    "Baskets, `::`": FileFormat(
        "orders", "colons.txt", partial(_write_text, "::"), ("--separator", "::")
    ),
    "Python lists as text": FileFormat("orders", "printed.txt", _write_python_lists),
    "CSV, long": FileFormat("orders", "long.csv", _write_long, _LONG),
    "CSV, long, gzip": FileFormat("orders", "long.csv.gz", _write_long, _LONG),
    "CSV, long, zip": FileFormat("orders", "long.zip", _write_long, _LONG),
    "JSON Lines, lists": FileFormat("orders", "lists.jsonl", _write_lists),
    "JSON Lines, long": FileFormat("orders", "long.jsonl", _write_long, _LONG),
    "JSON array, lists": FileFormat("orders", "lists.json", _write_lists),
    "Parquet, lists": FileFormat("orders", "lists.parquet", _write_lists),
    "Parquet, long": FileFormat("orders", "long.parquet", _write_long, _LONG),
    "Parquet, 20 partitions": FileFormat("orders", "partitions", _write_partitions, _PARTITIONED),
    "FIMI, as one-hot": FileFormat("flags", "flags.dat", _write_fimi),
    "CSV, one-hot": FileFormat("flags", "flags.csv", _write_integer_one_hot),
    "CSV, quantities": FileFormat(
        "flags", "quantities.csv", _write_quantities, ("--layout", "one-hot")
    ),
    "Parquet, one-hot": FileFormat("flags", "flags.parquet", partial(_write_table, to_one_hot)),
    "ARFF, sparse": FileFormat("flags", "flags.arff", _write_sparse_arff),
    "FIMI, as categorical": FileFormat("records", "records.dat", _write_fimi),
    "CSV, categorical": FileFormat("records", "records.csv", _write_records, _CATEGORICAL),
    # No column has more than ten values, so the quantiles are scanned but the baskets are the same.
    "CSV, with `--bins`": FileFormat("records", "records.csv", _write_records, ("--bins", "10")),
    "ARFF, categorical": FileFormat("records", "records.arff", _write_dense_arff),
    "xlsx, categorical": FileFormat("records", "records.xlsx", _write_workbook, _CATEGORICAL),
}


def prepare_writer(name: str, cell_count: int, path: str) -> Callable[[], object]:
    """Return a call that writes `cell_count` cells in the format `name` to `path`."""
    file_format = FILE_FORMATS[name]
    return lambda: file_format.write(
        generate_order_lines(file_format.shape, cell_count), Path(path)
    )
