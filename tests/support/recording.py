"""A `Progress` that records a run, and can interrupt it or act between its stages."""

from closedsets_core.errors import Message
from closedsets_core.progress import Progress
from tests.support.sessions import mine_with_session


class InterruptedRunError(Exception):
    pass


class RecordingProgress(Progress):
    """Calls `on_stage` with each stage's name, and interrupts mining after `max_reports`."""

    def __init__(self, max_reports=None, on_stage=lambda name: None):
        self.stages, self.warnings = [], []
        self._remaining_reports, self._on_stage = max_reports, on_stage

    @property
    def resume_messages(self):
        return [warning for warning in self.warnings if warning.startswith("Resuming")]

    def start_stage(self, name, total=None, unit=""):
        self.stages.append(name)
        self._on_stage(name)

    def advance(self, amount):
        if self._remaining_reports is not None and self.stages[-1] == "Mining":
            self._remaining_reports -= 1
            if self._remaining_reports < 0:
                raise InterruptedRunError

    def warn(self, *parts):
        self.warnings.append(str(Message(*parts)))


def mine_resumably(data, work_dir, progress=None, tuning=None, **options):
    """Return the (items, count) pairs of a run in `work_dir`, or their number."""
    return mine_with_session(data, progress, tuning, work_dir=work_dir, **options)[0]


def write_baskets(path, baskets):
    """Write `baskets` of string labels to the FIMI file `path`, and return `path`."""
    path.write_text("".join(" ".join(basket) + "\n" for basket in baskets))
    return path
