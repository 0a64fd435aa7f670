"""`closedsets inspect` and `closedsets.inspect`."""

import re

import pytest

import closedsets
from closedsets import inspection
from closedsets.cli.main import run_command
from tests.support.reading import format_csv, generate_baskets, make_long_rows, write_file


@pytest.fixture(autouse=True)
def short_timeout(monkeypatch):
    monkeypatch.setattr(inspection, "_THRESHOLD_TIMEOUT_SECONDS", 0.2)


def run_inspect(capsys, *arguments):
    assert run_command(["inspect", *map(str, arguments)]) == 0
    return capsys.readouterr().out


def test_output_describes_a_weighted_table(tmp_path, capsys):
    path = write_file(tmp_path, "n,tea,\x1b[2Jjam,Tea\n3,1,1,0\n1,0,0,0\n2,1,0,1\n")
    output = run_inspect(capsys, path, "--weight", "n")
    for expected in (
        "one-hot table of 3 columns, weighted by 'n'",
        "differ only in case",
        "Baskets: 3 (1 empty)\nWeight:  6 in total",
        "Items:   3",
        "Lengths: 0 to 2, median 2, mean 1.3",
        "(empty)\n  tea, Tea\n",
        "5   83.3%  tea",
        "--min-support",
    ):
        assert expected in output
    assert "\x1b" not in output


def test_python_call_returns_the_figures_and_prints_keywords():
    result = closedsets.inspect([[1, 2], [1], [1, 2, 3], []])
    assert (result.basket_count, result.total_weight, result.item_count) == (4, 4, 3)
    assert result.top_items == [(1, 3), (2, 2), (3, 1)]
    assert result.length_counts == {0: 1, 1: 1, 2: 1, 3: 1}
    assert result.thresholds[0] == (0.7, 3, 1, 1, True)
    assert "min_support" in str(result) and "--" not in str(result)


def test_threshold_table_agrees_with_mining(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(inspection, "_THRESHOLD_TIMEOUT_SECONDS", 600)
    path = write_file(tmp_path, format_csv(make_long_rows(generate_baskets(300))))
    output = run_inspect(capsys, path, "--basket", "Order", "--item", "Item")
    rows = re.findall(r"([\d.]+%) +(\d+) +\d+ +([\d,]+)\n", output)
    assert len(rows) > 5
    for support, count, closed_count in rows:
        for threshold in ({"min_support": support}, {"min_count": count}):
            result = closedsets.mine(path, basket="Order", item="Item", **threshold)
            assert f"{len(result):,}" == closed_count


def test_threshold_table_ends_with_a_lower_bound_at_the_timeout():
    baskets = [[item for item in range(60) if item != missing] for missing in range(60)]
    assert "at least" in str(closedsets.inspect(baskets)).splitlines()[-1]


def test_giant_baskets_are_reported_with_a_limit_that_omits_them(tmp_path, capsys):
    baskets = [[f"i{n % 7}", f"j{n % 5}"] for n in range(1000)]
    assert closedsets.inspect(baskets).warnings == []
    baskets += [[f"k{n}" for n in range(100)]] * 4
    path = write_file(tmp_path, format_csv(baskets, delimiter=" "), "baskets.dat")
    output = run_inspect(capsys, path)
    assert "95% of all item pairs are in only 4 baskets of more than 20 items" in output
    assert "--max-basket-length 20." in output
    output = run_inspect(capsys, path, "--max-basket-length", 20)
    assert "Baskets: 1,000" in output and "item pairs" not in output


def test_input_with_only_empty_baskets(tmp_path, capsys):
    path = write_file(tmp_path, "[]\n[]\n", "a.jsonl")
    assert "Baskets: 2 (2 empty)" in run_inspect(capsys, path)


def test_number_of_labels_is_estimated_if_there_are_very_many(tmp_path, capsys):
    path = write_file(tmp_path, "".join(f"0 {n} {n + 1}\n" for n in range(200_000)), "a.dat")
    assert re.search(r"Items: +about (19|20|21)0,000", run_inspect(capsys, path))


def test_remote_input_and_invalid_work_dir_are_rejected(tmp_path, capsys):
    path = str(write_file(tmp_path, "a,b\na\n"))
    assert run_command(["inspect", "hdfs://cluster/baskets"]) == 2
    assert "hdfs://cluster/baskets is not on this machine" in capsys.readouterr().err
    assert run_command(["inspect", path, "--work-dir", path]) == 2
    assert "--work-dir" in capsys.readouterr().err
