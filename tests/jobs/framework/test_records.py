import io
from contextlib import suppress
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from closedsets_core.blocks import Itemsets, from_lists
from closedsets_core.errors import InputError, Option, RunError, format_flags
from closedsets_core.runtime.serialization import serialize_block
from mr_jobs.framework import records
from mr_jobs.framework.records import (
    RecordKey,
    format_counters,
    format_error,
    format_key,
    format_record,
    parse_record,
)

BLOCK = from_lists(Itemsets, [[0, 2], [1]], [5, 3])


def compute_java_hash(text):
    value = 1
    for byte in text:
        value = (31 * value + byte + 2**31) % 2**32 - 2**31
    return value & 0x7FFFFFFF


@given(st.integers(0, 10**9 - 1), st.integers(0, 10**5))
def test_hadoop_sends_a_key_to_its_reducer(group, reducer):
    text = format_key(RecordKey("x", group, reducer))
    assert compute_java_hash(text) == reducer
    assert text.decode().isprintable()


def test_errors_sort_first_then_counters_then_groups():
    lines = [format_error(RunError("No.")), format_counters({})]
    lines += [format_record(RecordKey("A", group, 7), b"") for group in (2, 10, 100)]
    assert sorted(lines) == lines


@pytest.mark.parametrize("terminator", [b"\n", b"\t\n", b""])
def test_a_trailing_tab_is_ignored(terminator):
    record = parse_record(format_record(RecordKey("i", 12, 3), BLOCK).rstrip() + terminator)
    assert (record.tag, record.group) == ("i", 12)
    assert record.load_block(Itemsets).items.tolist() == [0, 2, 1]


@pytest.mark.parametrize("length", [3, 25, -5, -9])
def test_a_truncated_record_is_corrupt(length):
    with pytest.raises(RunError, match="corrupt"):
        parse_record(format_record(RecordKey("i"), BLOCK)[:length]).load_block(Itemsets)


@pytest.mark.parametrize("block", [BLOCK, from_lists(Itemsets, [[0, 1, 2], [1]], [5, 3])])
def test_no_bit_flip_yields_other_records(block):
    def load_records(data):
        return [
            record.load_counters()
            if record.tag == "#"
            else (record.tag, record.group, serialize_block(record.load_block(Itemsets)))
            for record in map(parse_record, io.BytesIO(data))
        ]

    data = format_record(RecordKey("i", 12, 3), block) + format_counters({"errors": 1})
    expected = load_records(data)
    assert expected == [("i", 12, serialize_block(block)), {"errors": 1}]
    for index, bit in product(range(len(data)), range(8)):
        corrupted = bytearray(data)
        corrupted[index] ^= 1 << bit
        # Base64 has unused bits before its padding.
        with suppress(RunError):
            assert load_records(corrupted) == expected


@pytest.mark.parametrize("payload", [b"", b"\xff", b"7", b"[1]"])
def test_a_corrupt_error_record_still_raises(payload):
    with pytest.raises(RunError, match="corrupt"):
        parse_record(format_record(RecordKey("!"), payload))


@pytest.mark.parametrize("error_type", [InputError, RunError])
def test_an_error_keeps_its_type_location_and_options(error_type):
    error = error_type("é\tis\nwrong. Pass ", Option("min_count", 5), path="s3://a/b", line=7)
    with pytest.raises(error_type) as raised:
        parse_record(format_error(error))
    assert raised.value.render(format_flags) == "s3://a/b, line 7: é\tis\nwrong. Pass --min-count 5"


def test_a_record_too_long_for_hadoop_is_rejected(monkeypatch):
    monkeypatch.setattr(records, "MAX_PAYLOAD_BYTES", 10)
    with pytest.raises(InputError, match="without runner"):
        format_record(RecordKey("i"), BLOCK)
