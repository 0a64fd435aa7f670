"""The memory limit, by the measured peak of a subprocess."""

import random
import re
import subprocess
import sys

import numpy as np
import pytest

import closedsets
from closedsets_core.runtime.resources import MIB
from tests.support.recording import write_baskets

# A process inherits its parent's peak, so a small process launches the measured one.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (sys.platform == "darwin" or 1024))
"""


def measure_peak(*arguments):
    """Run Python with `arguments`. Return its peak memory, and the integers that it printed."""
    command_line = [sys.executable, "-c", LAUNCHER, *map(str, arguments)]
    *printed, peak = map(int, subprocess.check_output(command_line, timeout=600).split())
    return peak, printed


def find_min_limit(command, *arguments):
    """Return the limit in MiB that the command asks for when it rejects a lower one."""
    rejected = command(*arguments, "--memory", "20M")
    assert rejected.returncode == 2
    return int(re.search(r"at least (\d+)M", rejected.stderr)[1])


@pytest.fixture(scope="module")
def large_input(tmp_path_factory):
    """A million labels, and more baskets and results than the smallest limit holds."""
    rng, path = np.random.default_rng(1), tmp_path_factory.mktemp("large") / "in.dat"
    common, rare = rng.integers(0, 400, (200_000, 12)), rng.integers(400, 10**6, (200_000, 12))
    rare[::2, 0] = common[::2, 0]
    with path.open("w") as file:
        for row in np.hstack([common, rare]).tolist():
            print(*dict.fromkeys(row), file=file)
    return path


@pytest.mark.parametrize(
    ("algorithm", "max_limit"), [("dci", 64), pytest.param("clopn", 128, marks=pytest.mark.slow)]
)
def test_suggested_limit_holds(command, large_input, tmp_path, algorithm, max_limit):
    arguments = ["mine", large_input, "--min-count", 12, "--threads", 16, "-q"]
    arguments += ["--algorithm", algorithm, "-o"]
    limit = find_min_limit(command, *arguments, tmp_path / "rejected.dat")
    assert limit <= max_limit
    limited_peak, unlimited_peak = (
        measure_peak("-m", "closedsets", *arguments, tmp_path / name, "--memory", memory)[0]
        for name, memory in (("limited.dat", f"{limit}M"), ("unlimited.dat", "4G"))
    )
    assert limited_peak <= limit * MIB < unlimited_peak
    assert (tmp_path / "limited.dat").read_bytes() == (tmp_path / "unlimited.dat").read_bytes()


def test_suggested_limit_includes_the_libraries_of_the_format(command, tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    from pyarrow import parquet

    parquet.write_table(pyarrow.table({"items": [["a", "b"], ["a"]]}), tmp_path / "in.parquet")
    arguments = [
        "mine",
        tmp_path / "in.parquet",
        "--min-count",
        1,
        "-o",
        tmp_path / "out.csv",
        "-q",
    ]
    limit = find_min_limit(command, *arguments)
    peak, _ = measure_peak("-m", "closedsets", *arguments, "--memory", f"{limit}M")
    assert peak <= limit * MIB <= 256 * MIB


def test_python_result_larger_than_the_limit_stays_on_disk(tmp_path):
    rng = random.Random(1)
    baskets = [rng.sample("abcdefghijklmnopqrstuvwx", 17) for _ in range(6000)]
    path = write_baskets(tmp_path / "in.dat", baskets)
    program = """
import itertools, psutil, sys
from closedsets import mine
print(psutil.Process().memory_info().rss)
result = mine(sys.argv[1], min_count=90, memory="56M", input_format="fimi")
print(len(result), next(itertools.islice(result, 50_000, None)).count)
result.save(sys.argv[2])
"""
    peak, (baseline, result_count, count) = measure_peak("-c", program, path, tmp_path / "out.dat")
    assert peak - baseline <= 56 * MIB < result_count * (16 + 4 * 8)
    lines = (tmp_path / "out.dat").read_bytes().splitlines()
    assert len(lines) == result_count
    assert result_count == closedsets.mine(path, min_count=90, count=True, input_format="fimi")
    assert lines[50_000].endswith(b"(%d)" % count)
