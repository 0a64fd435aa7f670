"""A job that does nothing, to measure the overhead of mrjob and Hadoop."""

from collections.abc import Iterator
from typing import Any

from mrjob.job import MRJob


class EmptyJob(MRJob):
    def mapper(self, key: Any, line: str) -> Iterator[tuple[int, int]]:
        yield 0, 0

    def reducer(self, key: int, values: Iterator[int]) -> Iterator[tuple[int, int]]:
        yield key, sum(values)


if __name__ == "__main__":
    EmptyJob.run()
