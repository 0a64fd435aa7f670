"""Helpers for the tests of the readers."""

import csv
import io
import os
import random
import subprocess
import sys
from collections import Counter

import pytest

from closedsets_core.errors import InputError, Message, format_flags
from closedsets_core.readers.dataset import open_dataset
from closedsets_core.readers.options import ReadOptions
from closedsets_core.runtime.resources import GIB, Resources

LARGE_MEMORY = Resources(GIB, 2)
# Blocks have 1 KiB, and all data spills to disk.
MINIMAL_MEMORY = Resources(1, 2)

FIMI_TEXT = "".join(f"{n % 7} {n % 11 + 7} {n}\n" if n % 3 else f"{n % 5}\n" for n in range(3000))
ITEM_LABELS = [
    "whole milk",
    "crème fraîche",
    "rolls",
    "NA",
    "null",
    "007",
    "7",
    'a 12" pizza',
    "a,b",
]


def iter_baskets(block, decode=lambda labels: list(map(bytes.decode, labels))):
    """Yield each basket of `block` as a frozenset, with its weight."""
    labels = decode(block.labels.tolist())
    assert len(set(labels)) == len(labels)
    offsets, items, weights = (array.tolist() for array in block.baskets)
    for start, stop, weight in zip(offsets, offsets[1:], weights, strict=False):
        basket = frozenset(labels[item] for item in items[start:stop])
        assert len(basket) == stop - start and weight > 0
        yield basket, weight


def count_baskets(blocks, *decode):
    counts = Counter()
    for block in blocks:
        for basket, weight in iter_baskets(block, *decode):
            counts[basket] += weight
    return counts


def open_input(data, resources=LARGE_MEMORY, **options):
    return open_dataset(data, ReadOptions(**options), resources)


def read_baskets(data, resources=LARGE_MEMORY, **options):
    dataset = open_input(data, resources, **options)
    return count_baskets((job() for job in dataset.source), dataset.decode)


def read_keyed_baskets(data, **options):
    dataset = open_input(data, **options)
    return {
        key: set(basket)
        for keys, block in dataset.iter_keyed_blocks()
        for key, (basket, _) in zip(keys, iter_baskets(block, dataset.decode), strict=True)
    }


def make_multiset(*baskets):
    return Counter(map(frozenset, baskets))


def get_read_error(data, resources=LARGE_MEMORY, **options):
    with pytest.raises(InputError) as caught:
        read_baskets(data, resources, **options)
    return caught.value.render(format_flags)


def list_imported_modules(paths):
    script = (
        "import sys; from tests.support.reading import read_baskets; "
        f"assert all(map(read_baskets, {paths})); print(*sys.modules)"
    )
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    return set(
        subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()
    )


def write_file(directory, content, name="input.csv"):
    path = directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def format_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def generate_baskets(count=60, labels=ITEM_LABELS, seed=0):
    generator = random.Random(seed)
    return [generator.sample(labels, generator.randint(1, 5)) for _ in range(count)]


def make_long_rows(baskets, seed=0):
    rows = [[f"order {key}", item] for key, basket in enumerate(baskets) for item in basket]
    random.Random(seed).shuffle(rows)
    return [["Order", "Item"], *rows]


def get_warning_text(data, **options):
    """Read `data`, and return its warnings as the command prints them."""
    dataset = open_input(data, **options)
    count_baskets((job() for job in dataset.source), dataset.decode)
    return "\n".join(Message(text).render(format_flags) for text in dataset.get_warnings())
