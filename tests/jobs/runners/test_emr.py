"""`-r emr` against moto, with every step really run."""

import gzip
import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

import closedsets
from closedsets.cli.main import main, run_command
from closedsets_core.errors import InputError, RunError
from closedsets_core.progress import Progress
from mr_jobs.filesystems.aws import MAX_ATTEMPTS
from mr_jobs.filesystems.s3 import S3FileSystem
from mr_jobs.framework.chain import open_chain
from mr_jobs.framework.pipeline_job import TOTALS_TAG, Integers
from mr_jobs.framework.records import RecordKey, format_counters, format_record
from mr_jobs.framework.runner import RunnerOptions
from mr_jobs.merge import MergeJob
from mr_jobs.runners import bundle
from mr_jobs.runners.bundle import _install_with_pip
from mr_jobs.runners.emr.cluster import InstanceGroup
from mr_jobs.runners.emr.runner import EmrRunner
from tests.support.emr_account import (
    ARCHIVES,
    BUCKET,
    REGION,
    FakeAccount,
    make_error_response,
    mock_account,
)
from tests.support.emr_steps import PYTHON, StepError

SAMPLE_CONF = Path(__file__).parents[3] / "hadoop-conf" / "mrjob-emr.conf"
S3 = f"s3://{BUCKET}"
INPUT = f"{S3}/baskets.dat"
ONE_JOB = ("--min-count", 1000)  # No item is frequent, so the count is all.


def generate_baskets(count=120):
    rng = random.Random(6)
    rows = (rng.sample(range(14), rng.randint(1, 7)) for _ in range(count))
    return "".join(f"{' '.join(map(str, row))}\n" for row in rows).encode()


def write_conf(directory, **settings):
    defaults = {"region": REGION, "python_bin": PYTHON, "check_cluster_every": 0.001}
    sample = yaml.safe_load(SAMPLE_CONF.read_text())["runners"]["emr"]
    conf = Path(directory, "mrjob.conf")
    conf.write_text(json.dumps({"runners": {"emr": sample | defaults | settings}}))
    return conf


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with mock_account(tmp_path_factory.mktemp("node")) as node:
        yield node


@pytest.fixture
def aws(node, tmp_path, monkeypatch):
    """No run may leave a file, a bucket or a cluster of its own behind."""
    (temporary := tmp_path / "tmp é [1]* #,'").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    monkeypatch.setattr("botocore.endpoint.time", SimpleNamespace(sleep=lambda _: None))
    # Tasks run on this machine, whatever the instances are stderr_text to be.
    monkeypatch.setattr(
        bundle, "_CHECK_NODE", bundle._CHECK_NODE.replace("os.uname()[4]", "'x86_64'")
    )
    monkeypatch.setattr(bundle, "find_library", lambda _: None)
    account = FakeAccount(node, tmp_path, monkeypatch)
    node.put_object(INPUT, generate_baskets())
    yield account
    assert not [key for key in account.list_keys() if key.startswith("tmp")]
    assert all(path.suffix == ".log" for path in temporary.iterdir())
    assert [entry["Name"] for entry in account.s3.list_buckets()["Buckets"]] == [BUCKET]
    for cluster in account.backend.clusters.values():
        assert cluster.state.startswith("TERMINATED") or cluster.name == "existing"


@pytest.fixture
def mine(aws, tmp_path, capfd):
    """Runs the command, checks its status, and returns what it captured."""

    def run(*arguments, status=0, **settings):
        conf = write_conf(tmp_path, **settings)
        actual_status = run_command(["mine", *map(str, arguments), "-r", "emr", "-c", str(conf)])
        captured = capfd.readouterr()
        assert actual_status == status, captured.err
        return captured

    return run


@pytest.fixture
def embedded(tmp_path):
    def run(content, name, *arguments):
        source, result = tmp_path / name, tmp_path / "expected"
        source.write_bytes(content)
        assert (
            run_command(["mine", str(source), *map(str, arguments), "-q", "-o", str(result)]) == 0
        )
        return result.read_bytes()

    return run


@pytest.fixture
def runner(aws, tmp_path):
    with closing(EmrRunner(RunnerOptions("emr", write_conf(tmp_path)), Progress())) as runner:
        yield runner


def make_failure(log="Error: java.io.IOException: No space left on device"):
    def fail_step(step):
        raise StepError(log)

    return fail_step


def skip_tasks(aws):
    """For tests of all but the tasks: the count job finds a basket, and no frequent item."""

    def finish_step(step):
        aws.node.put_object(
            f"{step.output}part-00000",
            format_record(RecordKey(TOTALS_TAG), Integers.from_values(1, 1)) + format_counters({}),
        )
        return "COMPLETED"

    aws.while_running = finish_step


def interrupt_step(aws, then=lambda: None):
    """Ctrl-C, while a task is writing."""

    def raise_interrupt(step):
        aws.node.put_object(f"{step.output}_temporary/0/part-00000", b"half")
        then()
        raise KeyboardInterrupt

    aws.while_running = raise_interrupt


def list_operations(aws):
    return [name for name, _ in aws.requests]


def test_dci_from_a_local_file_on_a_new_cluster(aws, mine, embedded, tmp_path):
    query = "--min-count", 3, "--output-format", "fimi"
    expected = embedded(generate_baskets(), "local.dat", *query)
    result = tmp_path / "result"
    stderr_text = mine(tmp_path / "local.dat", *query, "--reducers", 2, "-o", result).err
    assert result.read_bytes() == expected
    assert expected.count(b"\n") > 100
    assert 3 <= len(aws.tasks) <= 4
    assert aws.tasks[-1][1] == 2
    assert len(re.findall(r"job is step s-\w+", stderr_text)) == len(aws.tasks)
    assert list_operations(aws).count("RunJobFlow") == 1
    assert aws.get_states() == ["TERMINATED"]


def test_clopn_from_s3_to_s3_on_an_existing_cluster(aws, mine, embedded):
    lines = generate_baskets().splitlines(keepends=True)
    directory, output = f"{S3}/in é,[1]#%20", f"{S3}/out é,[1]"
    aws.node.put_object(f"{directory}/a.dat", b"".join(lines[:70]))
    aws.node.put_object(f"{directory}/deeper/b.dat.gz", gzip.compress(b"".join(lines[70:])))
    for other in (f"{directory}/_SUCCESS", f"{directory}-2/c.dat", f"{output}-2"):
        aws.node.put_object(other, b"1 2 3\n")
    query = "--min-count", 3, "--output-format", "fimi", "--algorithm", "clopn"
    expected = embedded(generate_baskets(), "local.dat", *query).splitlines(keepends=True)
    cluster = aws.start_cluster()
    mine(directory, *query, "--cluster-id", cluster, "--reducers", 2, "-o", output)
    parts = [
        aws.node.get_object(f"{output}/part-0000{n}").splitlines(keepends=True) for n in (0, 1)
    ]
    assert all(parts)
    assert sorted(parts[0] + parts[1]) == sorted(expected)
    assert all(part == [line for line in expected if line in part] for part in parts)
    assert aws.tasks[0] == (2, 2)
    assert not {"RunJobFlow", "TerminateJobFlows"} & set(list_operations(aws))


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["dci", "clopn"])
def test_retail_with_the_wheels_that_pip_gets(algorithm, aws, mine, embedded, shared, monkeypatch):
    monkeypatch.setattr(bundle, "_install_with_pip", _install_with_pip)
    # In another order they make another archive.
    monkeypatch.setattr(bundle, "DISTRIBUTIONS", dict(reversed(bundle.DISTRIBUTIONS.items())))
    content = gzip.decompress((shared / "data" / "fimi" / "retail.dat.gz").read_bytes())
    aws.node.put_object(INPUT, content)
    query = "--min-count", 18, "--output-format", "fimi", "--algorithm", algorithm
    actual = mine(INPUT, *query, "--mappers", 4, "--reducers", 4).out
    assert actual.encode() == embedded(content, "retail.dat", *query)
    assert aws.tasks[0] == (4, 4)


def test_a_resumed_run_starts_no_cluster_and_uploads_no_archive(aws, tmp_path):
    def run():
        options = {"runner": "emr", "conf": write_conf(tmp_path), "work_dir": f"{S3}/work"}
        return closedsets.mine(INPUT, min_count=1000, count=True, **options)

    assert run() == 0
    aws.hooks["S3 PUT"] = lambda request: pytest.fail(request.url)
    assert run() == 0
    assert list_operations(aws).count("RunJobFlow") == 1
    del aws.hooks["S3 PUT"]
    aws.node.put_object(INPUT, generate_baskets().replace(b"1", b"2"))
    aws.hooks["S3 PUT"] = lambda request: ARCHIVES in request.url and pytest.fail(request.url)
    aws.while_running = make_failure()
    with pytest.raises(RunError, match="No space left"):
        run()


def test_what_will_start_is_announced_first_even_in_a_quiet_run(aws, mine, caplog):
    skip_tasks(aws)
    stderr_text = []
    aws.hooks["RunJobFlow"] = lambda _: stderr_text.append(caplog.text)
    protected = {"Instances.TerminationProtected": True, "AutoTerminationPolicy": None}
    settings = {"tags": {"team": 7}, "max_mins_idle": 2.5, "extra_cluster_params": protected}
    mine(INPUT, *ONE_JOB, "-q", **settings)
    assert f"in {REGION}: emr-7.13.0, 1 primary m5.xlarge, 2 core m5.xlarge" in stderr_text[0]
    assert "after 2.5 idle minutes" in stderr_text[0]
    [request] = aws.get_requests("RunJobFlow")
    assert request["AutoTerminationPolicy"] == {"IdleTimeout": 150}
    assert request["Instances"]["TerminationProtected"] is False
    assert request["Tags"] == [{"Key": "team", "Value": "7"}]
    assert "LogUri" not in request


def test_defaults_suit_emr_and_follow_the_aws_profile(aws, mine, monkeypatch):
    skip_tasks(aws)
    monkeypatch.setenv("AWS_DEFAULT_REGION", REGION)
    mine(INPUT, *ONE_JOB, region=None, release_label=None, python_bin=None)
    assert aws.get_requests("RunJobFlow")[0]["ReleaseLabel"] == "emr-7.13.0"
    [step] = aws.get_requests("AddJobFlowSteps")[0]["Steps"]
    assert step["HadoopJarStep"]["Args"][-1].startswith("python3.11 ")
    assert step["ActionOnFailure"] == "CONTINUE"
    assert aws.get_states() == ["TERMINATED"]


def test_instance_fleets_are_announced(aws, mine, caplog):
    skip_tasks(aws)
    instance_types = [{"InstanceType": "r5.xlarge"}]
    fleet = {
        "InstanceFleetType": "MASTER",
        "InstanceTypeConfigs": instance_types,
        "TargetSpotCapacity": 1,
    }
    unset = {"instance_type": None, "num_core_instances": None}
    mine(INPUT, *ONE_JOB, instance_fleets=[fleet], **unset)
    assert "emr-7.13.0, 1 primary r5.xlarge. " in caplog.text
    assert aws.get_requests("RunJobFlow")[0]["Instances"]["InstanceFleets"] == [fleet]


def test_bootstrap_files_are_there_while_the_cluster_is(aws, mine):
    def check_bootstrap(step):
        [action] = aws.get_requests("RunJobFlow")[0]["BootstrapActions"]
        assert b"echo ready" in aws.node.get_object(action["ScriptBootstrapAction"]["Path"])
        raise StepError("Error: looked")

    aws.while_running = check_bootstrap
    assert "looked" in mine(INPUT, *ONE_JOB, bootstrap=["echo ready"], status=1).err


def test_bad_input_in_a_task_is_reported_and_is_not_resumed_from(aws, mine):
    aws.node.put_object(f"{S3}/in/a", b"1 2\n3\n")
    aws.node.put_object(f"{S3}/in/b", b"1 2\n\0\n")
    stderr_text = mine(f"{S3}/in", "--min-count", 1, "--work-dir", f"{S3}/work", status=2).err
    assert f"closedsets: {S3}/in/b" in stderr_text
    assert len(aws.tasks) == 1
    assert aws.list_keys() == ["baskets.dat", "in/a", "in/b"]


def test_a_truncated_gzip_is_named(aws, mine):
    aws.node.put_object(f"{S3}/cut.dat.gz", gzip.compress(generate_baskets() * 3000)[:-20])
    assert (
        f"{S3}/cut.dat.gz: The file is truncated"
        in mine(f"{S3}/cut.dat.gz", *ONE_JOB, status=2).err
    )


def test_a_missing_python_is_named(mine):
    stderr_text = mine(INPUT, *ONE_JOB, python_bin=f"/absent/{PYTHON}", status=1).err
    assert f"The nodes cannot run /absent/{PYTHON}" in stderr_text


def test_a_failed_step_leaves_an_existing_cluster_up(aws, mine):
    cluster, aws.while_running = aws.start_cluster(), make_failure()
    stderr_text = mine(INPUT, *ONE_JOB, cluster_id=cluster, status=1).err
    assert re.search(
        rf"count_flist job, step s-\w+ of cluster {cluster} \(.*No space left", stderr_text
    )
    assert "TerminateJobFlows" not in list_operations(aws)


def test_a_failed_step_shows_the_tasks_error_and_its_log_is_saved_first(
    aws, mine, caplog, monkeypatch
):
    sources = bundle.read_sources() | {
        "mr_jobs/__init__.py": b"raise OSError('no space on node 7')"
    }
    monkeypatch.setattr(bundle, "read_sources", lambda: sources)
    saved_logs = []
    aws.hooks["TerminateJobFlows"] = lambda _: saved_logs.extend(
        re.findall(r"as (/.*\.log)\.", caplog.text)
    )
    assert "(OSError: no space on node 7)" in mine(INPUT, *ONE_JOB, status=1).err
    log = Path(saved_logs[0]).read_text()
    assert all(text in log for text in ("Job not successful!", "failed with code 1", "Traceback"))


def test_a_step_whose_response_was_lost_is_added_once(aws, mine):
    def lose_response(request):
        if len(aws.get_requests("AddJobFlowSteps")) == 1:
            aws.moto(request)
            return make_error_response("InternalServerError", 500)

    skip_tasks(aws)
    aws.hooks["AddJobFlowSteps"] = lose_response
    mine(INPUT, *ONE_JOB)
    [cluster] = aws.backend.clusters.values()
    assert len(cluster.steps) == 1


def test_results_are_kept_if_they_cannot_be_fetched(aws, mine, embedded):
    def deny_results(request):
        is_result = re.search(r"/merge-[\w-]+/part", request.url) and "Range" not in request.headers
        return is_result and (403, {}, b"<Error><Code>AccessDenied</Code></Error>")

    query = "--min-count", 3, "--output-format", "fimi"
    aws.hooks["S3 GET"] = deny_results
    work_dir = re.search(r"run again with --work-dir (\S+)\.", mine(INPUT, *query, status=1).err)[1]
    aws.hooks.clear()
    actual = mine(INPUT, *query, "--work-dir", work_dir).out
    assert actual.encode() == embedded(generate_baskets(), "local.dat", *query)
    assert list_operations(aws).count("RunJobFlow") == 1
    S3FileSystem(aws.s3).remove([work_dir])


def test_every_csv_part_has_its_header(aws, mine):
    aws.node.put_object(INPUT, b"a\na\n")
    mine(INPUT, "--min-count", 1, "--reducers", 3, "--mappers", 1, "-o", f"{S3}/out.csv")
    parts = [aws.node.get_object(f"{S3}/out.csv/part-0000{index}") for index in range(3)]
    assert sorted(part.count(b"\n") for part in parts) == [1, 1, 2]
    assert all(part.startswith(b"items,") for part in parts)


def test_a_failed_step_with_no_log_gives_the_reason_that_emr_has(aws, mine):
    aws.while_running = lambda step: "FAILED"
    assert "(Unknown Error)" in mine(INPUT, *ONE_JOB, status=1).err


@pytest.mark.parametrize("moment", ["AddJobFlowSteps", "DescribeStep"])
def test_a_cluster_that_fails_to_start(moment, aws, mine):
    def terminate(_):
        aws.terminate_cluster("The instance type is not supported\nin this zone.")
        return moment == "AddJobFlowSteps" and make_error_response("ValidationException")

    aws.hooks[moment] = terminate
    stderr_text = mine(INPUT, *ONE_JOB, status=1).err
    assert (
        "terminated during the run (The instance type is not supported in this zone)" in stderr_text
    )


def test_a_cluster_that_is_denied(aws, mine):
    aws.hooks["RunJobFlow"] = lambda _: make_error_response(
        "AccessDeniedException", message="No iam:PassRole."
    )
    stderr_text = mine(INPUT, *ONE_JOB, status=1).err
    assert "Could not start a cluster (AccessDeniedException: No iam:PassRole)" in stderr_text
    assert list_operations(aws) == ["RunJobFlow"]


def test_an_interrupt_terminates_a_new_cluster_before_its_files_go(aws, mine):
    interrupt_step(aws)
    aws.hooks["S3 POST"] = lambda _: aws.get_states() != ["TERMINATED"] and pytest.fail("too soon")
    mine(INPUT, *ONE_JOB, status=130)
    assert list_operations(aws).count("TerminateJobFlows") == 1


@pytest.mark.parametrize("operation", ["RunJobFlow", "AddJobFlowSteps", "TerminateJobFlows"])
def test_an_interrupt_in_mid_request_loses_no_cluster(operation, aws, mine):
    def send_sigint(_):
        time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.05)

    skip_tasks(aws)
    aws.hooks[operation] = send_sigint
    defaults = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        mine(INPUT, *ONE_JOB, status=130)
    finally:
        signal.signal(signal.SIGINT, defaults)
    assert aws.get_states() == ["TERMINATED"]


def test_an_interrupt_on_an_existing_cluster_stops_our_job_and_no_other(aws, mine, tmp_path):
    cluster = aws.start_cluster()
    interrupt_step(aws)
    stderr_text = mine(INPUT, *ONE_JOB, "--cluster-id", cluster, status=130).err
    [cancelled] = aws.get_requests("CancelSteps")
    assert f"job is step {cancelled['StepIds'][0]}" in stderr_text
    assert (tmp_path / "killed").read_text() == "application_1_1\n"
    assert "TerminateJobFlows" not in list_operations(aws)


def test_a_step_that_cannot_be_cancelled_is_reported(aws, mine, caplog):
    aws.hooks["CancelSteps"] = lambda _: make_error_response("AccessDeniedException")
    interrupt_step(aws)
    mine(INPUT, *ONE_JOB, "--cluster-id", aws.start_cluster(), "-q", status=130)
    assert re.search("Could not cancel step .* may still write", caplog.text)


def run_terminated_driver(directory):
    """The command in a process of its own, which gets SIGTERM while its step runs."""

    def print_report(status):
        print(json.dumps([status, aws.get_states(), aws.list_keys()]))

    def send_sigterm(step):
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(60)

    with mock_account(directory) as node, pytest.MonkeyPatch.context() as patch:
        aws = FakeAccount(node, directory, patch)
        aws.while_running = send_sigterm
        node.put_object(INPUT, generate_baskets())
        conf = write_conf(directory)
        patch.setattr(bundle, "list_archives", lambda *_: [])
        patch.setattr(sys, "argv", ["", "mine", INPUT, "--top=1", "-r", "emr", "-c", str(conf)])
        patch.setattr(os, "_exit", print_report)
        main()


def test_sigterm_terminates_a_new_cluster(tmp_path):
    script = (
        f"import runpy, sys; runpy.run_path({__file__!r})['run_terminated_driver'](sys.argv[1])"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    captured = subprocess.check_output([sys.executable, "-c", script, tmp_path], env=environment)
    assert json.loads(captured) == [130, ["TERMINATED"], ["baskets.dat"]]


def test_a_cluster_that_cannot_be_ended_is_reported_and_the_result_kept(aws, mine, caplog):
    skip_tasks(aws)
    aws.hooks["TerminateJobFlows"] = lambda _: make_error_response("AccessDeniedException")
    assert mine(INPUT, *ONE_JOB, "--count", "-q").out == "0\n"
    [cluster] = aws.backend.clusters.values()
    assert f"terminate-clusters --region {REGION} --cluster-ids {cluster.id}" in caplog.text
    cluster.terminate()


def test_throttled_requests_are_repeated(aws, mine):
    def make_throttler(operation):
        return lambda _: (
            len(aws.get_requests(operation)) % 3 and make_error_response("ThrottlingException")
        )

    skip_tasks(aws)
    for operation in ("RunJobFlow", "AddJobFlowSteps", "DescribeStep", "TerminateJobFlows"):
        aws.hooks[operation] = make_throttler(operation)
    slow_downs = [(503, {}, b"<Error><Code>SlowDown</Code></Error>")] * 3
    aws.hooks["S3 GET"] = lambda _: slow_downs and slow_downs.pop()
    mine(INPUT, *ONE_JOB)
    assert not slow_downs
    assert len(aws.get_requests("TerminateJobFlows")) == 3
    assert aws.get_states() == ["TERMINATED"]


def test_endless_throttling_still_ends_the_cluster(aws, mine):
    aws.hooks["DescribeStep"] = lambda _: make_error_response("ThrottlingException")
    assert "account is less busy" in mine(INPUT, *ONE_JOB, status=1).err
    assert list_operations(aws).index("TerminateJobFlows") == 2 + MAX_ATTEMPTS


def test_a_cluster_whose_response_was_lost_is_found_on_a_later_page_and_ended(aws, mine):
    def lose_response(request):
        if len(aws.get_requests("RunJobFlow")) == 1:
            aws.moto(request)
            return make_error_response("InternalServerError", 500)

    def get_first_page(request):
        body = json.loads(request.body)
        if not body.pop("Marker", None):
            return 200, {}, json.dumps({"Clusters": [], "Marker": "all the rest"}).encode()
        request.body = json.dumps(body).encode()

    aws.start_cluster()
    skip_tasks(aws)
    aws.hooks |= {"RunJobFlow": lose_response, "ListClusters": get_first_page}
    mine(INPUT, *ONE_JOB)
    assert aws.get_states() == ["WAITING", "TERMINATED", "TERMINATED"]


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ([INPUT], {"cloud_tmp_dir": None}, "Set cloud_tmp_dir"),
        ([INPUT], {"cloud_tmp_dir": f"{S3}/a,b"}, "Set cloud_tmp_dir"),
        ([INPUT], {"cloud_tmp_dir": "s3://absent/tmp"}, "Create the bucket"),
        ([INPUT], {"iam_service_role": None}, "two IAM roles"),
        ([INPUT], {"iam_instance_profile": None}, "two IAM roles"),
        ([INPUT], {"region": None}, "No AWS region"),
        ([INPUT], {"release_label": "emr-7.0.0"}, "from emr-7.1.0 on"),
        ([INPUT], {"max_mins_idle": 0}, "from 1 to 10080"),
        ([INPUT], {"check_cluster_every": "often"}, "a number of seconds"),
        ([INPUT], {"pool_clusters": True}, "cannot use pool_clusters"),
        ([INPUT], {"instance_groups": [{"InstanceCount": 1}]}, "does not describe a cluster"),
        ([INPUT], {"num_task_instances": 1, "task_instance_type": "m7g.xlarge"}, "mixes"),
        ([INPUT], {"jobconf": {"long": "x" * 10_000}}, "EMR allows 10,240"),
        ([INPUT, "--cluster-id", "j-ABSENT"], {}, "Could not find cluster j-ABSENT"),
        ([INPUT, "--cluster-id", ""], {}, "--cluster-id is empty"),
        ([f"{S3}/baskets"], {}, "There is no such file"),
        (["hdfs:///baskets"], {}, "--runner emr cannot access"),
        ([INPUT, "-o", INPUT], {}, "already exists"),
        ([INPUT, "-o", f"{S3}/"], {}, "already exists"),
        ([INPUT, "-o", f"{S3}//out"], {}, "Hadoop cannot access"),
        ([INPUT, "-o", "s3://absent/out"], {}, "Create the bucket"),
    ],
)
def test_invalid_settings_are_rejected_before_any_cluster(arguments, settings, message, aws, mine):
    aws.hooks["DescribeCluster"] = lambda _: make_error_response("InvalidRequestException")
    assert message in mine(*arguments, *ONE_JOB, status=2, **settings).err
    assert "RunJobFlow" not in list_operations(aws)
    assert aws.list_keys() == ["baskets.dat"]


def test_missing_credentials_are_named(mine, monkeypatch):
    monkeypatch.setattr("botocore.session.Session.get_credentials", lambda _: None)
    assert "no AWS credentials" in mine(INPUT, *ONE_JOB, status=2).err


@pytest.mark.parametrize(
    ("cluster", "message"),
    [({"release": "emr-6.15.0"}, "from emr-7.1.0 on"), ({"keep_alive": False}, "stays alive")],
)
def test_an_unfit_cluster_is_rejected(cluster, message, aws, mine):
    cluster_id = aws.start_cluster(**cluster)
    assert message in mine(INPUT, *ONE_JOB, "--cluster-id", cluster_id, status=2).err
    aws.terminate_cluster("Ended by its owner")
    assert "(Ended by its owner)" in mine(INPUT, *ONE_JOB, "--cluster-id", cluster_id, status=2).err
    assert set(list_operations(aws)) == {"DescribeCluster"}


@pytest.mark.parametrize(
    ("worker", "machine"),
    [("m7g.xlarge", "aarch64"), ("im4gn.large", "aarch64"), ("g4dn.xlarge", "x86_64")],
)
def test_wheels_suit_the_workers_on_any_page(worker, machine, aws, tmp_path):
    def get_page(request):
        later = "Marker" in json.loads(request.body)
        role, kind = ("CORE", worker) if later else ("MASTER", "m5.xlarge")
        group = {"InstanceGroupType": role, "InstanceType": kind, "RequestedInstanceCount": 1}
        response = {"InstanceGroups": [group]} | ({} if later else {"Marker": "1"})
        return 200, {}, json.dumps(response).encode()

    aws.hooks["ListInstanceGroups"] = get_page
    for cluster in (None, aws.start_cluster()):
        conf = write_conf(tmp_path, instance_type=worker if cluster is None else "c5.large")
        with closing(
            EmrRunner(RunnerOptions("emr", conf, cluster_id=cluster), Progress())
        ) as runner:
            assert runner.platform.machine == machine


@pytest.mark.parametrize("name", ["InstanceTypeConfigs", "InstanceTypeSpecifications"])
def test_a_fleet_is_described(name):
    instance_types = [{"InstanceType": "m5.xlarge"}, {"InstanceType": "r5.xlarge"}]
    sizes = {"TargetOnDemandCapacity": 1, "TargetSpotCapacity": 4}
    fleet = InstanceGroup.from_fields({"InstanceFleetType": "CORE", name: instance_types, **sizes})
    assert str(fleet) == "5 core m5.xlarge or r5.xlarge"


def test_an_output_folder_that_appears_meanwhile_is_left_alone(aws, runner, tmp_path):
    aws.while_running = lambda step: aws.node.put_object(f"{S3}/out/theirs", b"1")
    with pytest.raises(InputError, match="already exists"), open_chain(runner, None, "") as chain:
        chain.run_job(
            MergeJob,
            chain.upload_lines([b"\n"]),
            {},
            1,
            output_uri=f"{S3}/out",
            output_format="csv",
        )
    assert "out/theirs" in aws.list_keys()
