"""A brute-force oracle. Each `find_*` function maps frozensets of items to their counts."""

from itertools import combinations

from hypothesis import strategies as st


def count_baskets(baskets, items):
    return sum(set(items) <= set(basket) for basket in baskets)


def find_closed(baskets, min_count):
    """Return the frequent intersections of `baskets`, which are the closed sets."""
    itemsets = set()
    for basket in set(map(frozenset, baskets)):
        itemsets |= {basket, *(basket & other for other in itemsets)}
    counts = {items: count_baskets(baskets, items) for items in itemsets if items}
    return {items: count for items, count in counts.items() if count >= min_count}


def find_maximal(baskets, min_count):
    itemsets = find_closed(baskets, min_count)
    return {
        items: count for items, count in itemsets.items() if not any(items < s for s in itemsets)
    }


def find_frequent(baskets, min_count):
    itemsets = {}
    for items, count in find_closed(baskets, min_count).items():
        for length in range(1, len(items) + 1):
            for subset in map(frozenset, combinations(items, length)):
                itemsets[subset] = max(itemsets.get(subset, 0), count)
    return itemsets


def compute_expected(
    baskets,
    min_count=1,
    *,
    top=None,
    kind="closed",
    min_length=1,
    max_length=None,
    require=(),
    exclude=(),
):
    """Return the expected result of `closedsets.mine`, as sorted pairs of items and count."""
    baskets = [set(basket) - set(exclude) for basket in baskets]
    miner = {"closed": find_closed, "maximal": find_maximal, "frequent": find_frequent}[kind]
    labels = sorted(
        set().union(*baskets), key=lambda x: (-count_baskets(baskets, [x]), str(x).encode())
    )
    rank = {label: index for index, label in enumerate(labels)}
    rows = sorted(
        (-count, sorted(map(rank.get, items)))
        for items, count in miner(baskets, min_count).items()
        if min_length <= len(items) <= (max_length or len(items)) and set(require) <= items
    )
    if top is not None and len(rows) > top:
        rows = [row for row in rows if row[0] <= rows[top - 1][0]]
    return [(tuple(labels[index] for index in ranks), -count) for count, ranks in rows]


@st.composite
def basket_lists(draw, item_count=9, max_rows=30):
    """Draw a small data set of integers, possibly with many equal baskets."""
    basket = st.lists(st.integers(0, item_count - 1), max_size=item_count + 2)
    repeated = st.tuples(basket, st.sampled_from([1, 1, 1, 1, 2, 3, 40]))
    rows = draw(st.lists(repeated, min_size=1, max_size=max_rows))
    return [basket for basket, weight in rows for _ in range(weight)]
