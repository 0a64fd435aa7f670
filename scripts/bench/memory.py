"""Time and peak memory under a memory limit, on inputs and results far larger than the limit."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from scripts.bench.charts import draw_budgets
from scripts.bench.generators import (
    generate_dataset,
    generate_distinct_dataset,
    generate_huge_baskets,
)
from scripts.bench.measure import (
    MIB,
    BenchmarkError,
    LimitExceededError,
    Measurement,
    build_command,
    measure_fastest,
    run_command,
)
from scripts.bench.peers import run_with_new_output
from scripts.bench.tables import (
    format_max_target,
    format_mebibytes,
    format_memory_target,
    format_ratio,
    format_seconds,
    print_table,
)
from scripts.bench.workloads import Bench, check_equal, count_itemsets, make_parser, open_bench

type Rows = Iterator[list[object]]

# Memory limits are in MiB.
AMPLE_LIMIT = 16_384
CHART_LIMITS = [64, 128, 256, 1_024]
COLUMNS = ["Work", "Limit", "Results", "Partitions", "Time", "Peak", "Within", "Ratio", "Target"]
LCM_TIMEOUT, LCM_MEMORY_CAP = 900, 8_192 * MIB


@dataclass(frozen=True)
class MiningCase:
    """An input, its minimum count if there is one, and further options."""

    path: Path
    min_count: int | None
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        threshold = [f"{self.min_count:,}"] if self.min_count else []
        return ", ".join([self.path.stem, *threshold, *(f"`{option}`" for option in self.options)])


@dataclass(frozen=True)
class LimitedRun:
    """The measurement of `case` under `limit`, and the SHA-256 digest of its output."""

    case: MiningCase
    limit: int
    algorithm: str
    measurement: Measurement
    digest: str

    @property
    def result_count(self) -> int:
        return self._parse_summary(r"\w+ itemset")

    def format_row(self, baseline: LimitedRun | None = None, max_ratio: float = 0) -> list[object]:
        """Return a table row, with the time relative to `baseline`."""
        seconds, peak_bytes = self.measurement.seconds, self.measurement.peak_bytes
        ratio = seconds / baseline.measurement.seconds if baseline else 0
        return [
            str(self.case) + ("" if self.algorithm == "dci" else f", {self.algorithm}"),
            f"{self.limit}M" if self.limit < 1_024 else f"{self.limit // 1_024}G",
            self.result_count,
            self.partition_count,
            format_seconds(seconds),
            format_mebibytes(peak_bytes),
            format_memory_target(peak_bytes, self.limit * MIB),
            format_ratio(ratio) if ratio else "",
            format_max_target(ratio, max_ratio) if max_ratio else "",
        ]

    @property
    def partition_count(self) -> int:
        return self._parse_summary("partitions") or 1

    def _parse_summary(self, noun_pattern: str) -> int:
        numbers = re.findall(rf"(\d[\d,]*) {noun_pattern}", self.measurement.stderr)
        return int(numbers[-1].replace(",", "")) if numbers else 0


def build_mine_command(case: MiningCase, limit: int, *options: object) -> list[object]:
    threshold = [f"--min-count={case.min_count}"] if case.min_count else []
    arguments = [case.path, *threshold, *case.options, f"--memory={limit}M", *options]
    return [*build_command("mine", *arguments)]


@cache
def measure_case(bench: Bench, case: MiningCase, limit: int, algorithm: str) -> LimitedRun:
    """Mine `case` under `limit` to out.dat. Below the ample limit, the bytes must be the same."""
    expected = None
    if (limit, algorithm) != (AMPLE_LIMIT, "dci"):
        expected = measure_case(bench, case, AMPLE_LIMIT, "dci").digest
    output = bench.scratch_directory / "out.dat"
    command = build_mine_command(case, limit, f"--algorithm={algorithm}", "-o", output)
    measurement = measure_fastest(lambda: run_with_new_output(command, output), max_runs=3)
    with output.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    check_equal(f"bytes for {case} with {algorithm} in {limit}M", digest, expected or digest)
    return LimitedRun(case, limit, algorithm, measurement, digest)


def compare_with_ample(bench: Bench, case: MiningCase, limit: int, max_ratio: float) -> Rows:
    """Yield the rows of `case` with ample memory and under `limit`."""
    ample = measure_case(bench, case, AMPLE_LIMIT, "dci")
    yield ample.format_row()
    yield measure_case(bench, case, limit, "dci").format_row(ample, max_ratio)


def compare_sizes(bench: Bench, small: MiningCase, large: MiningCase) -> Rows:
    """Yield the rows of `large`, which is ten times `small`, and its growth under 256M."""
    yield from compare_with_ample(bench, large, 256, max_ratio=2)
    baseline = measure_case(bench, small, 256, "dci")
    yield baseline.format_row()
    row = measure_case(bench, large, 256, "dci").format_row(baseline, 12)
    yield [f"{large.path.stem} against {small.path.stem}", *row[1:]]


def get_corpus(bench: Bench) -> MiningCase:
    return MiningCase(bench.get_dataset("documents-1600k"), 96_000)


def measure_large_input(bench: Bench) -> Rows:
    return compare_with_ample(bench, get_corpus(bench), 64, max_ratio=2)


def measure_large_result(bench: Bench) -> Rows:
    workload = bench.get_workload("chess", 700)
    case = MiningCase(workload.path, workload.min_count)
    result_count = measure_case(bench, case, AMPLE_LIMIT, "dci").result_count
    check_equal(f"result count for {case}", result_count, workload.closed_count)
    yield from compare_with_ample(bench, case, 64, max_ratio=2)


def measure_clopn(bench: Bench) -> Rows:
    baseline = measure_case(bench, get_corpus(bench), AMPLE_LIMIT, "dci")
    yield measure_case(bench, get_corpus(bench), 128, "clopn").format_row(baseline)


def measure_repeated(bench: Bench) -> Rows:
    def repeat_retail(copies: int) -> MiningCase:
        def write_copies(path: Path) -> None:
            with path.open("wb") as file:
                file.writelines(copies * [bench.get_dataset("retail").read_bytes()])

        return MiningCase(bench.ensure_file(f"retail-x{copies}.dat", write_copies), 10 * copies)

    return compare_sizes(bench, repeat_retail(5), repeat_retail(50))


def measure_generated(shape: str, basket_count: int, min_count: int, bench: Bench) -> Rows:
    """Compare `basket_count` baskets of `shape` at `min_count` with ten times both."""
    small, large = (
        MiningCase(generate_dataset(bench, shape, scale * basket_count), scale * min_count)
        for scale in (1, 10)
    )
    return compare_sizes(bench, small, large)


def measure_census(bench: Bench) -> Rows:
    case = MiningCase(generate_distinct_dataset(bench, "census", 2_500_000), 825_000)
    if measure_case(bench, case, AMPLE_LIMIT, "dci").result_count < 100_000:
        raise BenchmarkError(f"{case} has too few results. Lower its minimum count.")
    yield from compare_with_ample(bench, case, 256, max_ratio=2)


def measure_max_length(bench: Bench) -> Rows:
    case = MiningCase(bench.get_dataset("documents-200k"), 2_000, ("--max-length=2",))
    return compare_with_ample(bench, case, 256, max_ratio=2)


def measure_ties(bench: Bench) -> Rows:
    def write_singletons(path: Path) -> None:
        with path.open("w") as file:
            file.writelines(f"{item}\n" for item in range(1_000_000))

    case = MiningCase(bench.ensure_file("million-ties.dat", write_singletons), None, ("--top=10",))
    return compare_with_ample(bench, case, 512, max_ratio=2)


def measure_large_spill(bench: Bench) -> Rows:
    """Sort 4 GB of records: the results of chess, each with 220 more items of two bytes."""

    def write_padded(path: Path) -> None:
        padding = " ".join(map(str, range(100, 320)))
        lines = bench.get_dataset("chess").read_text().splitlines()
        path.write_text("".join(f"{line} {padding}\n" for line in lines))

    case = MiningCase(bench.ensure_file("chess-padded.dat", write_padded), 820)
    command = build_mine_command(case, 256, "--output-format=fimi", "-o", os.devnull)
    run = LimitedRun(case, 256, "dci", run_command(command), digest="")
    expected = int(run_command(build_mine_command(case, AMPLE_LIMIT, "--count")).stdout)
    check_equal(f"result count for {case}", run.result_count, expected)
    yield run.format_row()


def measure_huge_baskets(bench: Bench) -> Rows:
    case = MiningCase(generate_huge_baskets(bench, "documents-200k"), 12_000)
    dci = measure_case(bench, case, 512, "dci")
    yield dci.format_row()
    yield measure_case(bench, case, 512, "clopn").format_row(dci)
    yield from measure_lcm(bench, case, checks_digest=bench.checks_digests)


def measure_lcm(bench: Bench, case: MiningCase, checks_digest: bool = False) -> Rows:
    """Yield LCM's row for `case`, if LCM is given. `checks_digest` compares it with out.dat."""
    if not bench.lcm:
        return
    output = bench.scratch_directory / "lcm.dat"
    command = bench.build_lcm_command(case.path, case.min_count or 1, output)
    result_count = measure_case(bench, case, AMPLE_LIMIT, "dci").result_count
    try:
        run = run_command(command, LCM_TIMEOUT, LCM_MEMORY_CAP)
    except LimitExceededError:
        limits = f"{LCM_TIMEOUT} s or {format_mebibytes(LCM_MEMORY_CAP)}"
        yield [f"{case}, LCM", "", "", "", f"stopped at {limits}", "", "", "", ""]
        return
    check_equal(f"result count for {case}", result_count, count_itemsets(output))
    if checks_digest:
        actual = bench.compute_digest(bench.scratch_directory / "out.dat")
        check_equal(f"digest for {case}", actual, bench.compute_digest(output))
    cells = [format_seconds(run.seconds), format_mebibytes(run.peak_bytes)]
    yield [f"{case}, LCM", "", result_count, "", *cells, "", "", ""]


def measure_limits(bench: Bench) -> Rows:
    baseline = measure_case(bench, get_corpus(bench), AMPLE_LIMIT, "dci")
    for limit in CHART_LIMITS:
        yield measure_case(bench, get_corpus(bench), limit, "dci").format_row(baseline)


SECTIONS: dict[str, Callable[[Bench], Rows]] = {
    "large-input": measure_large_input,
    "large-result": measure_large_result,
    "clopn": measure_clopn,
    "repeated": measure_repeated,
    "short": partial(measure_generated, "short", 5_000_000, 20),
    "distinct": partial(measure_generated, "skewed", 500_000, 50),
    "census": measure_census,
    "max-length": measure_max_length,
    "ties": measure_ties,
    "large-spill": measure_large_spill,
    "huge-baskets": measure_huge_baskets,
    "limits": measure_limits,
    "lcm": lambda bench: measure_lcm(bench, get_corpus(bench)),
}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--sections", nargs="+", choices=list(SECTIONS), default=list(SECTIONS))
    parser.add_argument("--chart", type=Path, help="draw the limits to this .svg or .png file")
    options = parser.parse_args()
    with open_bench(options) as bench:
        rows = (row for name in options.sections for row in SECTIONS[name](bench))
        print_table("Mining under a memory limit", COLUMNS, rows)
        if options.chart:
            runs = [measure_case(bench, get_corpus(bench), limit, "dci") for limit in CHART_LIMITS]
            curves: dict[str, list[float]] = {
                "Time (s)": [run.measurement.seconds for run in runs],
                "Partitions": [run.partition_count for run in runs],
                "Peak memory (MiB)": [run.measurement.peak_bytes / MIB for run in runs],
            }
            draw_budgets(CHART_LIMITS, curves, options.chart)


if __name__ == "__main__":
    main()
