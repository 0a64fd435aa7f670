"""Parallel execution of a stage on threads."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

Input = TypeVar("Input")
Output = TypeVar("Output")


def map_ordered(
    function: Callable[[Input], Output], inputs: Iterable[Input], threads: int
) -> Generator[Output, None, None]:
    """Yield `function(value)` for each value of `inputs`, in order, using `threads` threads.

    At most `2 * threads` inputs or outputs are pending at a time.
    """
    remaining = iter(inputs)
    first_inputs = deque(islice(remaining, 2 if threads > 1 else 0))
    inputs = chain((first_inputs.popleft() for _ in range(len(first_inputs))), remaining)
    if len(first_inputs) < 2:
        yield from map(function, inputs)
        return
    # This import would be a significant part of a run on a small input.
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    try:
        pending: deque[Future[Output]] = deque()
        for value in inputs:
            pending.append(pool.submit(function, value))
            if len(pending) == 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_parallel(
    function: Callable[[Input], object], inputs: Iterable[Input], threads: int
) -> None:
    """Call `function` on each value of `inputs` for its side effect, using `threads` threads."""
    deque(map_ordered(function, inputs, threads), maxlen=0)


def map_stripes(
    function: Callable[[Iterator[Any]], Output], values: Any, threads: int
) -> list[Output]:
    """Divide the sequence `values` among at most `threads` threads, which each call `function`.

    It receives an iterator over every n-th value. Returns its results, at least one.
    """
    stripe_count = max(1, min(threads, len(values)))

    def process_stripe(first: int) -> Output:
        return function(map(values.__getitem__, range(first, len(values), stripe_count)))

    return list(map_ordered(process_stripe, range(stripe_count), stripe_count))


def call_interruptibly(function: Callable[[Input], Output], argument: Input) -> Output:
    """Call `function(argument)` on another thread, so that this one can handle Ctrl-C."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(function, argument).result()
    finally:
        pool.shutdown(wait=False)
