"""Time maximal itemsets against LCM and pyfim, and the overhead of --top."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import geometric_mean

from scripts.bench.measure import (
    TIMEOUT,
    BenchmarkError,
    Measurement,
    build_command,
    measure_fastest,
    run_command,
)
from scripts.bench.peers import time_fastest_algorithm, time_mine
from scripts.bench.tables import (
    format_max_target,
    format_min_target,
    format_ratio,
    format_seconds,
    print_table,
)
from scripts.bench.warm import time_warm_call
from scripts.bench.workloads import (
    LARGE_DATASETS,
    Bench,
    Workload,
    check_equal,
    count_itemsets,
    make_parser,
    open_bench,
)

TOP = 1000
type Rows = Iterator[list[object]]


def read_baskets(path: str) -> list[list[str]]:
    """Read the FIMI or CSV file `path` as lists of labels."""
    with open(path, encoding="utf-8") as lines:
        return [line.strip().split("," if path.endswith(".csv") else None) for line in lines]


def prepare_pyfim_maximal(path: str, algorithm: str, min_count: int) -> Callable[[], object]:
    import fim

    mine = getattr(fim, algorithm)
    return lambda: mine(read_baskets(path), target="m", supp=-min_count, report="a")


def _time_pyfim(workload: Workload, timeout: float) -> Measurement | None:
    def measure(algorithm: str, timeout: float) -> Measurement:
        arguments = workload.path, algorithm, workload.min_count
        return time_warm_call(prepare_pyfim_maximal, *arguments, once=True, timeout=timeout)

    return time_fastest_algorithm(measure, ["fpgrowth", "eclat"], timeout)


def iter_maximal_rows(bench: Bench, workloads: list[Workload]) -> Rows:
    output, ratios = bench.scratch_directory / "out.dat", []
    for workload in workloads:
        own = time_mine(workload.path, workload.min_count, output, "--kind=maximal", "--unsorted")
        maximal_count, lcm = count_itemsets(output), None
        if bench.lcm:
            digest = bench.checks_digests and bench.compute_digest(output)
            command = [bench.lcm, "Mf_", workload.path, workload.min_count, output]
            lcm = measure_fastest(partial(run_command, command))
            check_equal(
                f"number of maximal sets for {workload}", maximal_count, count_itemsets(output)
            )
            check_equal(
                f"digest for {workload}",
                digest,
                bench.checks_digests and bench.compute_digest(output),
            )
        pyfim = _time_pyfim(workload, 1.2 * lcm.seconds + 3 if lcm else TIMEOUT)
        if pyfim:
            check_equal(f"number of maximal sets for {workload}", maximal_count, pyfim.value)
        if not (peers := [peer.seconds for peer in (lcm, pyfim) if peer]):
            raise BenchmarkError(
                f"pyfim exceeded its limits on {workload}. Skip it with --workloads."
            )
        ratios.append(min(peers) / own.seconds)
        peer_cells = [
            format_seconds(lcm.seconds) if lcm else "",
            format_seconds(pyfim.seconds) if pyfim else "stopped",
        ]
        yield [
            workload,
            maximal_count,
            *peer_cells,
            format_seconds(own.seconds),
            format_ratio(ratios[-1]),
            "",
        ]
    mean = geometric_mean(ratios)
    yield ["Geometric mean", "", "", "", "", format_ratio(mean), format_min_target(mean, 2)]


def iter_top_rows(bench: Bench, workloads: list[Workload]) -> Rows:
    top_file, threshold_file = (
        bench.scratch_directory / "top.dat",
        bench.scratch_directory / "given.dat",
    )
    for workload in workloads:
        top = measure_fastest(
            partial(run_command, build_command("mine", workload.path, "--top", TOP, "-o", top_file))
        )
        min_count = int(top_file.read_text().rpartition("(")[2].rstrip(")\n"))
        threshold_run = time_mine(workload.path, min_count, threshold_file)
        if top_file.read_bytes() != threshold_file.read_bytes():
            raise BenchmarkError(
                f"--top {TOP} and --min-count {min_count} differ on {workload.name}."
            )
        ratio = top.seconds / threshold_run.seconds
        cells = [
            format_seconds(top.seconds),
            format_seconds(threshold_run.seconds),
            format_ratio(ratio),
            format_max_target(ratio, 2),
        ]
        yield [workload.name, min_count, *cells]


def main() -> None:
    sections = ["maximal", "top"]
    parser = make_parser(__doc__)
    parser.add_argument("--sections", nargs="+", choices=sections, default=sections)
    parser.add_argument("--workloads", nargs="+", choices=LARGE_DATASETS, default=LARGE_DATASETS)
    options = parser.parse_args()
    with open_bench(options) as bench:
        workloads = [bench.get_workload(name) for name in options.workloads]
        tables = {
            "maximal": (
                "Maximal sets against the faster of LCM and pyfim",
                ["Data, min count", "Maximal sets", "LCM", "pyfim", "closedsets"],
                iter_maximal_rows(bench, workloads),
            ),
            "top": (
                f"--top {TOP} against a run that is given its threshold",
                ["Data", "Final min count", "--top", "--min-count"],
                iter_top_rows(bench, workloads),
            ),
        }
        for title, columns, rows in map(tables.__getitem__, options.sections):
            print_table(title, [*columns, "Ratio", "Target"], rows)


if __name__ == "__main__":
    main()
