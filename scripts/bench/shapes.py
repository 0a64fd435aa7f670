"""Time closedsets, LCM and pyfim on generated data of many shapes; list the worst ratio first."""

import sys
from dataclasses import dataclass
from fnmatch import fnmatch
from statistics import geometric_mean

from scripts.bench import calls
from scripts.bench.generators import generate_dataset
from scripts.bench.peers import time_lcm, time_mine, time_pyfim
from scripts.bench.tables import format_ratio, format_seconds, print_table
from scripts.bench.warm import time_warm_call
from scripts.bench.workloads import Bench, check_equal, count_itemsets, make_parser, open_bench

# By shape: the basket count at 1x, then a high and a low minimum count at 1x and at 10x.
# LCM takes seconds on each case.
GRID = {
    "uniform": (100_000, (11, 2), (300, 20)),
    "skewed": (80_000, (3, 2), (800, 40)),
    "dense": (20_000, (1_700, 900), (50_000, 30_000)),
    "long": (2_500, (280, 180), (4_500, 2_800)),
    "census": (15_000, (5_800, 4_500), (80_000, 66_000)),
    "accidents": (30_000, (7_000, 5_000), (105_000, 70_000)),
    "clicks": (120_000, (24, 10), (2_400, 300)),
    "duplicates": (40_000, (100, 35), (1_500, 350)),
}


@dataclass(frozen=True)
class ShapeCase:
    name: str
    shape: str
    basket_count: int
    min_count: int


CASES = [
    ShapeCase(f"{shape}-{scale}x-{level}", shape, rows * scale, min_count)
    for shape, (rows, *thresholds) in GRID.items()
    for scale, min_counts in zip((1, 10), thresholds, strict=True)
    for level, min_count in zip(("high", "low"), min_counts, strict=True)
]


@dataclass(frozen=True)
class ShapeResult:
    case: ShapeCase
    closed_count: int
    seconds: dict[str, tuple[float, float | None]]  # by peer: our time, and its time or None

    def compute_ratios(self) -> dict[str, float]:
        return {
            peer: peer_seconds / own_seconds
            for peer, (own_seconds, peer_seconds) in self.seconds.items()
            if peer_seconds
        }

    def format_row(self) -> list[object]:
        cells: list[object] = [
            self.case.name,
            self.case.basket_count,
            self.case.min_count,
            self.closed_count,
        ]
        for own_seconds, peer_seconds in self.seconds.values():
            peer = (
                [format_seconds(peer_seconds), format_ratio(peer_seconds / own_seconds)]
                if peer_seconds
                else ["stopped", ""]
            )
            cells += [format_seconds(own_seconds), *peer]
        return cells


def measure_case(bench: Bench, case: ShapeCase, pyfim_timeout: float) -> ShapeResult:
    """Time all miners on `case`, and check that their result counts agree."""
    path = generate_dataset(bench, case.shape, case.basket_count)
    output = bench.scratch_directory / "out.dat"
    command = time_mine(path, case.min_count, output, "--unsorted", runs=2)
    closed_count = count_itemsets(output)
    pairs: dict[str, tuple[float, float | None]] = {}
    if bench.lcm:
        pairs["LCM"] = command.seconds, time_lcm(bench, path, case.min_count, output, 1).seconds
        check_equal(f"number of results for {case.name}", closed_count, count_itemsets(output))
    if pyfim_timeout:
        call = time_warm_call(
            calls.prepare_mine, path, {"min_count": case.min_count, "count": True}
        )
        check_equal(f"count from Python for {case.name}", call.value, closed_count)
        peer = time_pyfim(path, case.min_count, closed_count, count=True, timeout=pyfim_timeout)
        pairs["pyfim"] = call.seconds, peer.seconds if peer else None
    result = ShapeResult(case, closed_count, pairs)
    print(*result.format_row(), sep="\t", file=sys.stderr)
    return result


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument(
        "cases",
        nargs="*",
        default=["*"],
        help=f"patterns over SHAPE-1x|10x-high|low; the shapes are {', '.join(GRID)}",
    )
    parser.add_argument("--pyfim-timeout", type=float, default=15, help="in seconds; 0 skips pyfim")
    options = parser.parse_args()
    cases = [
        case
        for case in CASES
        if any(fnmatch(case.name, f"{pattern}*") for pattern in options.cases)
    ]
    if not cases:
        parser.error("No case name matches.")
    with open_bench(options) as bench:
        results = [measure_case(bench, case, options.pyfim_timeout) for case in cases]
    results.sort(key=lambda result: min(result.compute_ratios().values(), default=float("inf")))
    columns = ["Case", "Baskets", "Min count", "Closed sets"]
    for peer in results[0].seconds:
        columns += ["Command" if peer == "LCM" else "Call", peer, "Speed-up"]
    print_table(
        "Generated data, worst ratio first", columns, (result.format_row() for result in results)
    )
    for peer in results[0].seconds:
        all_ratios = (result.compute_ratios().get(peer) for result in results)
        if ratios := list(filter(None, all_ratios)):
            mean = format_ratio(geometric_mean(ratios))
            print(f"\nOver {peer}: geometric mean {mean} on the {len(ratios)} cases it finished.")


if __name__ == "__main__":
    main()
