"""Time one of pysubgroup's searches for the best subgroups by WRAcc, and print JSON.

pysubgroup requires NumPy 1, so this runs in its own environment, on Python 3.11 or 3.12. The output
is `null` if the search exceeds its timeout.
"""

import argparse
import json
import signal
import time

import pandas as pd
import pysubgroup as ps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "path", "target", "algorithm":
        parser.add_argument(name)
    for name in "top", "depth":
        parser.add_argument(name, type=int)
    parser.add_argument("timeout", type=float)
    options = parser.parse_args()

    frame = pd.read_csv(options.path)
    selectors = [ps.EqualitySelector(name, True) for name in frame if name != options.target]
    target = ps.BinaryTarget(options.target, True)
    task = ps.SubgroupDiscoveryTask(
        frame, target, selectors, ps.WRAccQF(), result_set_size=options.top, depth=options.depth
    )
    arguments = [ps.BitSetRepresentation] if options.algorithm == "DFS" else []
    search = getattr(ps, options.algorithm)(*arguments)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    start = time.perf_counter()
    try:
        signal.setitimer(signal.ITIMER_REAL, options.timeout)
        result = search.execute(task)
        signal.setitimer(signal.ITIMER_REAL, 0)
    except KeyboardInterrupt:
        print("null")
    else:
        seconds = time.perf_counter() - start
        print(json.dumps({"seconds": seconds, "wracc": max(row[0] for row in result.results)}))


if __name__ == "__main__":
    main()
