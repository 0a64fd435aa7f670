"""Measure the report: its size, the time to write and load it, and the time of a selection."""

import shutil
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from scripts.bench.measure import BenchmarkError, build_command, run_command
from scripts.bench.tables import format_mebibytes, format_seconds, format_target, print_table
from scripts.bench.workloads import Bench, make_parser, open_bench

MAX_PAGE_BYTES, MAX_FILTER_SECONDS = 10**7, 0.2
_RETAIL_OPTIONS = ("--basket", "InvoiceNo", "--item", "Description")
# Each is a file under the shared data directory, and the options for it.
WORKLOADS = {
    "online-retail, 30": ("real/online-retail", *_RETAIL_OPTIONS, "--min-count", 30),
    "retail, 4": ("fimi/retail.dat.gz", "--min-count", 4),
    "T10I4D100K, 3": ("fimi/T10I4D100K.dat.gz", "--min-count", 3),
    "mushroom, 20": ("fimi/mushroom.dat.gz", "--min-count", 20),
    "chess, 1,500": ("fimi/chess.dat.gz", "--min-count", 1500),
}
_SELECTED_RANKS = (0, 1, 7, 14)
_CLICK_AND_PAINT = """async (selector) => {
  document.querySelector(selector).click();
  await new Promise(requestAnimationFrame);
  await new Promise((resolve) => setTimeout(resolve));
}"""


def measure_page(browser: Browser, path: Path) -> tuple[list[str], float, float]:
    """Return the page's numbers of rules and itemsets, its load time and its slowest selection.

    The times are CPU times of the page's main thread. Each selection is also cleared again.
    """
    with browser.new_page() as page:
        devtools = page.context.new_cdp_session(page)

        def get_cpu_seconds() -> float:
            metrics = devtools.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

        devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.goto(path.as_uri())
        page.wait_for_selector("body[aria-busy=false]")
        load_seconds = get_cpu_seconds()
        positions = (page.inner_text(f"#{table} .position") for table in ("rules", "itemsets"))
        row_counts = [position.split()[-1] for position in positions]
        times = [get_cpu_seconds()]
        for rank in _SELECTED_RANKS:
            for selector in f'[data-item="{rank}"]', ".chip":
                page.evaluate(_CLICK_AND_PAINT, selector)
                times.append(get_cpu_seconds())
        return row_counts, load_seconds, max(end - start for start, end in pairwise(times))


def iter_rows(bench: Bench, browser: Browser, names: list[str]) -> Iterator[list[object]]:
    """Yield a table row for each of the workloads `names`."""
    output = bench.scratch_directory / "report.html"
    for name in names:
        source, *options = WORKLOADS[name]
        path = bench.get_shared_file(f"data/{source}")
        measurement = run_command(build_command("report", path, *options, "-o", output))
        row_counts, load_seconds, filter_seconds = measure_page(browser, output)
        size = output.stat().st_size
        is_met = size < MAX_PAGE_BYTES and filter_seconds < MAX_FILTER_SECONDS
        yield [
            name,
            *row_counts,
            format_seconds(measurement.seconds),
            format_mebibytes(measurement.peak_bytes),
            f"{size / 10**6:.1f} MB",
            format_seconds(load_seconds),
            format_seconds(filter_seconds),
            format_target(is_met, "10 MB, 0.2 s"),
        ]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    options = parser.parse_args()
    with open_bench(options) as bench, sync_playwright() as playwright:
        if not (chromium := shutil.which("chromium")):
            raise BenchmarkError("chromium is not on PATH.")
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        columns = ["Data, min count", "Rules", "Itemsets", "Write", "Peak memory", "Size", "Load"]
        rows = iter_rows(bench, browser, options.workloads)
        print_table("The report", [*columns, "Slowest selection", "Target"], rows)


if __name__ == "__main__":
    main()
