"""Output for spreadsheets: xlsx, and CSV without formulas."""

import json
import re

import openpyxl
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import closedsets
from closedsets import InputError
from closedsets.cli.main import run_command
from closedsets_core.writers import xlsx

BASKETS = [["tea", "milk"], ["tea", "milk", "jam"], ["bread", "jam"], ["tea", "jam"], ["tea"]]


def test_sheet_of_rules(tmp_path):
    rules = closedsets.mine(BASKETS, min_count=2).rules(0.6, measures="p_value")
    rules.save(path := tmp_path / "rules.xlsx")
    sheet = openpyxl.load_workbook(path)["rules"]
    assert list(sheet.values)[:2] == [
        (*closedsets.Rule._fields, "p_value"),
        ("milk", "tea", 2, 0.4, 1, 1.25, 0.08, "inf", pytest.approx(0.6)),
    ]
    assert (sheet.max_row, sheet.freeze_panes, sheet.auto_filter.ref) == (3, "A2", "A1:I3")
    rules.save(other_path := tmp_path / "other.xlsx")
    assert path.read_bytes() == other_path.read_bytes()


@pytest.mark.parametrize("command_name", ["mine", "rules"])
def test_commands_write_xlsx(tmp_path, command_name):
    (input_path := tmp_path / "baskets.dat").write_text("a b c\n")
    arguments = [command_name, str(input_path), "--min-count=1", "-o", str(tmp_path / "a.xlsx")]
    assert run_command(arguments) == 0
    expected = {"mine": ("a, b, c", 1, 1), "rules": ("a", "b, c", 1)}[command_name]
    assert list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.values)[1][:3] == expected


def test_labels_stay_text(tmp_path):
    labels = [
        "=1+1",
        "{=A1}",
        "007",
        "1e5",
        "http://example.org",
        "_x0041_",
        " a ",
        "<r><t>&</t></r>",
    ]
    result = closedsets.mine([[label] for label in labels], min_count=1)
    result.save(path := tmp_path / "itemsets.xlsx")
    rows = (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    assert sorted(row[0] for row in rows[1:]) == sorted(labels)
    cells = openpyxl.load_workbook(path).active["A"]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_limits_are_errors(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="more than 32,767 characters"):
        closedsets.mine([range(7000)], min_count=1).save(tmp_path / "long.xlsx")
    monkeypatch.setattr(xlsx, "MAX_ROW_COUNT", 3)
    with pytest.raises(InputError, match="more than 3 rows"):
        closedsets.mine(BASKETS, min_count=2).save(tmp_path / "many.xlsx")
    assert not list(tmp_path.iterdir())


def test_no_csv_cell_is_a_formula_where_a_semicolon_separates_cells(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    labels = ["a;=1+1;", "b; @SUM(A1)", "c;d"]
    result = closedsets.mine([labels], min_count=1)
    result.save("~/itemsets.csv")
    result.rules().save("~/rules.csv")
    for name in ("itemsets.csv", "rules.csv"):
        assert not re.search("; *[=@]", (tmp_path / name).read_text())
    assert sorted(json.loads(pd.read_csv(tmp_path / "itemsets.csv")["items"][0])) == labels
