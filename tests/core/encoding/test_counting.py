"""Label counts are exact, however little memory there is to count in."""

import random
from collections import Counter

import numpy as np
import pytest

from closedsets_core.blocks import Labels
from closedsets_core.encoding.counting import LabelCounter, LabelCounts
from closedsets_core.pipeline.input_scan import InputScan
from closedsets_core.progress import Progress
from closedsets_core.query import Query
from closedsets_core.readers.dataset import open_dataset
from closedsets_core.readers.options import ReadOptions
from closedsets_core.runtime.resources import KIB, MIB, Resources
from closedsets_core.runtime.threads import run_parallel


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("is_file", [True, False])
def test_flist_is_exact_with_a_hash_filter(tmp_path, threads, is_file):
    rng = random.Random(2)
    templates = ["{}", "é{}", "a-label-longer-than-a-word-{}"]
    rows = [[int(50_000 ** rng.random()) for _ in range(30)] for _ in range(3000)]
    baskets = [[templates[item % 3].format(item) for item in row] for row in rows]
    path = tmp_path / "baskets.dat"
    path.write_text("".join(" ".join(basket) + "\n\n" for basket in baskets))
    counts = Counter(label.encode() for basket in baskets for label in set(basket))

    resources = Resources(4 * MIB, threads)
    scan = InputScan(resources)
    options = ReadOptions(input_format="fimi") if is_file else ReadOptions()
    scan.read(open_dataset(path if is_file else baskets, options, resources).source, Progress())
    assert scan.basket_count == len(baskets)
    assert {label for labels in scan.iter_labels() for label in labels.tolist()} == set(counts)
    for min_count in 100, 3, 4000:
        flist = scan.build_flist(min_count, Query())
        assert flist.distinct_items is None
        expected = sorted((-count, label) for label, count in counts.items() if count >= min_count)
        assert list(zip(-flist.counts, flist.labels.tolist(), strict=True)) == expected
        with scan.encode_baskets(flist, Query(), Progress()) as encoded:
            lengths = [length for block in encoded for length in np.diff(block.offsets)]
        frequent = {label.decode() for _, label in expected}
        assert lengths == [n for basket in baskets if (n := len(frequent.intersection(basket)))]


@pytest.mark.parametrize(
    ("memory", "is_exact"), [(256 * KIB, False), (24 * MIB, True), (256 * MIB, True)]
)
def test_threads_count_concurrently_in_as_many_passes_as_needed(memory, is_exact):
    rng, expected, blocks = random.Random(1), Counter(), []
    for _ in range(20):
        labels = [b"%d" % label for label in rng.sample(range(30_000), 3000)]
        expected.update(labels)
        blocks.append(LabelCounts(Labels.from_bytes(labels), np.ones(len(labels), np.int64)))
    counter = LabelCounter(Resources(memory, 4))
    run_parallel(counter.add, blocks, 4)
    assert counter.count_distinct_labels() == (len(expected) if is_exact else None)
    shards = list(counter.iter_frequent(4, blocks))
    actual = [
        pair for labels, counts in shards for pair in zip(labels.tolist(), counts, strict=True)
    ]
    assert len(shards) == 1 if is_exact else len(shards) > 4
    assert sorted(actual) == sorted(pair for pair in expected.items() if pair[1] >= 4)
