"""The two lifecycles of a cluster: one that the user provides, and one that the run owns."""

from typing import Any

from closedsets_core.errors import ClosedSetsError, InputError
from closedsets_core.progress import Progress
from mr_jobs.filesystems.aws import iter_entries, translate_errors
from mr_jobs.framework.runner import log_warning
from mr_jobs.runners.emr.cluster import (
    ACTIVE_STATES,
    TERMINATION_SECONDS,
    EmrCluster,
    EmrConnection,
    InstanceGroup,
    call_uninterruptibly,
    check_release,
    get_reason,
)


class ExistingCluster(EmrCluster):
    """The running cluster `cluster_id`. This class never terminates it."""

    def __init__(self, connection: EmrConnection, progress: Progress, cluster_id: str) -> None:
        super().__init__(connection, progress)
        self.id = cluster_id
        description = self.get_description()
        if description["Status"]["State"] not in ACTIVE_STATES:
            reason = get_reason(description["Status"])
            raise InputError(f"Cluster {self.id} has terminated ({reason}). Name a running one.")
        if description.get("AutoTerminate"):
            raise InputError(
                f"Cluster {self.id} terminates as soon as it has no step, so it would not outlast "
                "the first job. Name one that stays alive."
            )
        check_release(description.get("ReleaseLabel"))
        has_fleets = description.get("InstanceCollectionType") == "INSTANCE_FLEET"
        collection = "Fleets" if has_fleets else "Groups"
        operation, key = f"list_instance_{collection.lower()}", f"Instance{collection}"
        with translate_errors(f"list the instances of cluster {self.id}"):
            entries = iter_entries(self._client, operation, key, ClusterId=self.id)
            self.groups = list(map(InstanceGroup.from_fields, entries))
        progress.warn(f"Using EMR cluster {self.id} ({self.format_groups()}), which keeps running.")

    def stop_step(self, step_id: str, job_token: str) -> bool:
        # Cancelling signals only Hadoop's client, and the YARN job would continue without it.
        script = (
            "set -o pipefail; yarn application -list | "
            f"awk '/^application_.*{job_token}/ {{ print $1 }}' | "
            "xargs -r -n 1 yarn application -kill"
        )
        script_ids: list[str] = []

        def request_stop() -> None:
            self.cancel_step(step_id)
            script_ids.append(self.add_script(f"closedsets: stop {step_id}", script))

        call_uninterruptibly(request_stop)
        self._progress.warn(
            f"Cancelled step {step_id}. Waiting for its job to stop (Ctrl-C skips)."
        )
        return self.wait_for_step(script_ids[0], TERMINATION_SECONDS)["State"] == "COMPLETED"


class OwnedCluster(EmrCluster):
    """A cluster that RunJobFlow creates from `request`.

    It starts with the first job, so a run that is rejected or fully resumed costs nothing.
    """

    def __init__(
        self, connection: EmrConnection, progress: Progress, request: dict[str, Any]
    ) -> None:
        super().__init__(connection, progress)
        check_release(request.get("ReleaseLabel"))
        instances = request["Instances"]
        entries = instances.get("InstanceFleets") or instances["InstanceGroups"]
        self.groups = list(map(InstanceGroup.from_fields, entries))
        self._request = request
        self._active_ids: set[str] = set()
        self._may_have_duplicate = False

    def start(self) -> None:
        if self.id:
            return
        minutes = self._request["AutoTerminationPolicy"]["IdleTimeout"] / 60
        log_warning(
            f"Starting an EMR cluster in {self._client.meta.region_name}: "
            f"{self._request['ReleaseLabel']}, {self.format_groups()}. AWS bills for it until it "
            f"terminates: with this run, or after {minutes:g} idle minutes."
        )
        call_uninterruptibly(self._launch_cluster)
        log_warning(f"The cluster is {self.id}. It takes several minutes to start.")

    def stop_step(self, step_id: str, job_token: str) -> bool:
        self.close()
        if self.id in self._active_ids:
            return False
        if not self.get_step_status(step_id).get("Timeline", {}).get("StartDateTime"):
            return True
        self._progress.warn("Waiting for its tasks to stop writing (Ctrl-C skips).")
        return self._wait_until(
            lambda: self.get_description()["Status"]["State"].startswith("TERMINATED"),
            TERMINATION_SECONDS,
        )

    def close(self) -> None:
        if self._active_ids or self._may_have_duplicate:
            call_uninterruptibly(self._terminate_clusters)

    def _launch_cluster(self) -> None:
        # RunJobFlow is not idempotent: an attempt whose response was lost may have succeeded.
        self._may_have_duplicate = True
        response = None
        with translate_errors("start a cluster"):
            try:
                response = self._client.run_job_flow(**self._request)
            except self._client.exceptions.ClientError as error:
                response = error.response
                raise
            finally:
                if response:
                    retry_count = response["ResponseMetadata"].get("RetryAttempts")
                    self._may_have_duplicate = bool(retry_count)
        self.id = response["JobFlowId"]
        self._active_ids.add(self.id)

    def _terminate_clusters(self) -> None:
        """Log failures instead of raising them, which would lose the run's result or its error."""
        name = self._request["Name"]
        if self._may_have_duplicate:
            try:
                with translate_errors("list clusters"):
                    clusters = iter_entries(
                        self._client, "list_clusters", "Clusters", ClusterStates=ACTIVE_STATES
                    )
                    self._active_ids |= {entry["Id"] for entry in clusters if entry["Name"] == name}
                self._may_have_duplicate = False
            except ClosedSetsError as error:
                log_warning(f"{error} If EMR's console shows a cluster named {name}, terminate it.")
        for cluster_id in sorted(self._active_ids):
            try:
                with translate_errors(f"terminate cluster {cluster_id}"):
                    self._client.terminate_job_flows(JobFlowIds=[cluster_id])
            except ClosedSetsError as error:
                log_warning(
                    f"{error} It is billed until its idle timeout, so terminate it: aws emr "
                    f"terminate-clusters --region {self._client.meta.region_name} "
                    f"--cluster-ids {cluster_id}"
                )
            else:
                self._active_ids.remove(cluster_id)
                self._progress.warn(f"Cluster {cluster_id} is terminating.")
