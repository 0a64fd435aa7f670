"""Progress and warnings, on standard error."""

import sys
import threading
from contextlib import suppress
from time import monotonic
from typing import Any
lazy import logging

lazy from tqdm import tqdm

from closedsets_core.errors import (
    Message,
    MessagePart,
    OptionFormatter,
    format_flags,
    format_keywords,
)
from closedsets_core.progress import Progress

_BAR_DELAY_SECONDS = 0.5
_REDRAW_SECONDS = 0.25
# In a log, the interval between a stage's lines doubles from the minimum to the maximum.
_MIN_LOG_INTERVAL_SECONDS, _MAX_LOG_INTERVAL_SECONDS = 3.0, 60.0


def print_message(message: str) -> None:
    """Print `message` to standard error. A closed or full log does not fail the run."""
    # Messages quote the input, so control characters are escaped.
    text = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message)
    if sys.stderr is not None:
        with suppress(OSError):
            print(text, file=sys.stderr, flush=True)


def _is_interactive() -> bool:
    """Return whether standard error can redraw a line: a terminal or a Jupyter notebook."""
    stream = sys.stderr
    is_notebook = any(base.__module__.startswith("ipykernel.") for base in type(stream).__mro__)
    return is_notebook or (stream is not None and stream.isatty())


class ProgressBar(Progress):
    """Draws a bar in a terminal or notebook, and prints occasional lines to a log.

    A short run shows neither. Warnings start with `prefix`, and name options by `format_options`.
    """

    def __init__(self, format_options: OptionFormatter = format_flags, prefix: str = "") -> None:
        self.start_time = self._stage_start_time = monotonic()
        self._format_options = format_options
        self._prefix = prefix
        self._is_interactive = _is_interactive()
        self._bar: Any = None
        self._log_handler: Any = None
        self._stage: dict[str, Any] = {}  # arguments for tqdm
        self._completed = self._next_log_seconds = 0.0
        self._lock = threading.RLock()

    def start_stage(self, name: str, total: float | None = None, unit: str = "") -> None:
        with self._lock:
            self.close()
            self._stage, self._completed = {"desc": name, "total": total, "unit": unit}, 0
            self._stage_start_time, self._next_log_seconds = monotonic(), _MIN_LOG_INTERVAL_SECONDS
            self.advance(0)

    def advance(self, amount: float) -> None:
        with self._lock:
            self._completed += amount
            if self._bar is not None:
                self._bar.update(amount)
            elif self._stage and not self._is_interactive:
                self._log_if_due()
            elif self._stage and monotonic() - self.start_time > _BAR_DELAY_SECONDS:
                self._create_bar()

    def advance_writing(self, row_count: int) -> None:
        """Count written rows, unless they are unsorted and the mining stage counts them."""
        if self._stage.get("desc") == "Writing":
            self.advance(row_count)

    def warn(self, *parts: MessagePart) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.clear()
            print_message(self._prefix + Message(*parts).render(self._format_options))

    def close(self) -> None:
        """Erase the bar, and draw none until the next stage."""
        with self._lock:
            if self._bar is not None:
                self._bar.close()
                logging.getLogger("mr_jobs").removeHandler(self._log_handler)
            self._bar, self._stage = None, {}

    def _log_if_due(self) -> None:
        if (seconds := monotonic() - self._stage_start_time) < self._next_log_seconds:
            return
        self._next_log_seconds = seconds + min(seconds, _MAX_LOG_INTERVAL_SECONDS)
        name, total, unit = self._stage.values()
        completed = self._completed
        if unit == "%":
            line = f"{name}: {completed:.0f}% [{tqdm.format_interval(seconds)}]"
        else:
            line = tqdm.format_meter(completed, total, seconds, 0, name, unit=unit, unit_scale=True)
        print_message(self._prefix + line)

    def _create_bar(self) -> None:
        class Bar(tqdm):
            """A subclass, so that its settings do not affect the caller's own bars."""

            monitor_interval = 0

        # The default lock would start multiprocessing's resource tracker.
        Bar.set_lock(self._lock)
        self._bar = Bar(
            **self._stage,
            initial=self._completed,
            unit_scale=True,
            leave=False,
            mininterval=_REDRAW_SECONDS,
            miniters=0,
        )
        # Python's default handler would print the runners' warnings over the bar.
        self._log_handler = logging.Handler(logging.WARNING)
        self._log_handler.emit = lambda record: self.warn(record.getMessage())
        logging.getLogger("mr_jobs").addHandler(self._log_handler)


class NullProgressBar(ProgressBar):
    """Prints nothing."""

    def start_stage(self, name: str, total: float | None = None, unit: str = "") -> None:
        pass

    def warn(self, *parts: MessagePart) -> None:
        pass


def create_python_progress(quiet: bool) -> ProgressBar:
    """Return the progress display of a Python call. Close it when the call ends."""
    return NullProgressBar() if quiet else ProgressBar(format_keywords, "closedsets: ")
