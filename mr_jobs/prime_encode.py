"""CloPN's second job: each basket becomes a product of primes, and equal products merge."""

import base64
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from closedsets_core.blocks import Baskets
from closedsets_core.encoding.primes import PrimeTable, Products
from mr_jobs.framework.chain import JobData
from mr_jobs.framework.pipeline_job import BASKETS_TAG, MiningRequest, decode_labels, iter_rows
from mr_jobs.framework.records import encode_base64
from mr_jobs.partition_statistics import PartitionStatisticsJob
from mr_jobs.standalone import StandaloneDriver


class PrimeEncodeJob(PartitionStatisticsJob):
    """Also sizes the candidate groups of items, as its base class sizes partitions."""

    NAME = "prime_encode"
    ALGORITHM = "clopn"

    @cached_property
    def primes(self) -> PrimeTable:
        return load_primes(self.parameters)

    @classmethod
    def get_encoding_parameters(cls, request: MiningRequest) -> dict[str, Any]:
        primes = PrimeTable.generate(len(request.flist.counts))
        return {"primes": encode_base64(primes.dumps())}

    def encode_block(self, block: Baskets) -> Products:
        return self.primes.encode(block)

    def format_output(self, driver: StandaloneDriver, output: JobData) -> Iterator[str]:
        labels = decode_labels(MiningRequest.from_parameters(output.parameters).flist)
        primes = load_primes(output.parameters)
        yield "product\tweight\tfactors"
        for block in driver.iter_blocks(output, BASKETS_TAG, Products):
            rows = zip(block.to_integers(), iter_rows(primes.factorize(block)), strict=True)
            for product, (ranks, weight) in rows:
                factors = " ".join(f"{labels[rank]}={primes.values[rank]}" for rank in ranks)
                yield f"{product}\t{weight}\t{factors}"


def load_primes(parameters: Mapping[str, Any]) -> PrimeTable:
    """Return the prime of each rank, from the `parameters` of this job or a later one."""
    return PrimeTable.loads(base64.b64decode(parameters["primes"]))


if __name__ == "__main__":
    PrimeEncodeJob.run()
