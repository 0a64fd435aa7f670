"""`closedsets.mine`."""

from contextlib import closing
from typing import Any, Literal, Unpack, overload

from closedsets.keyword_types import MineKeywords
from closedsets.keywords import accept_options
from closedsets.options import SESSION_OPTION_GROUPS, QueryOptions, SessionOptions
from closedsets.progress import create_python_progress
from closedsets_core.options import parse_options
from closedsets_core.runtime.memory_limit import get_resident_bytes
lazy from closedsets.result import Result
lazy from closedsets.session import open_session


@overload
def mine(data: Any, *, count: Literal[True], **options: Unpack[MineKeywords]) -> int: ...
@overload
def mine(
    data: Any, *, count: Literal[False] = False, **options: Unpack[MineKeywords]
) -> Result: ...
@accept_options(QueryOptions, *SESSION_OPTION_GROUPS)
def mine(data: Any, **options: Any) -> Result | int:
    """Return the frequent closed itemsets of `data`, or with `count=True` their number.

    `data` is a path, a list of paths, an iterable of baskets, a pandas or Polars frame, an Arrow
    table, or a NumPy or SciPy matrix. A threshold is required: `min_support`, `min_count` or `top`.
    `memory` limits how much the process grows during the call. A repeatable option takes one value
    or a list.

    Raises `InputError` for invalid options or input, and `RunError` for a failure at run time.
    """
    query_options = parse_options(QueryOptions, options)
    session_options = SessionOptions.parse(options)
    # Measured here, because the libraries that the first call imports are growth too.
    baseline_bytes = get_resident_bytes()
    with (
        closing(create_python_progress(session_options.resources.quiet)) as progress,
        open_session(data, session_options, progress, baseline_bytes=baseline_bytes) as session,
    ):
        query = session.build_query(query_options)
        result: Result | int
        if query.count:
            with session.open_stream(query) as stream:
                flist, result = stream.flist, stream.count()
        else:
            result_set = session.mine(query)
            flist, result = result_set.flist, Result(result_set)
        for warning in session.get_input_warnings(flist):
            progress.warn(warning)
        return result
