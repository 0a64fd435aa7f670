"""Time the searches that must not enumerate every closed set, and those on wide tables."""

import csv
import gzip
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

lazy import fim

from scripts.bench.calls import prepare_mine, prepare_pyfim, read_lists
from scripts.bench.measure import Measurement, measure_alternately
from scripts.bench.peers import time_fastest_algorithm, time_mine
from scripts.bench.tables import (
    format_max_target,
    format_min_target,
    format_ratio,
    format_seconds,
)
from scripts.bench.warm import time_warm_call
from scripts.bench.workloads import (
    Bench,
    Workload,
    check_equal,
    count_itemsets,
)
lazy import closedsets

type Rows = Iterator[list[object]]

LOW_MIN_COUNTS = {"chess": 32, "BMS-WebView-1": 2}
PEER_TIMEOUT = 120.0
MIN_SPEEDUP = MAX_SLOWDOWN = 2


def prepare_pyfim_frequent(
    path: str, algorithm: str, min_count: int, max_length: int
) -> Callable[[], object]:
    """Return a call of pyfim's `algorithm` that lists the frequent sets up to `max_length`."""
    baskets, mine = read_lists(path), getattr(fim, algorithm)
    return lambda: mine(baskets, target="s", supp=-min_count, zmax=max_length, report="a")


def prepare_pyfim_rules(
    path: str, algorithm: str, min_count: int, max_length: int
) -> Callable[[], object]:
    """Like `prepare_pyfim_frequent`, for rules with one consequent and a confidence of 50%."""
    baskets, mine = read_lists(path), getattr(fim, algorithm)
    options = {"zmin": 2, "zmax": max_length, "conf": 50, "mode": "o", "report": "aC"}
    return lambda: mine(baskets, target="r", supp=-min_count, **options)


def prepare_rules(path: str, min_count: int, max_length: int) -> Callable[[], object]:
    """Return a call that finds the same rules as `prepare_pyfim_rules`."""
    baskets = read_lists(path)

    def find_rules() -> object:
        result = closedsets.mine(
            baskets, min_count=min_count, kind="frequent", max_length=max_length, unsorted=True
        )
        return result.rules(0.5, max_length=max_length, max_consequent=1, unsorted=True)

    return find_rules


def _time_pyfim(
    prepare: Callable[..., Any], algorithms: list[str], path: Path, *arguments: object, once: bool
) -> Measurement | None:
    def measure(algorithm: str, timeout: float) -> Measurement:
        return time_warm_call(prepare, path, algorithm, *arguments, once=once, timeout=timeout)

    return time_fastest_algorithm(measure, algorithms, PEER_TIMEOUT)


def _compare_with_peer(name: str, peer: Measurement | None, ours: Measurement) -> list[object]:
    """Return a row for the results of `ours` and of `peer`, which is None if it timed out."""
    if peer is None:
        return [name, ours.value, "stopped", format_seconds(ours.seconds), "", ""]
    check_equal(f"result count for {name}", ours.value, peer.value)
    ratio = peer.seconds / ours.seconds
    times = map(format_seconds, (peer.seconds, ours.seconds))
    return [name, ours.value, *times, format_ratio(ratio), format_min_target(ratio, MIN_SPEEDUP)]


def iter_length_rows(bench: Bench) -> Rows:
    """Compare short frequent sets and rules with the faster of pyfim's eclat and fpgrowth."""
    time_peer = partial(_time_pyfim, once=False)
    algorithms = ["eclat", "fpgrowth"]
    for name, min_count in LOW_MIN_COUNTS.items():
        path = bench.get_dataset(name)
        for length in 2, 3:
            label = f"{name}, {min_count}, at most {length} items"
            options = {"min_count": min_count, "kind": "frequent", "max_length": length}
            yield _compare_with_peer(
                f"{label}: sets",
                time_peer(prepare_pyfim_frequent, algorithms, path, min_count, length),
                time_warm_call(prepare_mine, path, {**options, "unsorted": True}),
            )
            yield _compare_with_peer(
                f"{label}: rules",
                time_peer(prepare_pyfim_rules, algorithms, path, min_count, length),
                time_warm_call(prepare_rules, path, min_count, length),
            )


def _list_wide_workloads(bench: Bench) -> list[Workload]:
    def decompress(path: Path) -> None:
        source = bench.get_shared_file(f"data/wide/{path.name}.gz")
        path.write_bytes(gzip.decompress(source.read_bytes()))

    with bench.get_shared_file("data/wide/expected.tsv").open() as table:
        return [
            Workload(
                name, bench.ensure_file(f"{name}.dat", decompress), int(count), int(size), digest
            )
            for name, count, size, digest in list(csv.reader(table, delimiter="\t"))[1:]
        ]


def _time_closed_sets(workload: Workload, option: str) -> Measurement:
    options = {"min_count": workload.min_count, option: True}
    measurement = time_warm_call(prepare_mine, workload.path, options)
    check_equal(f"result count for {workload}", measurement.value, workload.closed_count)
    return measurement


def iter_wide_rows(bench: Bench) -> Rows:
    """Compare the gene tables with the faster of pyfim's carpenter and ista."""
    for workload in _list_wide_workloads(bench):
        for count in (True, False) if workload.digest else ():
            arguments = workload.path, workload.min_count, count
            yield _compare_with_peer(
                f"{workload}: {'counting' if count else 'listing'}",
                _time_pyfim(prepare_pyfim, ["carpenter", "ista"], *arguments, once=True),
                _time_closed_sets(workload, "count" if count else "unsorted"),
            )


def iter_context_rows(bench: Bench) -> Rows:
    """Compare counting the concepts of formal contexts with pyfim's eclat."""
    for workload in _list_wide_workloads(bench):
        if not workload.digest:
            peer = _time_pyfim(prepare_pyfim, ["eclat"], workload.path, 1, True, once=True)
            yield _compare_with_peer(str(workload), peer, _time_closed_sets(workload, "count"))


def iter_pruning_rows(bench: Bench) -> Rows:
    """Compare commands that can prune only indirectly with commands that find the same sets."""
    output = bench.scratch_directory / "out.dat"

    def measure(path: Path, min_count: int, *options: str) -> Measurement:
        measurement = time_mine(path, min_count, output, *options, runs=1)
        return Measurement(measurement.seconds, 0, 0, "", "", count_itemsets(output))

    long_set = " ".join(map(str, range(40)))
    ties = bench.scratch_directory / "ties.dat"
    ties.write_text(f"{long_set} a b\n" * 10 + "a\n" * 5 + "b\n" * 4)
    short_sets = partial(measure, bench.get_dataset("documents-200k"), 2000, "--max-length=2")
    cases = {
        "documents-200k, 2,000, `--max-length 2`: `--memory 256M` against the default": (
            partial(short_sets, "--memory=256M"),
            short_sets,
        ),
        "The same: `-r local` against one process": (
            partial(short_sets, "-r", "local"),
            short_sets,
        ),
        "Ten equal baskets of 42 items, `--kind frequent`: `--top 2` against its threshold": (
            partial(measure, ties, 1, "--kind=frequent", "--top=2"),
            partial(measure, ties, 14, "--kind=frequent"),
        ),
    }
    for name, measures in cases.items():
        first, second = measure_alternately(*measures)
        check_equal(f"result count for {name}", first.value, second.value)
        ratio, times = first.seconds / second.seconds, (first.seconds, second.seconds)
        cells = [*map(format_seconds, times), format_ratio(ratio)]
        yield [name, first.value, *cells, format_max_target(ratio, MAX_SLOWDOWN)]


PEER_COLUMNS = ["Data, min count", "Results", "pyfim", "closedsets", "Ratio", "Target"]
SEARCH_SECTIONS = {
    "length": ("Length limits against pyfim", PEER_COLUMNS, iter_length_rows),
    "wide": ("Few baskets and many items against pyfim", PEER_COLUMNS, iter_wide_rows),
    "contexts": ("Counting formal concepts against pyfim", PEER_COLUMNS, iter_context_rows),
    "pruning": (
        "Pruning under a memory limit, in jobs and for --top",
        ["Work", "Results", "Time", "Against", "Ratio", "Target"],
        iter_pruning_rows,
    ),
}
