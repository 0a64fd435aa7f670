"""A `Session` opens the input and the runner once, and warns about labels."""

from dataclasses import replace

import pytest

import closedsets
from closedsets.cli.main import run_command
from mr_jobs.runners.local import InlineRunner
from tests.support import brute_force
from tests.support.sessions import open_test_session

BASKETS = [["tea", "milk", "jam"]] * 3 + [["tea", "milk"]] * 4 + [["bread", "jam"], ["saffron"]]
TEXT = "".join(" ".join(basket) + "\n" for basket in BASKETS)
COMMANDS = [
    ["rules", "--top", "3", "--consequent", "milk"],
    ["report", "--min-count", "2", "--min-length", "2"],
]


@pytest.mark.parametrize("runner", [None, "inline"])
def test_one_pass_over_an_iterator_answers_many_queries(runner):
    with open_test_session(iter(BASKETS), reusable=True, min_count=4, runner=runner) as opened:
        session, query = opened
        for changes in {}, {"min_count": 1}, {"min_count": 2, "kind": "maximal"}:
            result = closedsets.Result(session.mine(replace(query, **changes)))
            expected = brute_force.compute_expected(BASKETS, **{"min_count": 4} | changes)
            assert [itemset[:2] for itemset in result] == expected


@pytest.mark.parametrize("arguments", COMMANDS, ids=["rules", "report"])
def test_command_with_several_queries_opens_one_runner(arguments, tmp_path, monkeypatch):
    runners, initialize = [], InlineRunner.__init__

    def record_runner(runner, *args, **kwargs):
        runners.append(runner)
        initialize(runner, *args, **kwargs)

    monkeypatch.setattr(InlineRunner, "__init__", record_runner)
    (path := tmp_path / "baskets.dat").write_text(TEXT)
    outputs = tmp_path / "inline", tmp_path / "embedded"
    assert run_command([*arguments, str(path), "-r", "inline", "-o", str(outputs[0])]) == 0
    assert len(runners) == 1
    assert run_command([*arguments, str(path), "-o", str(outputs[1])]) == 0
    assert outputs[0].read_bytes() == outputs[1].read_bytes()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"exclude": "Milk"}, "exclude='Milk' matches no label. Closest label: 'milk'."),
        ({"require": "safron"}, "require='safron' matches no label. Closest label: 'saffron'."),
        ({"exclude": "xyz"}, "exclude='xyz' matches no label."),
        ({"require": "saffron"}, "require='saffron' matches no frequent item."),
        ({"exclude": ["milk", "saffron"], "require": "tea"}, None),
        ({"exclude": "Milk", "quiet": True}, None),
    ],
)
def test_unmatched_label_gets_a_warning(options, expected, capsys):
    closedsets.mine(BASKETS, min_count=2, **options)
    assert capsys.readouterr().err == (f"closedsets: {expected}\n" if expected else "")


@pytest.mark.parametrize("runner", [[], ["-r", "inline"]])
@pytest.mark.parametrize("flag", ["--exclude", "--require", "--consequent"])
def test_command_warns_once_about_an_unmatched_label(flag, runner, tmp_path, capsys):
    (path := tmp_path / "baskets.dat").write_text(TEXT)
    assert run_command(["rules", str(path), "--top", "3", flag, "mlik", *runner]) == 0
    [warning] = [line for line in capsys.readouterr().err.splitlines() if "mlik" in line]
    assert warning.startswith(f"{flag} mlik matches no ") and "Closest label: 'milk'" in warning


def test_unmatched_consequent_gets_a_warning_in_python(capsys):
    closedsets.mine(BASKETS, min_count=2).rules(consequent="mlik")
    assert "consequent='mlik' matches no frequent item. Closest" in capsys.readouterr().err


def test_input_warnings_are_printed_unless_quiet(capsys):
    closedsets.mine([["Tea"], ["tea"]], min_count=1, quiet=True)
    assert not capsys.readouterr().err
    closedsets.mine([["Tea"], ["tea"]], min_count=1)
    warnings = capsys.readouterr().err
    assert warnings.count("differ only in case") == 1 and "--" not in warnings


def test_case_variants_are_reported_after_very_many_other_labels(tmp_path, capsys):
    path = tmp_path / "many.dat"
    path.write_text("".join(f"a{n} b{n} c{n}\n" for n in range(150_000)) + "Tea\ntea\n" * 2)
    assert len(closedsets.mine(path, min_count=2, input_format="fimi")) == 2
    assert "differ only in case" in capsys.readouterr().err
    assert run_command(["mine", str(path), "--min-count", "2", "--input-format", "fimi"]) == 0
    assert capsys.readouterr().err.count("differ only in case") == 1
