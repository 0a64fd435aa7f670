"""Seeded basket generators. A shorter file of a shape is a prefix of a longer one."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator, default_rng

from scripts.bench.workloads import Bench

# Parallel arrays of basket indices and items, in any order.
type Occurrences = tuple[np.ndarray, np.ndarray]
type ShapeGenerator = Callable[[Generator, int], Occurrences]

_BLOCK_ROWS = 10_000


def sample_zipf(rng: Generator, value_count: int, skew: float, size: int) -> np.ndarray:
    """Draw `size` values below `value_count` from a Zipf distribution with exponent `skew`."""
    weights = np.arange(1, value_count + 1) ** -float(skew)
    return rng.choice(value_count, size, p=weights / weights.sum())


def sample_independent(
    rng: Generator, basket_count: int, *, vocabulary: int, length: int, skew: float
) -> Occurrences:
    """Baskets of mean `length` whose items are drawn independently from `vocabulary`."""
    baskets = np.repeat(np.arange(basket_count), 1 + rng.poisson(length - 1, basket_count))
    return baskets, sample_zipf(rng, vocabulary, skew, baskets.size)


def sample_records(
    rng: Generator, basket_count: int, *, columns: int, classes: int, noise: float
) -> Occurrences:
    """Categorical columns that depend on a latent class; every sixth coarsens the previous one."""
    model = default_rng(columns)
    class_ids = sample_zipf(rng, classes, 1, basket_count)
    table = np.empty((columns, basket_count), np.int64)
    for column in range(columns):
        value_count = int(model.integers(2, 13))
        class_values = sample_zipf(model, value_count, 2, classes)[class_ids]
        is_noise = rng.random(basket_count) < model.uniform(0, 2 * noise)
        table[column] = np.where(
            is_noise, sample_zipf(rng, value_count, 1, basket_count), class_values
        )
        if column % 6 == 5:
            table[column] = table[column - 1] // 2
    return np.tile(np.arange(basket_count), columns), (
        table + 16 * np.arange(columns)[:, None]
    ).ravel()


def sample_clicks(rng: Generator, basket_count: int) -> Occurrences:
    """Web sessions of log-normal length, mostly on pages near their entry page."""
    lengths = np.minimum(rng.lognormal(1.4, 1.1, basket_count), 400).astype(np.int64) + 1
    baskets = np.repeat(np.arange(basket_count), lengths)
    nearby_pages = sample_zipf(rng, 1_000, 1, basket_count)[baskets] * 40 + sample_zipf(
        rng, 120, 1, baskets.size
    )
    other_pages = sample_zipf(rng, 40_000, 1.1, baskets.size)
    return baskets, np.where(rng.random(baskets.size) < 0.6, nearby_pages, other_pages)


def sample_duplicates(rng: Generator, basket_count: int) -> Occurrences:
    """Copies of 8,000 baskets, with skewed frequencies."""
    pool = sample_zipf(default_rng(0), 150, 0.7, 8_000 * 24).reshape(8_000, 24)
    return np.repeat(np.arange(basket_count), 24), pool[
        sample_zipf(rng, len(pool), 0.5, basket_count)
    ].ravel()


SHAPES: dict[str, ShapeGenerator] = {
    "uniform": partial(sample_independent, vocabulary=1_000, length=12, skew=0),
    "skewed": partial(sample_independent, vocabulary=500_000, length=15, skew=1),
    "dense": partial(sample_independent, vocabulary=60, length=35, skew=0.3),
    "short": partial(sample_independent, vocabulary=10_000, length=3, skew=0.8),
    "long": partial(sample_independent, vocabulary=20_000, length=400, skew=0.7),
    "census": partial(sample_records, columns=68, classes=300, noise=0.2),
    "accidents": partial(sample_records, columns=34, classes=12, noise=0.35),
    "clicks": sample_clicks,
    "duplicates": sample_duplicates,
}


def generate_dataset(bench: Bench, shape: str, basket_count: int) -> Path:
    """Return a FIMI file of `basket_count` baskets of `shape`, one of `SHAPES`."""
    return bench.ensure_file(
        f"{shape}-{basket_count}.dat",
        partial(_run_in_subprocess, _write_shape, shape, basket_count),
    )


def generate_distinct_dataset(bench: Bench, shape: str, basket_count: int) -> Path:
    """Like `generate_dataset`, but no basket occurs twice."""
    write = partial(_run_in_subprocess, _write_distinct, shape, basket_count)
    return bench.ensure_file(f"{shape}-{basket_count}-distinct.dat", write)


def generate_huge_baskets(bench: Bench, name: str) -> Path:
    """Return the data set `name`, followed by twenty baskets of 700,000 of 11 million labels."""
    write = partial(_run_in_subprocess, _append_huge_baskets, bench.get_dataset(name))
    return bench.ensure_file(f"{name}-huge-baskets.dat", write)


def _run_in_subprocess(write: Callable[..., None], *arguments: object) -> None:
    # Measured commands would inherit the memory high-water mark of this process.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(write, *arguments).result()


def _write_shape(shape: str, basket_count: int, path: Path) -> None:
    with path.open("w") as file:
        file.writelines(islice(_iter_lines(shape), basket_count))


def _write_distinct(shape: str, basket_count: int, path: Path) -> None:
    unique_lines: set[str] = set()
    lines = _iter_lines(shape)
    with path.open("w") as file:
        while len(unique_lines) < basket_count:
            if (line := next(lines)) not in unique_lines:
                unique_lines.add(line)
                file.write(line)


def _iter_lines(shape: str) -> Iterator[str]:
    rng = default_rng(1)
    while True:
        yield from _format_lines(*SHAPES[shape](rng, _BLOCK_ROWS))


def _append_huge_baskets(source: Path, path: Path) -> None:
    rng = default_rng(1)
    shutil.copyfile(source, path)
    with path.open("a") as file:
        for _ in range(20):
            items = rng.choice(11_000_000, 700_000, replace=False)
            file.writelines(_format_lines(np.zeros_like(items), items))


def _format_lines(baskets: np.ndarray, items: np.ndarray) -> list[str]:
    """Format occurrences as FIMI lines, without duplicates, which LCM would count twice."""
    pairs = np.sort(baskets << 32 | items)
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    offsets = np.concatenate([[0], np.cumsum(np.bincount(pairs >> 32))])
    lists = pa.ListArray.from_arrays(offsets, pa.array(pairs & 0xFFFFFFFF).cast(pa.string()))
    return [line + "\n" for line in pc.binary_join(lists, " ").to_pylist()]
