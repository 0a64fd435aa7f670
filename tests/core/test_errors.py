"""Messages render their options in the syntax of each interface."""

import json
import pickle
import shlex

import pytest

import closedsets
from closedsets_core.errors import InputError, Message, Option, format_flags


@pytest.mark.parametrize(
    ("options", "flags", "keywords"),
    [
        ([Option("min_count")], "--min-count", "min_count"),
        ([Option("min_count", 5)], "--min-count 5", "min_count=5"),
        ([Option("header", False)], "--no-header", "header=False"),
        ([Option("all", True)], "--all", "all=True"),
        ([Option("missing", "-")], "--missing=-", "missing='-'"),
        ([Option("item", ["a", "b c"])], "--item a --item 'b c'", "item=['a', 'b c']"),
        ([Option("top", 1), Option("count", True)], "--top 1 --count", "top=1, count=True"),
    ],
)
def test_option_rendering(options, flags, keywords):
    error = InputError("Pass ", *options, ".")
    assert error.render(format_flags) == f"Pass {flags}."
    assert str(error) == f"Pass {keywords}."


def test_suggested_value_is_one_shell_argument():
    label = "$(true); 'a' \"b\""
    assert shlex.split(format_flags([Option("item", label)])) == ["--item", label]


def test_location_precedes_the_message():
    assert str(InputError("Invalid.", path="a.csv", line=1200)) == "a.csv, line 1,200: Invalid."
    assert str(InputError("Invalid.", line=3)) == "Line 3: Invalid."


def test_message_survives_json():
    message = Message("Pass ", Message(Option("item", ["a"]), "."))
    assert Message.from_json(json.loads(json.dumps(message.to_json()))) == message


def test_error_survives_pickling():
    error = pickle.loads(pickle.dumps(InputError("Pass ", Option("top"), path="a.csv", line=2)))
    assert type(error) is closedsets.InputError
    assert error.render(format_flags) == "a.csv, line 2: Pass --top"
