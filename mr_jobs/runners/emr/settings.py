"""Validating the mrjob configuration for EMR, and choosing the cluster that it describes."""

import re
import secrets
from functools import partial
from typing import Any

from mrjob.emr import EMRJobRunner

from closedsets_core.errors import InputError, Option
from closedsets_core.progress import Progress
from mr_jobs.filesystems.aws import create_client
from mr_jobs.framework.mrjob_adapter import EmrAdapterMixin, create_adapter, get_setting
from mr_jobs.framework.runner import RunnerOptions
from mr_jobs.runners.emr.cluster import EmrCluster, EmrConnection
from mr_jobs.runners.emr.lifecycle import ExistingCluster, OwnedCluster

# The bounds of an auto-termination policy.
_MIN_IDLE_MINUTES, _MAX_IDLE_MINUTES = 1, 7 * 24 * 60
# Hadoop parses the locations of a step's files as URIs, and splits their list at commas.
_SAFE_DIRECTORY = re.compile(r"s3://[\w.-]+(/[\w.=-]+)*/", re.ASCII)


class EmrAdapter(EmrAdapterMixin, EMRJobRunner):
    pass


def create_emr_adapter(options: RunnerOptions, **overrides: Any) -> EmrAdapter:
    """Return an mrjob runner for EMR whose cluster name and upload directory are unique."""
    return create_adapter(EmrAdapter, options, owner=secrets.token_hex(6), **overrides)


def check_settings(adapter: EmrAdapter, options: RunnerOptions) -> None:
    """Raise `InputError` if the configuration of `adapter` cannot run a job."""
    if not _SAFE_DIRECTORY.fullmatch(get_setting(adapter, "cloud_tmp_dir")):
        raise InputError(
            "EMR needs a directory in one of your buckets, named with letters, digits and ._=-. "
            "Set cloud_tmp_dir: s3://BUCKET/tmp/ under runners: emr: in an mrjob configuration, "
            "and name that with ",
            Option("conf"),
            ".",
        )
    for name in ("pool_clusters", "libjars"):
        if get_setting(adapter, name):
            raise InputError(f"The EMR runner cannot use {name}. Remove it from {options.conf}.")
    seconds = get_setting(adapter, "check_cluster_every")
    if not isinstance(seconds, int | float) or seconds <= 0:
        raise InputError(f"check_cluster_every must be a number of seconds; got {seconds!r}.")


def choose_cluster(adapter: EmrAdapter, options: RunnerOptions, progress: Progress) -> EmrCluster:
    """Return the cluster that the user named, or a new one that is not started yet."""
    create_emr_client = partial(create_client, "emr", partial(get_setting, adapter))
    poll_seconds = get_setting(adapter, "check_cluster_every")
    connection = EmrConnection(create_emr_client(), create_emr_client(1), poll_seconds)
    if cluster_id := options.cluster_id or get_setting(adapter, "cluster_id"):
        return ExistingCluster(connection, progress, cluster_id)
    try:
        return OwnedCluster(connection, progress, _build_cluster_request(adapter, options))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{options.conf} does not describe a cluster ({error!r}). Correct its instance "
            "settings."
        ) from None


def _build_cluster_request(adapter: EmrAdapter, options: RunnerOptions) -> dict[str, Any]:
    if not all(get_setting(adapter, name) for name in ("iam_service_role", "iam_instance_profile")):
        raise InputError(
            "A new cluster needs two IAM roles that exist. Set iam_service_role and "
            f"iam_instance_profile in {options.conf}, or pass ",
            Option("cluster_id"),
            ".",
        )
    minutes = get_setting(adapter, "max_mins_idle")
    if not (isinstance(minutes, int | float) and _MIN_IDLE_MINUTES <= minutes <= _MAX_IDLE_MINUTES):
        raise InputError(
            f"max_mins_idle must be from {_MIN_IDLE_MINUTES} to {_MAX_IDLE_MINUTES}; "
            f"got {minutes!r}."
        )
    request = adapter.build_cluster_request()
    request.setdefault("Applications", [{"Name": "Hadoop"}])
    # Tag-based policies need the tags at creation. mrjob adds them afterwards.
    tags = [
        {"Key": key, "Value": str(value)} for key, value in get_setting(adapter, "tags").items()
    ]
    request["Tags"] = [*request.get("Tags", ()), *tags]
    # These override extra_cluster_params, so that the run can always find and terminate it.
    request["Name"] = adapter.get_job_key()
    request["AutoTerminationPolicy"] = {"IdleTimeout": round(60 * minutes)}
    request["Instances"] |= {"KeepJobFlowAliveWhenNoSteps": True, "TerminationProtected": False}
    return request
