"""Every workaround for mrjob 0.7.4, and every use of its private methods.

mrjob describes the steps, reads the configuration, and builds the commands for the tasks and for
Hadoop. What it would do one line or one file at a time, the runners do in bulk.
"""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from mrjob.hadoop import HadoopJobRunner
from mrjob.inline import InlineMRJobRunner
from mrjob.job import MRJob
from mrjob.local import LocalMRJobRunner
from mrjob.runner import MRJobRunner

from closedsets_core.errors import InputError, Option
from mr_jobs.framework.runner import JobSpec, RunnerOptions

AdapterType = TypeVar("AdapterType", bound=MRJobRunner)

# Without a handler, Python prints mrjob's warnings across the progress bar.
logging.getLogger("mrjob").addHandler(logging.NullHandler())


def create_adapter(
    adapter_class: type[AdapterType], options: RunnerOptions, **overrides: Any
) -> AdapterType:
    """Return an mrjob runner. `overrides` are mrjob options, and take precedence over `options`."""
    from yaml import YAMLError

    # Without a list, mrjob reads ~/.mrjob.conf, which was written for other jobs.
    conf_paths = [str(options.conf)] if options.conf else []
    # By default mrjob zips itself into every job, and starts a JVM to check each input.
    fixed = {"bootstrap_mrjob": False, "check_input_paths": False}
    try:
        return adapter_class(
            conf_paths=conf_paths, **{**options.mrjob_options, **fixed, **overrides}
        )
    except (OSError, YAMLError, ValueError, TypeError, AttributeError) as error:
        if not conf_paths:
            raise
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(
            f"{options.conf} is not a valid mrjob configuration ({reason}). Correct it, or name "
            "another with ",
            Option("conf"),
            ".",
        ) from None


def get_setting(adapter: MRJobRunner, name: str) -> Any:
    """Return the effective value of the option `name`. mrjob's public getter is deprecated."""
    return adapter._opts[name]


def get_switch_options(job: MRJob) -> dict[str, Any]:
    """Return the options that the command line of `job` sets for its runner."""
    values = {name: getattr(job.options, name, None) for name in job._runner_class().OPT_NAMES}
    return {name: value for name, value in values.items() if value not in (None, [], {})}


def make_job_arguments(job: JobSpec, task_memory: int) -> dict[str, Any]:
    """Return what `MRJob.make_runner` would pass, without parsing paths as globs or `path#name`."""
    parameter_file = {"type": "file", "path": str(job.parameter_file), "name": None}
    return {
        "mr_job_script": job.job_class.mr_job_script(),
        "steps": job.job_class([])._steps_desc(),
        "extra_args": ["--parameter-file", parameter_file, f"--task-memory={task_memory}"],
        "input_paths": list(job.inputs.globs),
        "output_dir": job.output_uri,
        "label": f"closedsets-{job.job_class.NAME}",
    }


class SimulationAdapter(MRJobRunner):
    """Delegates the step to `run_step`.

    mrjob's own simulation copies its input, shuffle and splits line by line, sorts the payloads
    with the keys, ignores the number of reducers, and hangs when a worker is killed.
    """

    run_step: Callable[[], None]

    def _run(self) -> None:
        self.run_step()

    def get_task_arguments(self, phase: str) -> list[str]:
        """Return a task's arguments. They name the original parameter file, not a copy."""
        return ["--step-num=0", f"--{phase}", *self._mr_job_extra_args(local=True)]


class InlineAdapter(SimulationAdapter, InlineMRJobRunner):
    def _check_step(self, step: dict[str, Any], step_num: int) -> None:
        """Accept a mapper that is a command. Ours is `cat`, which the runner skips."""


class LocalAdapter(SimulationAdapter, LocalMRJobRunner):
    def get_task_command(self, phase: str, prelude: str) -> list[str]:
        """Return the command that runs the Python code `prelude`, then a task of `phase`."""
        # Run as a script, a job would have its sibling modules shadow others of the same name.
        code = f"{prelude}import runpy; runpy.run_path({self._script_path!r}, None, '__main__')"
        return [*self._task_python_bin(), "-c", code, *self.get_task_arguments(phase)]

    def get_task_environment(self) -> dict[str, str]:
        """Return an environment in which a task imports the same modules as the driver."""
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        # mrjob imports distutils, for which setuptools would import all of itself.
        required = {"PYTHONPATH": path, "SETUPTOOLS_USE_DISTUTILS": "stdlib"}
        return {**os.environ, **self._cmdenv(), **required}


class HadoopAdapter(HadoopJobRunner):
    """Starts one JVM for a job. mrjob starts another for every file and directory."""

    run_command: Callable[[Sequence[str]], None]

    def get_hadoop_version(self) -> str:
        """Return a constant: the version only selects the option names of Hadoop 1 or later."""
        return "3.0.0"

    def _dest_in_wd_mirror(self, path: str, name: str) -> str | None:
        """Leave the upload of a job's local files to Hadoop's client."""
        return None if "://" in path else Path(path).as_uri()

    def _step_input_uris(self, step_num: int) -> list[str]:
        return list(self._input_paths)

    def _run(self) -> None:
        """Delegate to `run_command`. mrjob would leave the job running after an interrupt."""
        self._create_setup_wrapper_scripts()
        self.run_command(self._args_for_step(0))


class EmrAdapterMixin(MRJobRunner):
    """Describes a cluster or a step without calling AWS, where mrjob creates buckets and roles.

    Mix it into mrjob's EMR runner, which this module does not import because it loads boto3.
    """

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        """Replace mrjob's unsupported release, and its region, which overrides the AWS profile."""
        defaults = {"image_version": "7.13.0", "region": None, "check_cluster_every": 15}
        return super()._default_opts() | defaults

    def _fix_s3_tmp_and_log_uri_opts(self) -> None:
        """Only normalize the URI. mrjob would choose a bucket, and store logs in it."""
        self._opts["cloud_tmp_dir"] = f"{self._opts['cloud_tmp_dir'] or ''}".rstrip("/") + "/"

    def _instance_profile(self) -> str:
        return self._opts["iam_instance_profile"]

    def _service_role(self) -> str:
        return self._opts["iam_service_role"]

    def get_image_version(self) -> str:
        """Return a constant: mrjob only distinguishes the releases before 4.0."""
        return "7.0.0"

    def get_hadoop_version(self) -> str:
        return "3.0.0"

    def build_cluster_request(self) -> dict[str, Any]:
        """Return the arguments of RunJobFlow, without mrjob's script that watches for idleness."""
        self._create_dir_archives()
        self._add_bootstrap_files_for_upload()
        return {key: value for key, value in self._cluster_kwargs().items() if value is not None}

    def build_jar_step(self) -> dict[str, Any]:
        """Return the `HadoopJarStep` of the job."""
        self._create_dir_archives()
        self._create_setup_wrapper_scripts()
        self._add_job_files_for_upload()
        return self._streaming_step_hadoop_jar_step(0)

    def get_upload_directory(self) -> str:
        """Return the URI of the directory that holds the files of `list_uploads`."""
        return self._cloud_tmp_dir

    def list_uploads(self) -> dict[str, Path]:
        """Return the local files that the request or the step needs, by their target URIs."""
        paths = {uri: path for path, uri in self._upload_mgr.path_to_uri().items()}
        for file_type in ("file", "archive_file"):
            for name, path in self._working_dir_mgr.name_to_path(file_type).items():
                if uri := self._dest_in_wd_mirror(path, name):
                    paths[uri] = path
        return {uri: Path(path) for uri, path in paths.items()}
