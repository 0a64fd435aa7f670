"""Benchmarks of everything but the search: start-up, reading, and the local mrjob runner."""

import sys
from collections.abc import Iterator

from scripts.bench import stages
from scripts.bench.comparison import make_command_contender
from scripts.bench.measure import (
    ROOT,
    Command,
    build_command,
    measure_alternately,
    measure_fastest,
    run_command,
)
from scripts.bench.peers import time_mine, write_tiny_input
from scripts.bench.tables import format_max_target, format_ratio, format_seconds, print_table
from scripts.bench.warm import time_warm_call
from scripts.bench.workloads import Bench

type Rows = Iterator[list[object]]

LARGE_DATASET = "documents-200k"


def measure_local_runner(bench: Bench) -> Rows:
    """Compare `-r local`, less its fixed cost, with the embedded engine."""
    workload, output = bench.get_workload(LARGE_DATASET), bench.scratch_directory / "out.dat"
    fixed = time_mine(write_tiny_input(bench), 2, output, "-r", "local").seconds
    local = make_command_contender("-r", "local")(bench, workload).seconds
    embedded = make_command_contender()(bench, workload).seconds
    label = f"`-r local` on {LARGE_DATASET}, less {format_seconds(fixed)} for ten lines"
    yield _format_row(label, local - fixed, "embedded", embedded, max_ratio=4)


def measure_reading(bench: Bench) -> Rows:
    """Compare reading and counting items with `wc -w`."""
    workload = bench.get_workload(LARGE_DATASET)
    word_count = ["wc", "-w", workload.path]
    baseline = measure_fastest(lambda: run_command(word_count, env={"LC_ALL": "C"})).seconds
    stage = time_warm_call(stages.prepare_item_counting, workload.path, workload.min_count).seconds
    label = f"Reading and counting {LARGE_DATASET}, warm"
    yield _format_row(label, stage, "`wc -w`", baseline, max_ratio=1)
    process = time_mine(workload.path, 10**9, bench.scratch_directory / "out.dat").seconds
    yield _format_row("The whole process, with no frequent item", process, "`wc -w`", baseline)


def measure_start_up(bench: Bench) -> Rows:
    """Compare the shortest commands with starting Python."""
    output = bench.scratch_directory / "out.dat"
    mine = build_command("mine", ROOT / "examples/groceries.dat", "--min-count=5", "-o", output)
    yield _compare_with_python("50 baskets, whole process", mine, "import numpy", max_ratio=1.6)
    yield _compare_with_python("`closedsets --help`", build_command("--help"), "pass", max_ratio=8)


OVERHEADS = {
    "local": measure_local_runner,
    "reading": measure_reading,
    "start-up": measure_start_up,
}


def report_overheads(bench: Bench, names: list[str]) -> None:
    """Measure the entries `names` of `OVERHEADS`, and print them as one table."""
    if names:
        columns = ["Measurement", "Time", "Baseline", "Baseline time", "Ratio", "Target"]
        print_table("Overheads", columns, (row for name in names for row in OVERHEADS[name](bench)))


def _compare_with_python(
    label: str, command: Command, program: str, max_ratio: float
) -> list[object]:
    python = [sys.executable, "-c", program]
    measurement, baseline = measure_alternately(
        lambda: run_command(command), lambda: run_command(python), max_runs=20
    )
    baseline_label = f'`python -c "{program}"`'
    return _format_row(label, measurement.seconds, baseline_label, baseline.seconds, max_ratio)


def _format_row(
    label: str,
    seconds: float,
    baseline_label: str,
    baseline_seconds: float,
    max_ratio: float | None = None,
) -> list[object]:
    ratio = seconds / baseline_seconds
    target = format_max_target(ratio, max_ratio) if max_ratio else ""
    baseline = [baseline_label, format_seconds(baseline_seconds)]
    return [label, format_seconds(seconds), *baseline, format_ratio(ratio), target]
