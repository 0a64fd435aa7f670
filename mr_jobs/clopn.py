"""CloPN, the prime-number algorithm of Zitouni et al., as a chain of jobs."""

from closedsets_core.query import Query
from mr_jobs.count_flist import CountFListJob
from mr_jobs.framework.chain import JobData
from mr_jobs.framework.pipeline_job import MiningRequest
from mr_jobs.gcd_reduce import GcdReduceJob
from mr_jobs.inputs.source import JobSource
from mr_jobs.merge import MergeJob, MergeOutput
from mr_jobs.planning import plan_partitions
from mr_jobs.prime_encode import PrimeEncodeJob


def count_items(source: JobSource, query: Query) -> JobData:
    """Step 1: count the items. The frequent ones, by descending count, are the F-list."""
    return CountFListJob.submit(source, query)


def mine_itemsets(source: JobSource, request: MiningRequest, output: MergeOutput) -> JobData:
    """Run the remaining steps on the F-list in `request`, and write the itemsets to `output`."""
    # Step 2: assign a prime to each item of the F-list, and multiply the primes of each basket.
    products = PrimeEncodeJob.submit(source, request)
    # Not in the paper: group adjacent items, so that a product is sent once for each group.
    plan = plan_partitions(source.chain, products)
    # Step 3: mappers emit each group's conditional context. Reducers find closures as its GCDs.
    local_results = GcdReduceJob.submit(source.chain, products, plan, output.needs_single_reducer)
    # Step 4: collect the results, without those that are closed only within their context.
    return MergeJob.submit(source.chain, local_results, output)
