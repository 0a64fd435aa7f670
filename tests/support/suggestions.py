"""Helpers that act on an input error as a user would."""

from collections import Counter
from itertools import dropwhile, takewhile

from closedsets_core.errors import InputError, Option
from tests.support.reading import read_baskets


def get_first_suggestion(error):
    """Return the first group of options in the message of `error`."""
    parts = dropwhile(lambda part: not isinstance(part, Option), error.message.parts)
    return dict(takewhile(lambda part: isinstance(part, Option), parts))


def follow_suggestions(data, max_errors=2, **options):
    """Read `data`, adding the first suggestion of each error to `options`. Return the baskets."""
    for _ in range(max_errors):
        try:
            return _read_without_excluded(data, **options)
        except InputError as error:
            options |= get_first_suggestion(error)
    return _read_without_excluded(data, **options)


def _read_without_excluded(data, exclude=None, **options):
    baskets = Counter()
    for basket, count in read_baskets(data, **options).items():
        baskets[basket - {exclude}] += count
    return baskets
