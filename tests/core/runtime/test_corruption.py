"""Any corruption of a spill file or a checkpoint is detected."""

import os
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from closedsets_core.blocks import Itemsets, from_lists
from closedsets_core.errors import RunError
from closedsets_core.pipeline.work_directory import CheckpointStore
from closedsets_core.runtime.serialization import serialize_block
from closedsets_core.runtime.spill_file import SpillFile
from closedsets_core.runtime.spool import Spool
from closedsets_core.sorting.records import RecordCodec, concatenate_records
from closedsets_core.sorting.runs import FileRun, iter_range_tasks

many_examples = settings(max_examples=3 * settings.default.max_examples)

CORRUPTIONS = st.tuples(st.integers(0, 10_000), st.integers(0, 255))
ITEMSETS = st.lists(
    st.tuples(st.sets(st.integers(0, 299), min_size=1, max_size=6), st.integers(1, 999)),
    min_size=1,
    max_size=30,
).map(lambda rows: from_lists(Itemsets, [sorted(row) for row, _ in rows], [n for _, n in rows]))


def apply_corruption(file, offset, bits):
    """Flip `bits` of the byte at `offset` of `file` or, if `bits` is 0, truncate it there."""
    descriptor = file.fileno()
    offset %= os.fstat(descriptor).st_size
    if bits:
        os.pwrite(descriptor, bytes([os.pread(descriptor, 1, offset)[0] ^ bits]), offset)
    else:
        os.ftruncate(descriptor, offset)


@many_examples
@given(ITEMSETS, CORRUPTIONS)
def test_corrupt_spool_is_an_error(block, corruption):
    with closing(Spool(Itemsets, 0)) as spool:
        spool.append(block)
        spool.append(block)
        assert [copy.items.tolist() for copy in spool] == [block.items.tolist()] * 2
        apply_corruption(spool._file, *corruption)
        with pytest.raises(RunError, match="corrupt"):
            list(spool)


@many_examples
@given(ITEMSETS, st.sampled_from([1, 40, 4096]), CORRUPTIONS)
def test_corrupt_sorted_run_is_an_error(block, page_size, corruption):
    codec = RecordCodec(1000, 300, by_count=True, drop_prefixes=False)
    pages = codec.sort(concatenate_records([codec.pack(block)]), page_size)
    with closing(SpillFile.create(None)) as file:
        run = FileRun(file)
        run.extend(run.write_pages(pages, codec.extract_first_keys(pages)))
        (task,) = iter_range_tasks([run], 10**9)
        size = pages.offsets[-1]
        assert task.read_records()[:size].tolist() == pages.data[:size].tolist()
        apply_corruption(file, *corruption)
        with pytest.raises(RunError, match="corrupt"):
            next(iter_range_tasks([run], 10**9)).read_records()


@many_examples
@given(ITEMSETS, CORRUPTIONS)
def test_corrupt_checkpoint_counts_as_absent(tmp_path_factory, block, corruption):
    directory = tmp_path_factory.getbasetemp()
    store = CheckpointStore(directory, "key")
    with store.open_writer("itemsets") as append:
        append(serialize_block(block))
    assert store.load("itemsets", Itemsets) is not None
    with open(directory / "itemsets", "r+b") as file:
        apply_corruption(file, *corruption)
    assert store.load("itemsets", Itemsets) is None
