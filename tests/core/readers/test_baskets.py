"""The tokenizer of whitespace-separated baskets, against `bytes.split`."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from closedsets_core.blocks import Labels
from closedsets_core.encoding.labels import compute_label_hashes
from closedsets_core.readers.baskets import count_label_hashes, parse_lines
from closedsets_core.readers.text import count_lines

SLOT_COUNT = 8
FRAGMENTS = [b" ", b"\t", b"\n", b"\r", b"\r\n", b"a", b"b", b"12", b"x" * 9, b"y" * 70, b" " * 64]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=120).map(b"".join)


def split_rows(text):
    return list(filter(None, map(bytes.split, text.splitlines())))


def compute_slots(labels):
    return compute_label_hashes(Labels.from_bytes(labels)) % SLOT_COUNT


def to_rows(block):
    labels, (offsets, items, weights) = block.labels.tolist(), block.baskets
    assert weights.tolist() == [1] * (len(offsets) - 1) and offsets[-1] == len(items)
    return [[labels[item] for item in row] for row in np.split(items, offsets[1:])[:-1]]


@given(TEXTS, st.lists(st.booleans(), min_size=SLOT_COUNT, max_size=SLOT_COUNT))
def test_parse_lines(text, hash_filter):
    # The last chunk of 64 bytes is a special case, so its length varies.
    for prefix in (text, text[: len(text) // 64 * 64], text[: len(text) // 64 * 64 - 1]):
        rows = [list(dict.fromkeys(row)) for row in split_rows(prefix)]
        assert to_rows(parse_lines(prefix)) == rows
        filtered = [
            [
                label
                for label, slot in zip(row, compute_slots(row), strict=True)
                if hash_filter[slot]
            ]
            for row in rows
        ]
        assert to_rows(parse_lines(prefix, np.array(hash_filter))) == filtered


@given(TEXTS)
def test_count_label_hashes(text):
    counts = np.zeros(SLOT_COUNT, np.uint32)
    assert count_label_hashes(text, counts) == len(split_rows(text))
    assert counts.tolist() == np.bincount(compute_slots(text.split()), None, SLOT_COUNT).tolist()


@given(TEXTS)
def test_count_lines(text):
    assert count_lines(text) == len((text + b"x").splitlines()) - 1


def test_block_with_more_labels_than_the_small_table():
    for padding in (b"", b"0 " * 500_000):
        text = padding + b"\n".join(b"%d %d" % (index, index // 2) for index in range(70_000))
        assert to_rows(parse_lines(text)) == [list(dict.fromkeys(row)) for row in split_rows(text)]
