"""Time each input format at two sizes, and tables beside the tools that analysts use today."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from scripts.bench.format_files import (
    FILE_FORMATS,
    generate_order_lines,
    prepare_writer,
    to_lists,
    to_one_hot,
)
from scripts.bench.format_limits import report_limits
from scripts.bench.measure import Measurement, build_command, measure_fastest, run_command
from scripts.bench.tables import (
    format_mebibytes,
    format_min_target,
    format_ratio,
    format_seconds,
    print_table,
)
from scripts.bench.warm import time_warm_call
from scripts.bench.workloads import Bench, check_equal, count_itemsets, make_parser, open_bench

SMALL_CELLS, LARGE_CELLS = 10_000, 10_000_000
MIN_SUPPORTS = {"orders": 0.002, "flags": 0.002, "records": 0.05}
MEMORY_LIMIT = "256M"
# A sheet is loaded whole, so ten million cells need more.
WORKBOOK_MEMORY_LIMIT = "2G"


def _to_chunks(lines: Any) -> list[Any]:
    return [chunk.to_pandas() for chunk in lines.iter_slices(10_000)]


def _to_arrow_dataset(lines: Any) -> Any:
    import pyarrow.dataset

    return pyarrow.dataset.dataset(lines.to_arrow())


def _to_sparse_matrix(lines: Any) -> Any:
    import scipy.sparse

    return scipy.sparse.csr_array(to_one_hot(lines).to_numpy())


# For each kind of Python data, its conversion from order lines.
PYTHON_DATA: dict[str, Callable[[Any], Any]] = {
    "Lists of str": lambda lines: to_lists(lines)["items"].to_list(),
    "Lists of int": lambda lines: to_lists(lines.with_columns(item="code"))["items"].to_list(),
    "pandas, long": lambda lines: lines.to_pandas(),
    "pandas, long, in chunks": _to_chunks,
    "Polars, long": lambda lines: lines,
    "Arrow data set, long": _to_arrow_dataset,
    "Arrow, lists": lambda lines: to_lists(lines).to_arrow(),
    "pandas, one-hot": lambda lines: to_one_hot(lines).to_pandas(),
    "pandas, one-hot integers": lambda lines: to_one_hot(lines).to_pandas().astype(np.int64),
    "Polars, one-hot": to_one_hot,
    "NumPy, one-hot": lambda lines: to_one_hot(lines).to_numpy(order="c"),
    "SciPy, one-hot": _to_sparse_matrix,
}


def ensure_format_file(bench: Bench, name: str, cell_count: int) -> Path:
    """Return the path of `cell_count` cells in the format `name`."""
    filename = f"formats-{cell_count}-{FILE_FORMATS[name].filename}"
    write = partial(time_warm_call, prepare_writer, name, cell_count, once=True)
    return bench.ensure_file(filename, write)


def time_file(bench: Bench, name: str, cell_count: int, *options: str) -> tuple[Measurement, int]:
    """Time the command on `cell_count` cells in the format `name`. Also count the results."""
    file_format, output = FILE_FORMATS[name], bench.scratch_directory / "out.dat"
    path = ensure_format_file(bench, name, cell_count)
    threshold = ("--min-support", MIN_SUPPORTS[file_format.shape])
    command = build_command("mine", path, *file_format.options, *threshold, "-o", output, *options)
    return measure_fastest(lambda: run_command(command), max_runs=3), count_itemsets(output)


def iter_file_rows(bench: Bench, name_filter: str) -> Iterator[list[object]]:
    """Yield a row for each format that matches `name_filter`, and for its FIMI reference."""
    shapes = {
        file_format.shape for name, file_format in FILE_FORMATS.items() if name_filter in name
    }
    references: dict[tuple[str, int], tuple[Measurement, int]] = {}
    for name, (shape, *_) in FILE_FORMATS.items():
        if name_filter not in name and not (name.startswith("FIMI") and shape in shapes):
            continue
        limit = WORKBOOK_MEMORY_LIMIT if name.startswith("xlsx") else MEMORY_LIMIT
        runs = []
        for cell_count in (SMALL_CELLS, LARGE_CELLS):
            run, result_count = time_file(bench, name, cell_count, "--memory", limit)
            reference, expected = references.setdefault((shape, cell_count), (run, result_count))
            check_equal(f"result count for {name}", result_count, expected)
            runs.append(run)
        yield [
            name,
            *(format_seconds(run.seconds) for run in runs),
            format_ratio(runs[-1].seconds / reference.seconds),
            f"{format_mebibytes(runs[-1].peak_bytes)} of {limit}",
        ]


def _generate_python_data(kind: str, cell_count: int) -> Any:
    return PYTHON_DATA[kind](generate_order_lines(_get_shape(kind), cell_count))


def _get_shape(kind: str) -> str:
    return "flags" if "one-hot" in kind else "orders"


def prepare_python_call(kind: str, cell_count: int) -> Callable[[], object]:
    """Return a call that mines `cell_count` cells of the Python data `kind`."""
    import closedsets

    data = _generate_python_data(kind, cell_count)
    options: dict[str, Any] = {"basket": "order", "item": "item"} if "long" in kind else {}
    return lambda: closedsets.mine(data, min_support=MIN_SUPPORTS[_get_shape(kind)], **options)


def iter_python_rows(name_filter: str) -> Iterator[list[object]]:
    result_counts: dict[tuple[str, int], object] = {}
    for kind in (kind for kind in PYTHON_DATA if name_filter in kind):
        row: list[object] = [kind]
        for cell_count in (SMALL_CELLS, LARGE_CELLS):
            run = time_warm_call(prepare_python_call, kind, cell_count)
            expected = result_counts.setdefault((_get_shape(kind), cell_count), run.value)
            check_equal(f"result count for {kind}", run.value, expected)
            row.append(format_seconds(run.seconds))
        yield row


def prepare_groupby_and_pyfim(path: str) -> Callable[[], object]:
    import fim
    import pandas as pd

    def mine_csv() -> object:
        baskets = pd.read_csv(path).groupby("order", sort=False)["item"].agg(list).tolist()
        min_count = math.ceil(MIN_SUPPORTS["orders"] * len(baskets))
        return fim.fpgrowth(baskets, target="c", supp=-min_count, report="a")

    return mine_csv


def prepare_frequent_itemsets(miner: str) -> Callable[[], object]:
    frame, support = _generate_python_data("pandas, one-hot", LARGE_CELLS), MIN_SUPPORTS["flags"]
    if miner == "mlxtend":
        from mlxtend.frequent_patterns import fpgrowth

        return lambda: fpgrowth(frame, support, use_colnames=True)
    import closedsets

    return lambda: closedsets.mine(frame, min_support=support, kind="frequent").to_pandas()


def iter_peer_rows(bench: Bench) -> Iterator[list[object]]:
    def format_row(
        name: str, own: Measurement, count: object, peer_name: str, peer: Measurement, target: int
    ) -> list[object]:
        check_equal(f"result count for {name}", count, peer.value)
        ratio = peer.seconds / own.seconds
        timings = [format_seconds(own.seconds), peer_name, format_seconds(peer.seconds)]
        return [name, count, *timings, format_ratio(ratio), format_min_target(ratio, target)]

    own, count = time_file(bench, "CSV, long", LARGE_CELLS)
    path = ensure_format_file(bench, "CSV, long", LARGE_CELLS)
    peer = time_warm_call(prepare_groupby_and_pyfim, path, once=True)
    yield format_row("Long CSV, 10 million rows", own, count, "pandas groupby, pyfim", peer, 5)
    own = time_warm_call(prepare_frequent_itemsets, "closedsets")
    peer = time_warm_call(prepare_frequent_itemsets, "mlxtend", once=True)
    yield format_row(
        "One-hot frame, 10 million cells", own, own.value, "mlxtend fpgrowth", peer, 20
    )


def main() -> None:
    parser = make_parser(__doc__)
    tables = ["peers", "files", "python", "limits"]
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--only", default="", help="only the formats with this in their name")
    options = parser.parse_args()
    sizes = ["10 thousand cells", "10 million cells"]
    with open_bench(options) as bench:
        if "peers" in options.tables:
            columns = ["Input", "Itemsets", "closedsets", "Peer", "Its time", "Ratio", "Target"]
            print_table("From a table to a result", columns, iter_peer_rows(bench))
        if "files" in options.tables:
            columns = ["Format", *sizes, "Beside FIMI", "Peak memory"]
            print_table("Files, by the command", columns, iter_file_rows(bench, options.only))
        if "python" in options.tables:
            print_table(
                "Python data, by one call", ["Data", *sizes], iter_python_rows(options.only)
            )
        if "limits" in options.tables:
            report_limits(bench)


if __name__ == "__main__":
    main()
