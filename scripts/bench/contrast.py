"""Time contrast mining against pysubgroup, against plain counting, and at ten times the rows."""

import csv
import json
import shlex
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import closedsets
from scripts.bench.measure import ROOT, measure_alternately, run_command
from scripts.bench.tables import (
    format_max_target,
    format_min_target,
    format_ratio,
    format_seconds,
    print_table,
)
from scripts.bench.warm import time_warm_call
from scripts.bench.workloads import Bench, check_equal, make_parser, open_bench

TOP, ALPHA = 100, 0.05
UNLIMITED_DEPTH = 100
PEER_ALGORITHMS = ("SimpleDFS", "DFS", "BestFirstSearch", "Apriori")

type Rows = Iterator[list[object]]


class LabelledData(NamedTuple):
    """A one-hot CSV file, from which both sides start, and the name of its target column."""

    name: str
    path: Path
    target: str
    peer_depth: int


def write_one_hot(source: Path, options: dict[str, Any], target: str, path: Path) -> None:
    """Write the items of `source`, without the other values of the target's column, to `path`."""
    items = closedsets.mine(source, min_count=1, kind="frequent", max_length=1, **options)
    frame = pd.DataFrame(items.transform(source).toarray(), columns=[row.items[0] for row in items])
    prefix = target.partition("=")[0] + "="
    others = [name for name in frame if name.startswith(prefix) and name != target]
    frame.drop(columns=others).to_csv(path, index=False)


def prepare_data(bench: Bench) -> list[LabelledData]:
    """Return mushrooms and adult, with the options of their expected results, and chess."""
    table = bench.get_shared_file("data/labelled/expected.tsv")
    sources = []
    with table.open() as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            arguments, options = shlex.split(row["options"]), dict[str, Any]()
            for flag, value in zip(arguments[::2], arguments[1::2], strict=True):
                options.setdefault(flag.removeprefix("--"), []).append(value)
            options["layout"], target = options["layout"][0], options.pop("target")[0]
            sources.append((table.parent / row["file"], options, target, UNLIMITED_DEPTH))
    sources.append((bench.get_dataset("chess"), {"exclude": "75"}, "74", 6))
    data = []
    for source, options, target, depth in sources:
        name = source.name.partition(".")[0]
        write = partial(write_one_hot, source, options | {"quiet": True}, target)
        data.append(
            LabelledData(name, bench.ensure_file(f"{name}-one-hot.csv", write), target, depth)
        )
    return data


def _read_frame(path: str, copies: int = 1) -> pd.DataFrame:
    return pd.concat([pd.read_csv(path)] * copies, ignore_index=True)


def prepare_contrast(path: str, copies: int, options: dict[str, Any]) -> Callable[[], object]:
    """Return a call of `closedsets.contrast` on that many `copies` of the table at `path`."""
    frame = _read_frame(path, copies)
    return lambda: closedsets.contrast(frame, quiet=True, **options)


def prepare_count(path: str, target: str, min_count: int) -> Callable[[], object]:
    """Return a call that counts the closed itemsets of the table at `path`, without `target`."""
    frame = _read_frame(path)
    return lambda: closedsets.mine(frame, min_count=min_count, exclude=target, count=True)


def iter_peer_rows(data: list[LabelledData], python: Path, timeout: float) -> Rows:
    """Compare `top` with the fastest of pysubgroup's exact searches, run by `python`."""
    for name, path, target, depth in data:
        own = time_warm_call(prepare_contrast, path, 1, {"target": target, "top": TOP})
        best_wracc = closedsets.contrast(_read_frame(str(path)), target=target, top=1)[0].wracc
        seconds, fastest = timeout, "none finished"
        for algorithm in PEER_ALGORITHMS:
            command = [python, ROOT / "scripts/bench/pysubgroup_top.py", path, target, algorithm]
            stdout = run_command([*command, TOP, depth, seconds]).stdout
            peer = json.loads(stdout.splitlines()[-1])  # Apriori prints its progress too.
            if peer:
                if depth == UNLIMITED_DEPTH:
                    check_equal(f"best WRAcc on {name}", round(peer["wracc"] - best_wracc, 9), 0)
                seconds, fastest = peer["seconds"], algorithm
        ratio = seconds / own.seconds
        cells = [format_seconds(seconds), format_seconds(own.seconds), format_ratio(ratio)]
        yield [f"{name}: `top={TOP}`, pysubgroup ({fastest})", *cells, format_min_target(ratio, 20)]


def iter_own_rows(data: list[LabelledData]) -> Rows:
    """Compare `alpha` with counting, and `top` on ten copies of the rows with one."""
    for name, path, target, depth in data:
        top_call = partial(time_warm_call, prepare_contrast, path)
        options: dict[str, Any] = {"target": target, "top": TOP}
        pairs = {
            "ten times the rows, against one": (
                partial(top_call, 10, options),
                partial(top_call, 1, options),
                10,
            )
        }
        if depth == UNLIMITED_DEPTH:
            options = {"target": target, "alpha": ALPHA}
            min_count = closedsets.contrast(_read_frame(str(path)), **options).min_count
            count_call = partial(time_warm_call, prepare_count, path, target, min_count)
            pairs[f"`alpha={ALPHA}`, against counting"] = (
                partial(top_call, 1, options),
                count_call,
                4,
            )
        for description, (first, second, max_ratio) in pairs.items():
            times = [run.seconds for run in measure_alternately(first, second, max_runs=2)]
            ratio = times[0] / times[1]
            cells = [*map(format_seconds, times), format_ratio(ratio)]
            yield [f"{name}: {description}", *cells, format_max_target(ratio, max_ratio)]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--pysubgroup", type=Path, help="a Python program that can import it")
    parser.add_argument(
        "--timeout", type=float, default=60, help="seconds for each of its searches"
    )
    options = parser.parse_args()
    columns = ["Work", "First", "Second", "Ratio", "Target"]
    with open_bench(options) as bench:
        data = prepare_data(bench)
        print_table("Contrast mining, in a warm process", columns, iter_own_rows(data))
        if options.pysubgroup:
            rows = iter_peer_rows(data, options.pysubgroup, options.timeout)
            print_table("Contrast mining against pysubgroup", columns, rows)


if __name__ == "__main__":
    main()
