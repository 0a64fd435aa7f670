"""The embedded engine agrees with LCM and Carpenter. The largest results are `slow`."""

import csv
import filecmp
import subprocess
import sys
from pathlib import Path

import pytest

import closedsets
from closedsets.cli.main import run_command


def read_expected(directory):
    table = Path(__file__).parents[4] / "shared/data" / directory / "expected.tsv"
    return (
        [*csv.DictReader(table.read_text().splitlines(), delimiter="\t")] if table.exists() else []
    )


def compute_fingerprint(shared, output):
    return subprocess.check_output(
        [sys.executable, shared / "fingerprint", output], text=True
    ).split()


def make_case(row):
    is_quick = int(row["closed"]) < 300_000 and not row["data"].startswith("documents")
    marks = () if is_quick else pytest.mark.slow
    return pytest.param(row, id=f"{row['data']}-{row['min_count']}", marks=marks)


@pytest.fixture(scope="session")
def documents(shared, tmp_path_factory):
    path = tmp_path_factory.mktemp("documents") / "documents.dat"
    with path.open("wb") as file:
        subprocess.run(
            [sys.executable, shared / "make-documents", "200000"], stdout=file, check=True
        )
    return path


@pytest.mark.parametrize("row", [*map(make_case, read_expected("fimi"))] or [None])
def test_both_algorithms_write_the_expected_sets(shared, row, request, tmp_path):
    source = shared / f"data/fimi/{row['data']}.dat.gz"
    if row["data"] == "documents-200k":
        source = request.getfixturevalue("documents")
    outputs = [tmp_path / "dci.dat", tmp_path / "clopn.dat"]
    for output in outputs:
        arguments = ["mine", source, "--min-count", row["min_count"], "--algorithm", output.stem]
        assert run_command([*map(str, arguments), "-o", str(output)]) == 0
    assert filecmp.cmp(*outputs, shallow=False)
    assert compute_fingerprint(shared, outputs[0]) == [row["closed"], row["digest"]]
    for output in outputs:
        output.unlink()


@pytest.mark.parametrize("row", [*map(make_case, read_expected("wide"))] or [None])
def test_wide_tables_have_the_expected_sets(shared, row, tmp_path):
    source, min_count = shared / f"data/wide/{row['data']}.dat.gz", int(row["min_count"])
    assert closedsets.mine(source, min_count=min_count, count=True) == int(row["closed"])
    if row["digest"]:
        output = tmp_path / "out.dat"
        arguments = ["mine", source, "--min-count", min_count, "--unsorted", "-o", output]
        assert run_command([*map(str, arguments)]) == 0
        assert compute_fingerprint(shared, output) == [row["closed"], row["digest"]]
