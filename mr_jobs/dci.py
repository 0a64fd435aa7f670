"""The out-of-core algorithm of Lucchese, Orlando and Perego, as a chain of jobs."""

from closedsets_core.query import Query
from mr_jobs.count_flist import CountFListJob
from mr_jobs.framework.chain import JobData
from mr_jobs.framework.pipeline_job import MiningRequest
from mr_jobs.inputs.source import JobSource
from mr_jobs.merge import MergeJob, MergeOutput
from mr_jobs.partition import PartitionJob
from mr_jobs.partition_statistics import PartitionStatisticsJob
from mr_jobs.planning import plan_partitions


def count_items(source: JobSource, query: Query) -> JobData:
    """Step 1a: the first scan finds the frequent items and their counts."""
    return CountFListJob.submit(source, query)


def mine_itemsets(source: JobSource, request: MiningRequest, output: MergeOutput) -> JobData:
    """Run the remaining steps on the F-list in `request`, and write the itemsets to `output`."""
    # Step 1b: the second scan prunes the baskets, counts pairs, and sizes all possible partitions.
    encoded = PartitionStatisticsJob.submit(source, request)
    # Step 1c: choose partitions that fit a reducer's memory.
    plan = plan_partitions(source.chain, encoded)
    # Step 2: project each partition, and mine it with DCI_CLOSED.
    local_results = PartitionJob.submit(source.chain, encoded, plan, output.needs_single_reducer)
    # Step 3: sort the lists, and drop the spurious ones, which are prefixes of the next.
    return MergeJob.submit(source.chain, local_results, output)
