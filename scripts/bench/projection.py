"""Extrapolating measured task times to a larger input on a larger cluster. This is a model."""

import math
from collections.abc import Callable
from typing import Any

from mr_jobs.framework.chain import SPLIT_BYTES
from mr_jobs.framework.pipeline_job import BYTES_PER_ITEM
from mr_jobs.planning import choose_mining_reducer_count
from scripts.bench.tables import print_table

TARGET_BYTES = 25 * 10**9
NODE_COUNTS, SLOTS_PER_NODE = (10, 100), 8

# The JSON that `chain_run` prints.
ChainRun = dict[str, Any]


def print_projection(
    tiny: ChainRun, large: ChainRun, measure_shuffle: Callable[[int], int]
) -> None:
    """Assume that a task takes its time in the `tiny` run, plus an equal share of its phase's work.

    `measure_shuffle` returns the bytes that the mappers of `large` send to a number of reducers.
    """
    rows: list[list[Any]] = []
    phases = _scale_phases(large, measure_shuffle)
    for (job, phase), (task_count, growth) in phases.items():
        tiny_task_count, tiny_seconds = _get_phase_totals(tiny, job, phase)
        start_seconds = tiny_seconds / tiny_task_count
        measured_count, measured_seconds = _get_phase_totals(large, job, phase)
        work_seconds = max(0, measured_seconds - measured_count * start_seconds) * growth
        task_seconds = start_seconds + work_seconds / task_count
        waves = (math.ceil(task_count / (nodes * SLOTS_PER_NODE)) for nodes in NODE_COUNTS)
        measured = f"{measured_seconds:.0f} s in {measured_count}"
        rows.append(
            [f"{job}, {phase}", measured, task_count, *(task_seconds * wave for wave in waves)]
        )
    fixed_seconds = tiny["seconds"] - sum(_get_phase_totals(tiny, *phase)[1] for phase in phases)
    rows.append(["Starting jobs, and the driver", "", "", *[fixed_seconds] * len(NODE_COUNTS)])
    rows.append(["Total", "", "", *map(sum, zip(*(row[3:] for row in rows), strict=True))])
    print_table(
        f"A projection to {TARGET_BYTES // 10**9} GB, with {SLOTS_PER_NODE} tasks to a node",
        ["Phase", "Measured task time", "Tasks", *(f"{nodes} nodes" for nodes in NODE_COUNTS)],
        ([*row[:3], *(f"{seconds:.0f} s" for seconds in row[3:])] for row in rows),
    )


def _get_phase_totals(run: ChainRun, job: str, phase: str) -> tuple[int, float]:
    """Return the number of tasks in a phase, and their total time in seconds."""
    counters = run["jobs"][job]["counters"]
    seconds = counters[f"Total time spent by all {phase} tasks (ms)"] / 1000
    return counters[f"Launched {phase} tasks"], seconds


def _scale_phases(
    large: ChainRun, measure_shuffle: Callable[[int], int]
) -> dict[tuple[str, str], tuple[int, float]]:
    """Return each phase's default number of tasks at the target size, and its factor of growth."""
    scale = TARGET_BYTES / large["input_bytes"]
    occurrence_count = int(large["occurrences"] * scale)
    split_count = TARGET_BYTES // SPLIT_BYTES + 1
    reducer_count = choose_mining_reducer_count(occurrence_count, int(large["baskets"] * scale))
    shuffle_bytes = int(scale * measure_shuffle(reducer_count))
    shuffle_growth = shuffle_bytes / large["jobs"]["partition"]["counters"]["Map output bytes"]
    encoded_split_count = BYTES_PER_ITEM * occurrence_count // SPLIT_BYTES + 1
    return {
        ("count_flist", "map"): (split_count, scale),
        ("count_flist", "reduce"): (split_count // 4 + 1, scale),
        ("partition_statistics", "map"): (split_count, scale),
        ("partition_statistics", "reduce"): (encoded_split_count, scale),
        ("partition", "map"): (shuffle_bytes // SPLIT_BYTES + 1, shuffle_growth),
        ("partition", "reduce"): (reducer_count, shuffle_growth),
        # At the same support, the number of results stays about the same.
        ("merge", "map"): (reducer_count, 1),
        ("merge", "reduce"): (reducer_count, 1),
    }
