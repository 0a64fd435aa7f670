"""Losing a whole node during each job's shuffle, on a development cluster of three nodes."""

import gzip
import re
import time

import pytest

from scripts import cluster, cluster_files
from tests.support.hadoop_cluster import (
    TIMEOUT_SECONDS,
    build_arguments,
    parse_job_ids,
    run_closedsets,
    start_driver,
    upload_bytes,
)

pytestmark = [pytest.mark.cluster, pytest.mark.slow, pytest.mark.timeout(2 * TIMEOUT_SECONDS)]
NODE_COUNT = 3
# More reducers than containers, so that some fetch their input only after the node is lost.
REDUCER_COUNT = 6


@pytest.fixture(scope="module", autouse=True)
def running_cluster():
    with cluster.run_cluster(NODE_COUNT):
        yield


def wait_until(condition, driver):
    while not (value := condition()):
        assert driver.poll() is None
        time.sleep(0.2)
    return value


def find_node_in_shuffle(job_id):
    """Return a node with map output, but not the application master, once a reducer has fetched."""
    application = job_id.replace("job_", "application_")
    reducer_logs = cluster_files.LOGS.glob(f"node*/{application}/*/syslog*")
    if not any(b"finalMerge called" in log.read_bytes() for log in reducer_logs):
        return None
    for node in range(1, NODE_COUNT + 1):
        has_output = any(
            cluster.get_node_directory(node).glob(f"*/*/*/*/{application}/output/*_m_*")
        )
        if has_output and not any(cluster_files.LOGS.glob(f"node{node}/{application}/*_000001")):
            return node
    return None


def lose_node_in_shuffle(driver, job_index, stderr_path):
    """Kill a node during the shuffle of a job, and restart it once Hadoop repeats a map task."""
    job_id = wait_until(lambda: parse_job_ids(stderr_path.read_text())[job_index:], driver)[0]
    node = wait_until(lambda: find_node_in_shuffle(job_id), driver)
    cluster.kill_node(node)
    wait_until(lambda: has_rerun_mapper(job_id), driver)
    cluster.start_node(node)


@pytest.mark.parametrize("algorithm", ["dci", "clopn"])
def test_the_result_is_exact_after_a_node_is_lost_in_every_job(algorithm, shared, tmp_path):
    path = shared / "data" / "fimi" / "retail.dat.gz"
    source = upload_bytes(gzip.decompress(path.read_bytes()), f"hdfs:///tests/retail-{algorithm}")
    options = [
        "--algorithm",
        algorithm,
        "--mappers",
        4,
        "--reducers",
        REDUCER_COUNT,
        "--memory",
        "200M",
    ]
    jobconf = {"mapreduce.reduce.shuffle.connect.timeout": 5000}
    arguments = build_arguments(tmp_path, source, "--min-count", 18, *options, jobconf=jobconf)
    with start_driver(arguments, tmp_path) as driver:
        for index in range(4):
            lose_node_in_shuffle(driver, index, tmp_path / "err")
        assert driver.wait(TIMEOUT_SECONDS) == 0, (tmp_path / "err").read_text()
    assert (tmp_path / "out").read_text() == run_closedsets(
        ["mine", path, "--min-count", 18]
    ).stdout


def has_rerun_mapper(job_id):
    application = job_id.replace("job_", "application_")
    logs = cluster_files.LOGS.glob(f"node*/{application}/*_000001/syslog")
    pattern = rb"_m_\w+ (TaskAttempt T|t)ransitioned from (state )?SUCCEEDED to (KILLED|FAILED)"
    return any(re.search(pattern, log.read_bytes()) for log in logs)
