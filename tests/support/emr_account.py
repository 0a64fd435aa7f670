"""An AWS account in this process: moto, and the parts of EMR that moto leaves out."""

import json
import os
import re
import socket
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import boto3
import pytest
from botocore.loaders import create_loader
from moto import mock_aws
from moto.core import DEFAULT_ACCOUNT_ID
from moto.core.models import botocore_stubber
from moto.emr.models import emr_backends

from mr_jobs.runners import bundle
from tests.support import emr_steps

REGION, BUCKET = "eu-west-1", "my-bucket"
ARCHIVES = "tmp/closedsets/archives/"
_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
    # Every listing comes in pages.
    "MOTO_S3_DEFAULT_MAX_KEYS": "3",
}
# The primary node's commands, as far as our scripts use them.
_COMMANDS = """
cd "$(dirname "$0")"
yarn() {
    if [ "$2" = -list ]; then echo "Total number of applications"; cat applications
    elif [ "$2" = -kill ]; then echo "$3" >> killed
    elif [ "$1" = logs ]; then cat "${!#}.log"; else false; fi
}
hadoop() { [ "$1 $2 $3" = "fs -put -" ] && echo -n "$4" > put-uri && cat > put-content; }
"$(basename "$0")" "$@"
"""


def make_error_response(code, status=400, message="on purpose"):
    return status, {}, json.dumps({"__type": code, "message": message}).encode()


@contextmanager
def mock_account(directory):
    """Yield a node. No socket can be opened in this context."""

    def reject_connection(*arguments):
        pytest.fail(f"a test tried to reach {arguments}")

    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in _ENVIRONMENT.items():
            patch.setenv(name, value)
        patch.setattr(socket.socket, "connect", reject_connection)
        patch.setattr(socket, "getaddrinfo", reject_connection)
        patch.setattr(bundle, "_install_with_pip", emr_steps.list_requirements)
        # Each run would parse the descriptions of the services again.
        patch.setattr("botocore.session.create_loader", cache(create_loader))
        with mock_aws():
            s3 = boto3.client("s3", REGION)
            s3.create_bucket(
                Bucket=BUCKET, CreateBucketConfiguration={"LocationConstraint": REGION}
            )
            yield emr_steps.FakeNode(directory, s3)


class FakeAccount:
    """A step is pending when first asked about, then running, and is run when asked again.

    `hooks[operation]` is called with each request, and may return a response in place of EMR's.
    """

    def __init__(self, node, directory, patch):
        self.node, self.directory = node, Path(directory)
        self.s3, self.emr = boto3.client("s3", REGION), boto3.client("emr", REGION)
        self.backend = emr_backends[DEFAULT_ACCOUNT_ID][REGION]
        self.backend.clusters.clear()
        for key in self.list_keys():
            self.s3.delete_object(Bucket=BUCKET, Key=key)
        self.hooks, self.requests, self.tasks, self.steps = {}, [], [], {}
        self.while_running = lambda step: None
        self.moto = botocore_stubber.process_request
        patch.setattr(botocore_stubber, "process_request", self._handle_request)
        for name in ("yarn", "hadoop"):
            (self.directory / name).write_text(f"#!/bin/bash{_COMMANDS}")
            (self.directory / name).chmod(0o700)
        (self.directory / "applications").write_text("application_1_0\tclosedsets count 0123\n")

    def list_keys(self):
        """Return all keys but those of the archives, which are kept for later runs."""
        return [key for key in self.node.list_keys(BUCKET) if not key.startswith(ARCHIVES)]

    def get_requests(self, operation):
        return [body for name, body in self.requests if name == operation]

    def get_states(self):
        return [cluster.state for cluster in self.backend.clusters.values()]

    def start_cluster(self, release="emr-7.1.0", workers=("m5.xlarge",), keep_alive=True):
        roles = [("MASTER", "m5.xlarge"), *zip(("CORE", "TASK"), workers, strict=False)]
        groups = [{"InstanceRole": r, "InstanceType": t, "InstanceCount": 1} for r, t in roles]
        cluster = self.emr.run_job_flow(
            Name="existing",
            ReleaseLabel=release,
            Instances={"InstanceGroups": groups, "KeepJobFlowAliveWhenNoSteps": keep_alive},
            JobFlowRole="nodes",
            ServiceRole="service",
        )["JobFlowId"]
        self.backend.clusters[cluster].state = "WAITING"
        self.requests.clear()
        return cluster

    def terminate_cluster(self, reason):
        [cluster] = self.backend.clusters.values()
        cluster.state, cluster.last_state_change_reason = "TERMINATED_WITH_ERRORS", reason

    def _handle_request(self, request):
        target = request.headers.get("X-Amz-Target", b"")
        target = target.decode() if isinstance(target, bytes) else target
        if not target.startswith("ElasticMapReduce."):
            assert re.match(r"https://([\w-]+\.)?s3\.", request.url), "only S3 and EMR are used"
            hook = self.hooks.get(f"S3 {request.method}")
            return (hook and hook(request)) or self.moto(request)
        operation, body = target.partition(".")[2], json.loads(request.body)
        self.requests.append((operation, body))
        if operation in self.hooks and (response := self.hooks[operation](request)):
            return response
        handler = {"DescribeStep": self._describe_step, "CancelSteps": self._cancel_step}.get(
            operation
        )
        return (200, {}, json.dumps(handler(body)).encode()) if handler else self.moto(request)

    def _get_status(self, step):
        return self.steps.setdefault(step, {"State": None})

    def _cancel_step(self, body):
        [step] = body["StepIds"]
        self._get_status(step)["State"] = "CANCELLED"
        return {"CancelStepsInfoList": [{"StepId": step, "Status": "SUBMITTED"}]}

    def _describe_step(self, body):
        cluster, status = self.backend.clusters[body["ClusterId"]], self._get_status(body["StepId"])
        [step] = [entry for entry in cluster.steps if entry.id == body["StepId"]]
        assert step.jar == "command-runner.jar"
        if status["State"] is None:
            status["State"] = "PENDING"
        elif status["State"] in ("PENDING", "RUNNING") and cluster.state.startswith("TERMINAT"):
            status["State"] = "CANCELLED"
        elif status["State"] == "PENDING":
            status.update(State="RUNNING", Timeline={"StartDateTime": 1})
        elif status["State"] == "RUNNING":
            status["State"] = (
                self._run_script(step) if step.args[0] == "bash" else self._run_job(step)
            )
            if status["State"] == "FAILED":
                status["FailureDetails"] = {"Reason": "Unknown Error."}
        return {"Step": {"Id": step.id, "Status": status}}

    def _run_job(self, step):
        parsed = emr_steps.parse_step(step.args)
        with open(self.directory / "applications", "a") as running:
            print(
                f"application_1_{len(self.steps)}",
                parsed.jobconf["mapreduce.job.name"],
                file=running,
            )
        try:
            if state := self.while_running(parsed):
                return state
            self.tasks.append(self.node.run_step(parsed))
        except emr_steps.StepError as failure:
            logs = self.directory / "steps" / step.id
            logs.mkdir(parents=True)
            # As on EMR: the diagnostics are in stderr, and only YARN has the task's own output.
            syslog = "INFO Submitted application application_1_1\nINFO Running job: job_1_1\n"
            (logs / "syslog").write_text(
                f"{syslog}ERROR streaming.StreamJob: Job not successful!\n"
            )
            (logs / "stderr").write_text(f"{failure}\nStreaming Command Failed!\n")
            (self.directory / "application_1_1.log").write_text(failure.task_log)
            return "FAILED"
        return "COMPLETED"

    def _run_script(self, step):
        arguments = [word.replace("/mnt/var/log/hadoop/", "./") for word in step.args]
        environment = {"PATH": f"{self.directory}:{os.defpath}"}
        if subprocess.run(arguments, cwd=self.directory, env=environment).returncode:
            return "FAILED"
        if (uri := self.directory / "put-uri").exists():
            self.node.put_object(uri.read_text(), (self.directory / "put-content").read_bytes())
            uri.unlink()
        return "COMPLETED"
