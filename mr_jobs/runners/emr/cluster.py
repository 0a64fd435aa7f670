"""An EMR cluster, and the steps that run on it."""

import re
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

from botocore.exceptions import ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as ConnectError

from closedsets_core.errors import InputError
from closedsets_core.progress import Progress
from mr_jobs.filesystems.aws import MAX_ATTEMPTS, THROTTLING_CODES, iter_entries, translate_errors

ACTIVE_STATES = ("STARTING", "BOOTSTRAPPING", "RUNNING", "WAITING")
# EMR's own estimate of the time that a cluster takes to terminate.
TERMINATION_SECONDS = 300
# The first release with Python 3.11.
_MIN_RELEASE = (7, 1)
_ARM_INSTANCE_TYPE = re.compile(r"a1\.|[a-z]+\d+g")


class EmrConnection(NamedTuple):
    client: Any
    # A client that sends each request once, for requests that are not idempotent.
    single_attempt_client: Any
    poll_seconds: float


class InstanceGroup(NamedTuple):
    """An instance group or fleet. The size of a fleet is in units of capacity."""

    role: str
    instance_types: Sequence[str]
    size: int

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "InstanceGroup":
        """Parse `fields` from a request or a response, which use different names."""

        def get_values(*names: str) -> list[Any]:
            return [fields[name] for name in names if name in fields]

        [role] = get_values("InstanceRole", "InstanceGroupType", "InstanceFleetType")
        [configs] = get_values("InstanceTypeConfigs", "InstanceTypeSpecifications") or [[fields]]
        sizes = get_values("InstanceCount", "RequestedInstanceCount")
        sizes += get_values("TargetOnDemandCapacity", "TargetSpotCapacity")
        return cls(role, [config["InstanceType"] for config in configs], sum(sizes))

    def __str__(self) -> str:
        role = "primary" if self.role == "MASTER" else self.role.lower()
        return f"{self.size} {role} {' or '.join(self.instance_types)}"


class EmrCluster(ABC):
    id = ""  # empty until the cluster has been started
    groups: list[InstanceGroup]

    def __init__(self, connection: EmrConnection, progress: Progress) -> None:
        self._connection = connection
        self._client = connection.client
        self._progress = progress

    def start(self) -> None:  # noqa: B027
        """Start the cluster, if it is not running."""

    def close(self) -> None:  # noqa: B027
        """Terminate the cluster, if this run started it."""

    @abstractmethod
    def stop_step(self, step_id: str, job_token: str) -> bool:
        """Stop a step, and the YARN job with `job_token` in its name.

        Returns False if that job may still write files.
        """

    def get_wheel_tag(self) -> str:
        """Return the platform tag of the nodes that run tasks."""
        workers = [group for group in self.groups if group.role != "MASTER"] or self.groups
        instance_types = [name for group in workers for name in group.instance_types]
        is_arm = {bool(_ARM_INSTANCE_TYPE.match(name)) for name in instance_types}
        if len(is_arm) > 1:
            raise InputError("The cluster mixes Graviton and x86 workers. Use one architecture.")
        return f"manylinux_2_28_{'aarch64' if True in is_arm else 'x86_64'}"

    def format_groups(self) -> str:
        """Return a description of the instances."""
        return ", ".join(map(str, self.groups))

    def get_description(self) -> dict[str, Any]:
        """Return the result of DescribeCluster."""
        with translate_errors(f"find cluster {self.id}"):
            return self._client.describe_cluster(ClusterId=self.id)["Cluster"]

    def get_termination_reason(self) -> str | None:
        """Return why the cluster has terminated, or None if it is active."""
        status = self.get_description()["Status"]
        return None if status["State"] in ACTIVE_STATES else get_reason(status)

    def add_step(self, name: str, jar_step: Mapping[str, Any]) -> str:
        """Add a step exactly once, and return its id.

        AddJobFlowSteps has no idempotency token, and a request whose response was lost may have
        succeeded. So the step has a unique name, which is looked up before each retry.
        """
        name = f"{name} {secrets.token_hex(4)}"
        # Any other action on failure would terminate the cluster, or cancel other users' steps.
        step = {"Name": name, "ActionOnFailure": "CONTINUE", "HadoopJarStep": jar_step}
        client, attempt = self._connection.single_attempt_client, 0
        with translate_errors(f"add a step to cluster {self.id}"):
            while True:
                try:
                    return client.add_job_flow_steps(JobFlowId=self.id, Steps=[step])["StepIds"][0]
                except (ClientError, HTTPClientError, ConnectError) as error:
                    if not _is_transient(error):
                        raise
                    time.sleep(self._connection.poll_seconds)
                    for entry in iter_entries(
                        self._client, "list_steps", "Steps", ClusterId=self.id
                    ):
                        if entry["Name"] == name:
                            return entry["Id"]
                    if (attempt := attempt + 1) == MAX_ATTEMPTS:
                        raise

    def add_script(self, name: str, script: str) -> str:
        """Add a step that runs the shell `script` on the primary node, and return its id."""
        return self.add_step(name, {"Jar": "command-runner.jar", "Args": ["bash", "-c", script]})

    def cancel_step(self, step_id: str) -> None:
        with translate_errors(f"cancel step {step_id}"):
            self._client.cancel_steps(ClusterId=self.id, StepIds=[step_id])

    def get_step_status(self, step_id: str) -> dict[str, Any]:
        with translate_errors(f"get the status of step {step_id}"):
            return self._client.describe_step(ClusterId=self.id, StepId=step_id)["Step"]["Status"]

    def wait_for_step(self, step_id: str, timeout: float = float("inf")) -> dict[str, Any]:
        """Return the status of a step once it has finished, or after `timeout` seconds."""
        status: dict[str, Any] = {}

        def is_finished() -> bool:
            status.update(self.get_step_status(step_id))
            if status["State"] == "PENDING":
                return self.get_termination_reason() is not None
            return status["State"] not in ("RUNNING", "CANCEL_PENDING")

        self._wait_until(is_finished, timeout)
        return status

    def _wait_until(self, condition: Callable[[], bool], timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while not (is_met := condition()) and time.monotonic() < deadline:
            time.sleep(self._connection.poll_seconds)
            self._progress.advance(0)
        return is_met


def _is_transient(error: Exception) -> bool:
    if not isinstance(error, ClientError):
        return True
    is_server_error = error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500
    return is_server_error or error.response["Error"].get("Code") in THROTTLING_CODES


def get_reason(status: Mapping[str, Any]) -> str:
    """Return the reason for the `status` of a step or a cluster, on one line."""
    failure = status.get("FailureDetails", {})
    reason = failure.get("Message") or failure.get("Reason")
    reason = reason or status.get("StateChangeReason", {}).get("Message") or status["State"].lower()
    return " ".join(reason.split()).rstrip(".")


def check_release(label: str | None) -> None:
    """Raise `InputError` unless the release `label` has Python 3.11."""
    match = re.match(r"emr-(\d+)\.(\d+)\.", label or "")
    if not match or tuple(map(int, match.groups())) < _MIN_RELEASE:
        raise InputError(
            "Tasks need Python 3.11, which EMR has from emr-7.1.0 on, and the release is "
            f"{label or 'older'}. Use a newer one."
        )


def call_uninterruptibly(request: Callable[[], None]) -> None:
    """Defer an interrupt until `request` returns, so that what it started can be stopped."""
    is_interrupted = False
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(request)
        while not future.done():
            try:
                wait([future])
            except KeyboardInterrupt:
                is_interrupted = True
    if is_interrupted:
        raise KeyboardInterrupt
    future.result()
