"""Measure the peak memory on small files that expand enormously when they are decoded."""

import gzip
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from scripts.bench.measure import MIB, run_command
from scripts.bench.tables import format_mebibytes, format_memory_target, format_seconds, print_table
from scripts.bench.warm import time_warm_call
from scripts.bench.workloads import Bench, check_equal

_LIMIT_MEBIBYTES = 256
# `run_command` would treat the exit status of a rejected input as a failure.
_PRINT_STATUS = "import sys, closedsets.cli.main as cli; print(cli.run_command(sys.argv[1:]))"
_LONG = ("--basket", "order", "--item", "item")


def _write_dictionary_parquet(row_count: int, label_bytes: int, path: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    labels = [f"{index}-".ljust(label_bytes, "x") for index in range(50)]
    indices = np.random.default_rng(0).integers(0, len(labels), row_count)
    items = pa.DictionaryArray.from_arrays(indices, labels)
    # Without the Arrow schema, a reader sees a plain string column.
    table = pa.table({"order": np.arange(row_count) // 4, "item": items})
    pq.write_table(table, path, store_schema=False)


def _write_stray_cell(path: str) -> None:
    import openpyxl

    workbook = openpyxl.Workbook()
    workbook.active.append(["a", "b"])
    workbook.active["Z1048576"] = "stray"
    workbook.save(path)


def _write_comments(path: str) -> None:
    Path(path).write_bytes(gzip.compress(b"% a comment\n" * MIB) * 40)


# For each case: its file name, its writer, its options, and the expected exit status.
CASES: dict[str, tuple[str, Callable[[str], None], tuple[str, ...], int]] = {
    "Parquet: a million lines, 50 labels of 200 bytes": (
        "labels-200.parquet",
        partial(_write_dictionary_parquet, 1_000_000, 200),
        _LONG,
        0,
    ),
    "Parquet: 100,000 lines, 50 labels of 10,000 bytes": (
        "labels-10000.parquet",
        partial(_write_dictionary_parquet, 100_000, 10_000),
        _LONG,
        0,
    ),
    "xlsx: a stray cell at Z1048576": ("stray-cell.xlsx", _write_stray_cell, (), 2),
    "arff.gz: 500 MB of comments": ("comments.arff.gz", _write_comments, (), 2),
}


def prepare_writer(name: str, path: str) -> Callable[[], object]:
    return partial(CASES[name][1], path)


def _iter_rows(bench: Bench) -> Iterator[list[object]]:
    for name, (filename, _, options, expected_status) in CASES.items():
        path = bench.ensure_file(filename, partial(time_warm_call, prepare_writer, name, once=True))
        limit = f"--memory={_LIMIT_MEBIBYTES}M"
        arguments = "mine", path, *options, "--min-support=1%", "--count", limit
        run = run_command([sys.executable, "-c", _PRINT_STATUS, *arguments])
        check_equal(f"exit status for {name}", int(run.stdout.split()[-1]), expected_status)
        yield [
            name,
            "rejected" if expected_status else "mined",
            format_seconds(run.seconds),
            format_mebibytes(run.peak_bytes),
            format_memory_target(run.peak_bytes, _LIMIT_MEBIBYTES * MIB),
        ]


def report_limits(bench: Bench) -> None:
    columns = ["Input", "Outcome", "Time", "Peak", "Limit"]
    print_table("Small files that expand when decoded", columns, _iter_rows(bench))
