"""Mining through a `Session`, with the parameters that the public API does not expose."""

from contextlib import contextmanager

from closedsets import Result
from closedsets.keywords import check_keywords
from closedsets.options import SESSION_OPTION_GROUPS, QueryOptions, SessionOptions
from closedsets.session import open_session
from closedsets_core.options import get_option_specs, parse_options
from closedsets_core.progress import Progress

OPTION_NAMES = [
    name for group in (QueryOptions, *SESSION_OPTION_GROUPS) for name in get_option_specs(group)
]


@contextmanager
def open_test_session(
    data, progress=None, tuning=None, destination=None, reusable=False, **options
):
    """Yield a session and the query for `options`, which are those of `closedsets.mine`."""
    check_keywords("open_test_session", options, OPTION_NAMES)
    settings = {"tuning": tuning, "destination": destination, "reusable": reusable}
    with open_session(
        data, SessionOptions.parse(options), progress or Progress(), **settings
    ) as session:
        yield session, session.build_query(parse_options(QueryOptions, options))


def mine_with_session(data, progress=None, tuning=None, **options):
    """Return the (items, count) pairs or their number, and the statistics of the run."""
    with open_test_session(data, progress, tuning, **options) as (session, query):
        if query.count:
            with session.open_stream(query) as stream:
                return stream.count(), session.statistics
        return [itemset[:2] for itemset in Result(session.mine(query))], session.statistics
