"""Valid blocks round-trip, and corrupt bytes are an error rather than a crash or another block."""

import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from closedsets_core.blocks import Baskets, LabelledBaskets, Labels, from_lists
from closedsets_core.encoding.baskets import compute_item_counts
from closedsets_core.errors import RunError
from closedsets_core.runtime.serialization import deserialize_block, serialize_block

ITEM_COUNT = 300
BOUNDARY_VALUES = st.sampled_from([0, 1, 255, 256, 65_536, 2**32 - 1])


def make_basket_strategy(items):
    rows = st.lists(st.tuples(st.lists(items, max_size=4), BOUNDARY_VALUES), max_size=5)
    return rows.map(lambda rows: from_lists(Baskets, *([row[i] for row in rows] for i in (0, 1))))


def assert_equal_blocks(actual, expected):
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array, strict=True)


def count_items_with_checksum(body):
    """Deserialize `body` under a valid checksum, and check the kernel's counts of the result."""
    block = deserialize_block(Baskets, struct.pack("<I", zlib.crc32(body)) + body)
    counts, expected = compute_item_counts(block, ITEM_COUNT), np.zeros(ITEM_COUNT, np.int64)
    np.add.at(expected, block.items, np.repeat(block.weights, np.diff(block.offsets)))
    np.testing.assert_array_equal(counts, expected)
    return block


@pytest.mark.parametrize("buffer_type", [bytes, bytearray])
@given(make_basket_strategy(BOUNDARY_VALUES), st.lists(st.binary(max_size=5), max_size=3))
def test_round_trip_gives_equal_writable_arrays(buffer_type, baskets, labels):
    data = serialize_block(LabelledBaskets(Labels.from_bytes(labels), baskets))
    restored = deserialize_block(LabelledBaskets, buffer_type(data))
    assert restored.labels.tolist() == labels
    assert_equal_blocks(restored.baskets, baskets)
    assert all(array.flags.writeable for array in (*restored.labels, *restored.baskets))


@given(make_basket_strategy(BOUNDARY_VALUES), st.data())
def test_any_changed_or_missing_byte_is_detected(block, data):
    serialized = bytearray(serialize_block(block))
    assert_equal_blocks(deserialize_block(Baskets, bytes(serialized)), block)
    index = data.draw(st.integers(0, len(serialized) - 1))
    truncated = bytes(serialized[:index])
    serialized[index] ^= data.draw(st.integers(1, 255))
    for corrupt in truncated, bytes(serialized):
        with pytest.raises(RunError, match="corrupt"):
            deserialize_block(Baskets, corrupt)


def test_corruption_under_a_valid_checksum_cannot_reach_a_kernel():
    outcomes = set()

    @settings(max_examples=10 * settings.default.max_examples)
    @given(
        make_basket_strategy(st.integers(0, ITEM_COUNT - 1)),
        st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), min_size=1, max_size=4),
    )
    def check_changes(block, changes):
        body = bytearray(serialize_block(block)[4:])
        assert_equal_blocks(count_items_with_checksum(body), block)
        for index, value in changes:
            body[index % len(body)] = value
        try:
            count_items_with_checksum(body)
            outcomes.add("accepted")
        except RunError:
            outcomes.add("rejected")

    check_changes()
    assert outcomes == {"accepted", "rejected"}
