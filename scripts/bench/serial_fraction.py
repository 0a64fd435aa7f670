"""The serial fraction of a run: its share of CPU time on the main thread or holding the GIL.

A profiling timer interrupts whichever thread is using the CPU, so the result does not depend on how
many cores the machine has. The bound on the speed-up is a projection by Amdahl's law.
"""

import ctypes
import json
import os
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scripts.bench.generators import generate_dataset
from scripts.bench.measure import run_command
from scripts.bench.tables import format_ratio, format_target, print_table
from scripts.bench.workloads import Bench, make_parser, open_bench

THREADS = 16
MIN_SAMPLES = 1_000
COLUMNS = ["Work", "Samples", "Main thread", "GIL", "Serial", "Projected bound", "Target"]

_SAMPLE_SECONDS = 0.001
_PARALLEL, _MAIN_THREAD, _GIL = range(3)


class Case(NamedTuple):
    """A run of `closedsets mine`, and the largest acceptable serial fraction."""

    path: Path
    min_count: int
    options: tuple[str, ...] = ()
    output_name: str = "out.dat"
    max_fraction: float = 0.04


def list_cases(bench: Bench) -> dict[str, Case]:
    """Return the measured runs by name."""
    chess = bench.get_dataset("chess")
    short_baskets = generate_dataset(bench, "short", 5_000_000)
    return {
        "chess": Case(chess, 700),
        "connect": Case(bench.get_dataset("connect"), 5_000),
        "T10I4D100K": Case(bench.get_dataset("T10I4D100K"), 2),
        "documents": Case(bench.get_dataset("documents-200k"), 12_000),
        "short-baskets": Case(short_baskets, 20, max_fraction=0.1),
        "parquet": Case(chess, 900, output_name="out.parquet", max_fraction=0.1),
        "frequent": Case(chess, 1_200, ("--kind=frequent",), max_fraction=0.1),
    }


def sample_command(arguments: list[str]) -> list[int]:
    """Run the command line `arguments` repeatedly in this process, and classify CPU samples.

    Returns the number of samples that are parallel, on the main thread, and otherwise holding the
    GIL. The first run loads the libraries, and is not sampled.
    """
    import numba

    from closedsets_core.runtime import threads

    # That helper thread does the main thread's work, so it must not count as parallel.
    threads.call_interruptibly = lambda function, argument: function(argument)
    from closedsets.cli.main import run_command as run_closedsets

    libc = ctypes.CDLL(None)
    get_thread = ctypes.CFUNCTYPE(ctypes.c_uint64)(("pthread_self", libc))
    has_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))
    samples, main_thread = np.zeros(3, np.int64), np.uint64(threading.get_ident())

    @numba.extending.intrinsic
    def increment_sample(typing_context: Any, category: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            int64 = arguments[0].type
            counters = builder.inttoptr(int64(samples.ctypes.data), int64.as_pointer())
            builder.atomic_rmw("add", builder.gep(counters, arguments), int64(1), "monotonic")

        return numba.void(numba.int64), generate

    # A Python signal handler would run later, on the main thread.
    @numba.cfunc("void(int32)")
    def record_sample(_: int) -> None:
        is_main = get_thread() == main_thread
        increment_sample(_MAIN_THREAD if is_main else _GIL if has_gil() else _PARALLEL)

    run_closedsets(arguments)
    libc.signal(int(signal.SIGPROF), ctypes.c_void_p(record_sample.address))
    signal.setitimer(signal.ITIMER_PROF, _SAMPLE_SECONDS, _SAMPLE_SECONDS)
    while samples.sum() < MIN_SAMPLES:
        run_closedsets(arguments)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return samples.tolist()


def iter_rows(
    bench: Bench, names: list[str] | None, discards_output: bool
) -> Iterator[list[object]]:
    """Measure the cases in `names`, or all, each in a new process.

    With `discards_output`, text goes to the null device instead of a file.
    """
    program = f"from {__spec__.name} import *; print(sample_command(sys.argv[1:]))"
    for name, case in list_cases(bench).items():
        if names and name not in names:
            continue
        output = bench.scratch_directory / case.output_name
        if discards_output and output.suffix == ".dat":
            (output := output.with_stem(name)).symlink_to(os.devnull)
        arguments = ["mine", case.path, f"--min-count={case.min_count}", *case.options]
        arguments += [f"--threads={THREADS}", "--quiet", "-o", output]
        samples = json.loads(run_command([sys.executable, "-c", program, *arguments]).stdout)
        main_share, gil_share = (samples[index] / sum(samples) for index in (_MAIN_THREAD, _GIL))
        serial = main_share + gil_share
        yield [
            f"{name}, {case.min_count:,}",
            sum(samples),
            *(f"{share:.1%}" for share in (main_share, gil_share, serial)),
            format_ratio(1 / serial),
            format_target(serial <= case.max_fraction, f"≤ {case.max_fraction:.0%}"),
        ]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--cases", nargs="+", help="names of the cases to measure (default: all)")
    parser.add_argument("--discard-output", action="store_true", help="write no text to disk")
    options = parser.parse_args()
    with open_bench(options) as bench:
        title = f"Serial fraction with {THREADS} threads"
        print_table(title, COLUMNS, iter_rows(bench, options.cases, options.discard_output))


if __name__ == "__main__":
    main()
