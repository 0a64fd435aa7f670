"""Building a root context in an arena, and creating the workers that search it."""

__lazy_modules__ = ["tempfile"]

import mmap
import tempfile
from collections.abc import Iterable
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np

from closedsets_core.blocks import Baskets, Words
from closedsets_core.kernels.search.concatenation import (
    allocate_concatenation,
    copy_part,
    finish_concatenation,
)
from closedsets_core.kernels.search.depth_first import (
    add_to_root,
    finish_root,
    init_root,
    start_root,
)
from closedsets_core.kernels.vectors import LANES
from closedsets_core.runtime.resources import KIB, MIB, Resources
from closedsets_core.runtime.threads import call_interruptibly, map_ordered, run_parallel
from closedsets_core.search.root import MAX_ROWS_BYTES, Representation, RootContext
from closedsets_core.search.shape import BasketBlocks, ContextShape, Segment
from closedsets_core.search.worker import SCRATCH_BYTES_PER_ITEM, Worker

# Above this many item occurrences, `finish_root` runs long enough to delay Ctrl-C.
_MAX_UNINTERRUPTIBLE_ITEMS = 1 << 21


def create_workers(
    root: RootContext,
    blocks: BasketBlocks,
    representation: Representation,
    resources: Resources,
    is_counting: bool,
) -> list[Worker]:
    """Build `root` from `blocks`, and divide the rest of its arena among new workers.

    Returns no workers if the context does not fit.
    """
    words, thread_count, max_resident_words = _allocate_arena(root, representation, resources)
    workers = [
        Worker(words, root.branches, root.config, is_counting, max_resident_words)
        for _ in range(thread_count)
    ]
    if not (
        _build_in_parallel(root, blocks, representation, workers)
        or _build_frame(root, root.shape, blocks, representation, workers[0], 0, len(words))
    ):
        return []
    frame = workers[0].search.frames[0].copy()
    first_free = -(-frame["top"] // LANES) * LANES
    range_words = (len(words) - first_free) // thread_count
    range_words = min(range_words, root.config.tuning.thread_arena_words or range_words)
    range_words -= range_words % LANES
    for index, worker in enumerate(workers):
        frame["top"] = first_free + index * range_words
        worker.search.frames[0] = frame
        worker.state["arena_limit"] = frame["top"] + range_words
    return workers


def _init_frame(root: RootContext, basket_count: int, worker: Worker, top: int) -> None:
    """Write the candidates of `root` to the first frame of `worker`, at word offset `top`."""
    frame, branches = worker.search.frames[0], root.branches
    frame["count"], frame["item_count"] = basket_count, len(root.ranks)
    frame["length"] = len(branches.required)
    counts = root.shape.item_counts[branches.candidates].astype(np.uint32)
    counts *= branches.is_in_shard(branches.candidates)
    init_root(worker.search, branches.candidates, counts, top)


def _build_frame(
    root: RootContext,
    shape: ContextShape | Segment,
    blocks: Iterable[Baskets],
    representation: Representation,
    worker: Worker,
    start: int,
    stop: int,
) -> bool:
    """Store `blocks` in the first frame of `worker`. Return if they fit `words[start:stop]`."""
    search = worker.search
    worker.state["arena_limit"] = stop
    _init_frame(root, shape.basket_count, worker, start)
    if not start_root(search, representation != "rows", shape.row_count):
        return False
    search.arena.item_counts[root.ranks] = np.arange(1, len(root.ranks) + 1)
    for block in blocks:
        add_to_root(search, block)
    search.arena.item_counts[root.ranks] = 0
    if shape is root.shape and shape.total_length > _MAX_UNINTERRUPTIBLE_ITEMS:
        return call_interruptibly(finish_root, search)
    return finish_root(search)


def _build_in_parallel(
    root: RootContext, blocks: BasketBlocks, representation: Representation, workers: list[Worker]
) -> bool:
    """Build each segment at the end of the arena, and concatenate them in the first worker's frame.

    Returns false if there are too few segments or workers, or if the arena is too small.
    """
    segments, (arena, states, _, frames, *_) = root.shape.segments, workers[0].search
    if not 1 < len(segments) <= len(workers):
        return False
    sizes = [_round_up_to_page(root.estimate_bytes(representation, part)) // 8 for part in segments]
    bounds = list(accumulate(sizes, initial=len(arena.words) - sum(sizes)))
    if bounds[0] < sum(sizes):
        return False

    def build_segment(index: int) -> bool:
        segment, start, stop = segments[index], bounds[index], bounds[index + 1]
        segment_blocks = map(blocks.__getitem__, segment.block_indices)
        return _build_frame(
            root, segment, segment_blocks, representation, workers[index], start, stop
        )

    indices = range(len(segments))
    if not all(list(map_ordered(build_segment, indices, len(indices)))):
        return False
    parts = np.concatenate(
        [workers[index].search.frames[:1] for index in indices], dtype=frames.dtype
    )
    max_row_size = max(int(worker.search.builders[0]["max_row_size"]) for worker in workers)
    _init_frame(root, root.shape.basket_count, workers[0], 0)
    allocate_concatenation(arena, frames, parts)
    run_parallel(partial(copy_part, arena, frames, parts), indices, len(indices))
    finish_concatenation(arena, frames, states, max_row_size)
    return True


def _allocate_arena(
    root: RootContext, representation: Representation, resources: Resources
) -> tuple[Words, int, int]:
    """Return the arena, the number of threads it has space for, and its resident word limit."""
    root_bytes = root.estimate_bytes(representation)
    max_thread_bytes = 3 * root_bytes + 64 * MIB
    if representation == "paged":
        words = _map_temporary_file(root_bytes + max_thread_bytes, resources.spill_directory)
        return words, 1, root.get_resident_limit(resources) // 8 + 1
    scratch_bytes = SCRATCH_BYTES_PER_ITEM * root.config.item_count
    available_bytes = max(0, resources.memory - root_bytes)
    stack_bytes = root_bytes // 8 if representation == "rows" else 2 * root.shape.weight_bit_count
    min_thread_bytes = scratch_bytes + stack_bytes + MIB // 4
    thread_count = max(1, min(resources.threads, available_bytes // min_thread_bytes))
    thread_bytes = available_bytes // thread_count - scratch_bytes
    thread_bytes = max(KIB, min(max_thread_bytes, MAX_ROWS_BYTES, thread_bytes))
    return _allocate_aligned(root_bytes + thread_count * thread_bytes), thread_count, 0


def _round_up_to_page(byte_count: int) -> int:
    return -(-byte_count // mmap.PAGESIZE) * mmap.PAGESIZE


def _allocate_aligned(byte_count: int) -> Words:
    """Return an arena whose vectors are aligned to cache lines. Untouched pages take no memory."""
    word_count = _round_up_to_page(byte_count) // 8
    buffer = np.empty(word_count + LANES, np.uint64)
    return buffer[-buffer.ctypes.data // 8 % LANES :][:word_count]


def _map_temporary_file(byte_count: int, directory: Path | None) -> Words:
    """Return an arena that maps a new unnamed file in `directory`."""
    byte_count = _round_up_to_page(byte_count)
    with tempfile.TemporaryFile(dir=directory) as file:
        # A full disk under a mapping raises SIGBUS, so the space is allocated now. Small writes
        # prevent large folios in the page cache, which one page fault would map whole.
        zeros = bytes(64 * KIB)
        for _ in range(0, byte_count, len(zeros)):
            file.write(zeros)
        file.flush()
        mapping = mmap.mmap(file.fileno(), byte_count)
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        mapping.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(mapping, np.uint64)
