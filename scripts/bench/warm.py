"""Time a Python call in a child process that has already imported and loaded its dependencies."""

import importlib
import json
import sys
import time
from collections.abc import Callable, Sized
from dataclasses import asdict, replace
from typing import Any

from scripts.bench.measure import TIMEOUT, Measurement, measure_fastest, run_command


def time_warm_call(
    prepare: Callable[..., Callable[[], Any]],
    *arguments: object,
    once: bool = False,
    timeout: float = TIMEOUT,
) -> Measurement:
    """Time the function that `prepare(*arguments)` returns, after one warm-up call.

    `prepare` must be a module-level function. `arguments` are passed as JSON, so a path becomes a
    string. `once` skips the warm-up and repetitions, for slow peers. The measurement's `value` is
    the call's result, or its length if it has one, and the peak is that of the child process.
    """
    spec = sys.modules[prepare.__module__].__spec__
    assert spec, "Run benchmarks with `python -m`."
    request = json.dumps([spec.name, prepare.__name__, arguments, once], default=str)
    child = run_command([sys.executable, "-m", "scripts.bench.warm", request], timeout)
    measurement = Measurement(**json.loads(child.stdout.splitlines()[-1]))
    return replace(measurement, peak_bytes=child.peak_bytes, stderr=child.stderr)


def _time_call(call: Callable[[], Any]) -> Measurement:
    start, cpu_start = time.perf_counter(), time.process_time()
    result = call()
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    value = len(result) if isinstance(result, Sized) else result
    return Measurement(seconds, cpu_seconds, 0, "", "", value)


def _serve_request(module: str, function: str, arguments: list[Any], once: bool) -> None:
    call = getattr(importlib.import_module(module), function)(*arguments)
    measurement = _time_call(call)
    if not once:
        measurement = measure_fastest(lambda: _time_call(call), time_budget=2.0)
    print(json.dumps(asdict(measurement), default=str))


if __name__ == "__main__":
    _serve_request(*json.loads(sys.argv[1]))
