"""The keyword arguments of the public functions, and their errors."""

import inspect
import re
import traceback

import pytest

import closedsets
from closedsets import keyword_types
from closedsets.cli.main import run_command

BASKETS = [["tea", "milk"], ["tea"]]


@pytest.mark.parametrize("name", ["mine", "inspect"])
def test_every_flag_is_in_the_signature_and_the_docstring(name, capsys):
    with pytest.raises(SystemExit):
        run_command([name, "--help"])
    flags = re.findall(r"^  (?:-\w, )?--([\w-]+)", capsys.readouterr().out, re.MULTILINE)
    expected = {flag.replace("-", "_") for flag in flags} - {"help", "output", "output_format"}
    function = getattr(closedsets, name)
    assert {*inspect.signature(function).parameters} == {"data", *expected}
    assert {*re.findall(r"^    (\w+)[:=]", function.__doc__, re.MULTILINE)} == expected
    assert "--" not in function.__doc__


@pytest.mark.parametrize(
    ("function", "keywords", "declared"),
    [
        (closedsets.mine, keyword_types.MineKeywords, {"data", "count"}),
        (closedsets.contrast, keyword_types.ContrastKeywords, {"data"}),
        (closedsets.inspect, keyword_types.InputKeywords, {"data"}),
        (closedsets.Result.rules, keyword_types.RuleKeywords, {"self", "min_confidence", "quiet"}),
    ],
)
def test_keyword_types_list_every_option(function, keywords, declared):
    assert keywords.__optional_keys__ | declared == {*inspect.signature(function).parameters}


def test_signature_defaults_are_valid_arguments():
    _, *parameters = inspect.signature(closedsets.mine).parameters.values()
    defaults = {parameter.name: parameter.default for parameter in parameters}
    assert len(closedsets.mine(BASKETS, **defaults | {"min_count": 1})) == 2


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: closedsets.mine(BASKETS, min_suport=0.5), "min_support"),
        (lambda: closedsets.inspect(BASKETS, layot="baskets"), "layout"),
        (lambda: closedsets.load("result.parquet", thread=1), "threads"),
        (lambda: closedsets.baskets_with("tea", BASKETS, ignorecase=True), "ignore_case"),
        (lambda: closedsets.mine(BASKETS, top=1).rules(min_lif=1), "min_lift"),
        (lambda: closedsets.mine(BASKETS, top=1).report("report.html", titel=""), "title"),
    ],
)
def test_misspelt_keyword_gets_a_suggestion(call, expected):
    with pytest.raises(TypeError, match=f"unexpected keyword.*Did you mean '{expected}'"):
        call()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "such as min_support='1%', min_count=50 or top=100"),
        ({"min_support": 50}, "pass min_count=50"),
        ({"min_count": [1, 2]}, "min_count must be an integer"),
        ({"min_count": 1, "kind": "all"}, "kind must be one of"),
        ({"min_count": 1, "unsorted": "false"}, "unsorted must be True or False"),
        ({"min_count": 1, "reducers": 2}, "reducers requires runner"),
        ({"min_count": 1, "memory": "1M"}, "memory"),
    ],
)
def test_errors_name_keywords_not_flags(options, expected):
    with pytest.raises(closedsets.InputError, match=re.escape(expected)) as error:
        closedsets.mine(BASKETS, **options)
    assert "--" not in str(error.value)
    assert traceback.format_exception_only(error.value)[0].startswith("closedsets.InputError: ")
