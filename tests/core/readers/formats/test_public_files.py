"""Public files as analysts have them."""

import csv
import shlex
from pathlib import Path

import pytest

from closedsets.cli import main as cli
from closedsets.cli.arguments import CommandParser, add_options
from closedsets_core.options import parse_options
from closedsets_core.readers.options import ReadOptions
from tests.support.reading import read_baskets

DIRECTORY = Path(__file__).parents[5] / "shared" / "data" / "real"


def list_cases():
    if not DIRECTORY.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason="the public data is absent"))]
    with (DIRECTORY / "expected.tsv").open() as file:
        return [pytest.param(row, id=row["file"]) for row in csv.DictReader(file, delimiter="\t")]


@pytest.mark.parametrize("case", list_cases())
def test_basket_and_item_counts(case):
    add_options(parser := CommandParser(), ReadOptions)
    options = parse_options(ReadOptions, vars(parser.parse_args(shlex.split(case["options"]))))
    baskets = read_baskets(DIRECTORY / case["file"], **vars(options))
    assert baskets.total() == int(case["baskets"])
    assert len(frozenset().union(*baskets)) == int(case["items"])


@pytest.mark.parametrize("runner", [(), ("-r", "inline")], ids=["embedded", "inline"])
@pytest.mark.parametrize("case", list_cases())
def test_closed_itemsets(case, runner, capfd):
    arguments = [str(DIRECTORY / case["file"]), *shlex.split(case["options"]), *runner]
    assert cli.run_command(["mine", *arguments, "--min-count", case["min_count"]]) == 0
    counts = [int(row["count"]) for row in csv.DictReader(capfd.readouterr().out.splitlines())]
    assert (len(counts), sum(counts)) == (int(case["closed"]), int(case["sum_of_counts"]))
