"""`-r emr` runs each job as a step of one EMR cluster, with files on S3."""

import re
import secrets
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from closedsets_core.errors import ClosedSetsError, InputError, RunError
from closedsets_core.progress import Progress
from mr_jobs.filesystems.aws import create_client
from mr_jobs.filesystems.s3 import S3FileSystem
from mr_jobs.framework.mrjob_adapter import get_setting
from mr_jobs.framework.runner import JobReport, JobSpec, Runner, RunnerOptions, log_warning
from mr_jobs.runners import streaming
from mr_jobs.runners.diagnosis import diagnose_failure
from mr_jobs.runners.emr.cluster import call_uninterruptibly, get_reason
from mr_jobs.runners.emr.settings import (
    EmrAdapter,
    check_settings,
    choose_cluster,
    create_emr_adapter,
)

# EMR's limit on the total length of a step's strings.
MAX_STEP_CHARACTERS = 10_240
_DEFAULT_PYTHON = "3.11"
_JOB_NAME = "mapreduce.job.name"
_LOG_TIMEOUT_SECONDS = 120
# Collects a step's logs on the primary node. Its stderr has the diagnostics of failed attempts,
# and YARN has the standard error of the tasks themselves.
_LOG_SCRIPT = """\
cd /mnt/var/log/hadoop/steps/{step_id} && {{
cat syslog stderr
grep -oh -m 1 'application_[0-9_]*' syslog stderr | head -n 1 |
xargs -r yarn logs -log_files stderr -size -4096 -applicationId | tail -c 1000000
}} | hadoop fs -put - {log_uri}"""


class EmrRunner(Runner):
    def __init__(self, options: RunnerOptions, progress: Progress) -> None:
        super().__init__(options, progress)
        self._cluster_adapter = adapter = create_emr_adapter(options, label="closedsets")
        check_settings(adapter, options)
        self.temporary_root = f"{get_setting(adapter, 'cloud_tmp_dir')}closedsets"
        self._jobconf = get_setting(adapter, "jobconf")
        self._container = streaming.compute_container_size(options, self._jobconf)
        self.task_memory = self._container.python
        python = get_setting(adapter, "task_python_bin") or get_setting(adapter, "python_bin")
        self._python = python or [f"python{options.node_python or _DEFAULT_PYTHON}"]
        self.file_system = S3FileSystem(create_client("s3", partial(get_setting, adapter)))
        self._cleanup = ExitStack()
        try:
            self._cluster = choose_cluster(adapter, options, progress)
            wheel_tag = options.node_platform or self._cluster.get_wheel_tag()
            node_options = replace(options, node_platform=wheel_tag)
            self.platform = streaming.get_node_platform(node_options, self._python)
        except BaseException:
            adapter.cleanup(["LOCAL_TMP"])
            raise
        self._uploader = streaming.ArchiveUploader(self, self.platform)

    def close(self) -> None:
        with self._cleanup:
            self._cleanup.callback(self._cluster_adapter.cleanup, ["LOCAL_TMP"])
            self._cluster.close()

    def run_job(self, job: JobSpec) -> JobReport:
        if self.file_system.exists(job.output_uri):
            raise FileExistsError(job.output_uri)
        job_token = secrets.token_hex(8)
        archives = self._uploader.upload_archives(job.extra_packages)
        arguments = streaming.make_streaming_arguments(
            job, self._container, archives, self._jobconf
        )
        arguments["jobconf"][_JOB_NAME] += f" {job_token}"
        adapter = create_emr_adapter(
            self.options, task_python_bin=self._python, python_bin=self._python, **arguments
        )
        with ExitStack() as cleanup:
            cleanup.callback(adapter.cleanup, ["LOCAL_TMP"])
            jar_step = adapter.build_jar_step()
            _check_step_length(jar_step)
            cleanup.enter_context(self._upload_files(adapter))
            if not self._cluster.id:
                self._cleanup.enter_context(self._upload_files(self._cluster_adapter))
                self._cluster.start()
            step_id, status = self._run_step(job, jar_step, job_token)
            if status["State"] != "COMPLETED":
                log_uri = f"{adapter.get_upload_directory()}log"
                raise self._diagnose_step(job, step_id, status, log_uri)
        self.progress.advance(100)
        return JobReport()

    @contextmanager
    def _upload_files(self, adapter: EmrAdapter) -> Iterator[None]:
        """Upload the files that `adapter` refers to, and remove them on exit."""
        uploads = adapter.list_uploads()
        try:
            for uri, path in uploads.items():
                self.file_system.upload(path, uri)
            yield
        finally:
            try:
                self.file_system.remove([adapter.get_upload_directory()] if uploads else [])
            except ClosedSetsError as error:
                log_warning(f"Could not remove the temporary files: {error}")

    def _run_step(
        self, job: JobSpec, jar_step: dict[str, Any], job_token: str
    ) -> tuple[str, dict[str, Any]]:
        """Return the id and the final status of the step."""
        name, step_ids = job.job_class.NAME, []
        try:
            call_uninterruptibly(
                lambda: step_ids.append(self._cluster.add_step(f"closedsets {name}", jar_step))
            )
            self.progress.warn(f"The {name} job is step {step_ids[0]}.")
            status = self._cluster.wait_for_step(step_ids[0])
        except BaseException as error:
            if step_ids:
                self._stop_step(step_ids[0], job_token, job)
            elif isinstance(error, InputError):
                self._check_cluster_active()
            raise
        if status["State"] != "COMPLETED":
            self._check_cluster_active()
        if status["State"] == "CANCELLED":
            self._stop_step(step_ids[0], job_token, job)
        return step_ids[0], status

    def _stop_step(self, step_id: str, job_token: str, job: JobSpec) -> None:
        """Stop a step before its files are removed, or its tasks would write new ones."""
        warning = f"The YARN job with {job_token} in its name may still write to {job.output_uri}."
        try:
            if not self._cluster.stop_step(step_id, job_token):
                log_warning(warning)
        except KeyboardInterrupt:
            log_warning(warning)
        except ClosedSetsError as error:
            log_warning(f"{error} {warning}")

    def _check_cluster_active(self) -> None:
        if reason := self._cluster.get_termination_reason():
            raise RunError(
                f"Cluster {self._cluster.id} terminated during the run ({reason}). See its events "
                "in EMR's console."
            )

    def _diagnose_step(
        self, job: JobSpec, step_id: str, status: dict[str, Any], log_uri: str
    ) -> Exception:
        """Return the error for an unsuccessful step, and save its log on this machine."""
        job_id, reason = f"step {step_id} of cluster {self._cluster.id}", get_reason(status)
        if status["State"] != "FAILED":
            name = job.job_class.NAME
            return RunError(f"EMR stopped the {name} job, {job_id} ({reason}). Run again.")
        try:
            log = self._fetch_log(step_id, log_uri)
        except ClosedSetsError:
            return diagnose_failure(job, job_id, reason, self.platform, "Its log is unavailable.")
        if re.search("Output directory .* already exists", log):
            return FileExistsError(job.output_uri)
        with tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", prefix=f"closedsets-{step_id}-", suffix=".log", delete=False
        ) as log_file:
            log_file.write(log)
        log_warning(f"Saved the log of step {step_id} as {log_file.name}.")
        log_hint = "The saved log has the details."
        return diagnose_failure(job, job_id, f"{reason}\n{log}", self.platform, log_hint)

    def _fetch_log(self, step_id: str, log_uri: str) -> str:
        """Copy a step's log through `log_uri`. EMR uploads logs at most every five minutes."""
        script = _LOG_SCRIPT.format(step_id=shlex.quote(step_id), log_uri=shlex.quote(log_uri))
        script_id, state = self._cluster.add_script(f"closedsets: log of {step_id}", script), None
        try:
            state = self._cluster.wait_for_step(script_id, _LOG_TIMEOUT_SECONDS)["State"]
        finally:
            if state not in ("COMPLETED", "FAILED"):
                self._cluster.cancel_step(script_id)
        with self.file_system.open_files([log_uri]) as log:
            return log.read().decode(errors="replace")


def _check_step_length(jar_step: dict[str, Any]) -> None:
    length = len(jar_step["Jar"]) + sum(map(len, jar_step["Args"]))
    if length > MAX_STEP_CHARACTERS:
        raise InputError(
            f"The step's arguments take {length:,} characters, and EMR allows "
            f"{MAX_STEP_CHARACTERS:,}. Name the input by a directory or a glob, or shorten jobconf."
        )
