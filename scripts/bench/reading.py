"""Time runs in which reading dominates: a large file at a high threshold, and many small parts."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched, islice
from pathlib import Path

from scripts.bench.generators import generate_dataset
from scripts.bench.measure import Measurement, measure_alternately
from scripts.bench.peers import time_lcm, time_mine
from scripts.bench.tables import (
    format_max_target,
    format_min_target,
    format_ratio,
    format_seconds,
    print_table,
)
from scripts.bench.warm import time_warm_call
from scripts.bench.workloads import Bench, check_equal, count_itemsets

# For each shape, the basket count that gives about 300 MB, and a minimum count.
_LARGE_FILES = {"skewed": (5_000_000, 50_000), "uniform": (6_500_000, 78_000)}
_PART_COUNT, _BASKETS_PER_PART, _PARTS_MIN_COUNT = 20_000, 10, 2_000


def _iter_large_file_rows(bench: Bench) -> Iterator[list[object]]:
    outputs = bench.scratch_directory / "lcm.dat", bench.scratch_directory / "closedsets.dat"
    for shape, (basket_count, min_count) in _LARGE_FILES.items():
        path = generate_dataset(bench, shape, basket_count)
        peer, own = measure_alternately(
            partial(time_lcm, bench, path, min_count, outputs[0], runs=1),
            partial(time_mine, path, min_count, outputs[1], "--unsorted", runs=3),
        )
        expected, result_count = map(count_itemsets, outputs)
        check_equal(f"result count for {path.name}", result_count, expected)
        ratio = peer.seconds / own.seconds
        yield [
            f"{shape}, {path.stat().st_size / 1e6:.0f} MB, {min_count:,}",
            result_count,
            *(format_seconds(run.seconds) for run in (peer, own)),
            format_ratio(ratio),
            format_min_target(ratio, 6),
        ]


def _write_parts(source: Path, suffix: str, part_size: int, directory: Path) -> None:
    """Write the baskets of `source` to files of `part_size` baskets in `directory`."""
    directory.mkdir()
    with source.open() as lines:
        baskets = islice(lines, _PART_COUNT * _BASKETS_PER_PART)
        for index, part in enumerate(batched(baskets, part_size, strict=True)):
            text = "".join(part).replace(" ", "," if suffix == "csv" else " ")
            (directory / f"part-{index:05}.{suffix}").write_text(text)


def prepare_plain_read(directory: str) -> Callable[[], object]:
    """Return a call that only opens and reads each file in `directory`."""

    def read_files() -> int:
        byte_count = 0
        for name in os.listdir(directory):
            with open(os.path.join(directory, name), "rb") as file:
                byte_count += len(file.read())
        return byte_count

    return read_files


def _iter_part_rows(bench: Bench) -> Iterator[list[object]]:
    basket_count = _PART_COUNT * _BASKETS_PER_PART
    source = generate_dataset(bench, "uniform", basket_count)
    outputs = bench.scratch_directory / "parts.dat", bench.scratch_directory / "single.dat"
    for name, suffix in ("FIMI", "dat"), ("CSV", "csv"):
        parts, single = (
            bench.ensure_file(f"parts-{size}-{suffix}", partial(_write_parts, source, suffix, size))
            for size in (_BASKETS_PER_PART, basket_count)
        )
        runs: list[Measurement] = measure_alternately(
            partial(time_mine, parts, _PARTS_MIN_COUNT, outputs[0], runs=1),
            partial(time_mine, single, _PARTS_MIN_COUNT, outputs[1], runs=1),
            partial(time_warm_call, prepare_plain_read, parts, once=True),
        )
        check_equal(f"output for {parts.name}", *(output.read_bytes() for output in outputs))
        ratio = (runs[0].seconds - runs[1].seconds) / runs[2].seconds
        timings = (format_seconds(run.seconds) for run in runs)
        yield [name, *timings, format_ratio(ratio), format_max_target(ratio, 3)]


def report_large_files(bench: Bench) -> None:
    if bench.lcm:
        columns = ["Input", "Itemsets", "LCM", "closedsets", "Ratio", "Target"]
        print_table("A high threshold on a large file", columns, _iter_large_file_rows(bench))


def report_small_parts(bench: Bench) -> None:
    title = f"{_PART_COUNT:,} parts of {_BASKETS_PER_PART} baskets"
    columns = ["Format", "Parts", "One file", "Plain read", "Extra time over plain read", "Target"]
    print_table(title, columns, _iter_part_rows(bench))


READING_SECTIONS = {"large-files": report_large_files, "small-parts": report_small_parts}
