"""Creating the runner that the user chose."""

from closedsets_core.errors import Option
from closedsets_core.progress import Progress
from closedsets_core.runtime.memory_limit import get_default_memory_limit
from closedsets_core.runtime.resources import Resources
from mr_jobs.framework.runner import Runner, RunnerOptions
from mr_jobs.runners.local import InlineRunner, LocalRunner
from mr_jobs.runners.streaming import MIN_TASK_MEMORY


def create_runner(options: RunnerOptions, resources: Resources, progress: Progress) -> Runner:
    """Return the runner `options.name`. `resources` are those of the driver."""
    if options.name == "inline":
        if options.memory:
            progress.warn(
                Option("runner", "inline"),
                " runs every task in this process, which may exceed ",
                Option("memory"),
                ".",
            )
        return InlineRunner(options, progress, resources)
    if options.name == "local":
        available_bytes = get_default_memory_limit()
        capacity = max(1, available_bytes // (options.memory or MIN_TASK_MEMORY))
        slot_count = min(resources.threads, capacity)
        memory = options.memory or max(MIN_TASK_MEMORY, available_bytes // slot_count)
        task_resources = Resources(memory, slot_count, resources.spill_directory)
        return LocalRunner(options, progress, task_resources)
    if options.name == "emr":
        from mr_jobs.runners.emr.runner import EmrRunner

        return EmrRunner(options, progress)
    from mr_jobs.runners.hadoop import HadoopRunner

    return HadoopRunner(options, progress)
