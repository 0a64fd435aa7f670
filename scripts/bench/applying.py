"""Time `recommend` against a Python loop, and `transform` against a SciPy sparse product."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from scripts.bench.queries import read_baskets
from scripts.bench.tables import (
    format_max_target,
    format_min_target,
    format_ratio,
    format_seconds,
    format_target,
)
from scripts.bench.warm import time_warm_call
from scripts.bench.workloads import Bench, check_equal

TRAINING_BASKETS, MIN_COUNT, CONFIDENCE, TOP = 70_000, 70, 0.5, 5
GROWTH = 10
TITLE = f"Retail: {TRAINING_BASKETS:,} baskets at count {MIN_COUNT}, applied to the other baskets"
_SINGLE_BASKET_CALLS = 1000

type Call = Callable[[], Any]


def split_retail(path: str, repeats: int = 1) -> tuple[Any, list[list[int]]]:
    """Return the result for the first baskets of `path`, and `repeats` copies of the others."""
    from closedsets import mine

    baskets = [list(map(int, basket)) for basket in read_baskets(path)]
    result = mine(baskets[:TRAINING_BASKETS], min_count=MIN_COUNT)
    return result, baskets[TRAINING_BASKETS:] * repeats


def prepare_recommend(path: str, repeats: int = 1) -> Call:
    """Return a call that recommends for the held-out baskets, and returns the number of items."""
    result, baskets = split_retail(path, repeats)
    rules = result.rules(CONFIDENCE)
    return lambda: sum(map(len, rules.recommend(baskets, top=TOP)))


def prepare_single_baskets(path: str) -> Call:
    """Return a call that calls `recommend` once for each of `_SINGLE_BASKET_CALLS` baskets."""
    result, baskets = split_retail(path)
    rules = result.rules(CONFIDENCE)
    return lambda: [rules.recommend([basket]) for basket in baskets[:_SINGLE_BASKET_CALLS]]


def prepare_python_loop(path: str) -> Call:
    """Like `prepare_recommend`, with each rule indexed by its least frequent antecedent item."""
    result, baskets = split_retail(path)
    rules_by_item = defaultdict(list)
    for rule in result.rules(CONFIDENCE):
        entry = frozenset(rule.antecedent), rule.consequent, (rule.confidence, rule.lift)
        rules_by_item[rule.antecedent[-1]].append(entry)

    def recommend_items(basket: set[int]) -> list[tuple[int, float, float]]:
        best: dict[int, tuple[float, float]] = {}
        for key in basket:
            for antecedent, consequent, measures in rules_by_item.get(key, ()):
                if antecedent <= basket:
                    for item in consequent:
                        if item not in basket and measures > best.get(item, (0, 0)):
                            best[item] = measures
        return [(item, *best[item]) for item in sorted(best, key=best.__getitem__)[::-1][:TOP]]

    return lambda: sum(map(len, [recommend_items(set(basket)) for basket in baskets]))


def prepare_transform(path: str, repeats: int = 1) -> Call:
    """Return a call that transforms the held-out baskets, and returns the number of matches."""
    result, baskets = split_retail(path, repeats)
    return lambda: result.transform(baskets).nnz


def prepare_sparse_product(path: str) -> Call:
    """Like `prepare_transform`: an itemset matches where the product equals its length."""
    import numpy as np
    from scipy.sparse import csr_array

    result, baskets = split_retail(path)
    itemsets = [itemset.items for itemset in result]
    column_count = 1 + max(chain(*baskets, *itemsets))

    def build_matrix(rows: list[Any]) -> Any:
        offsets = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        columns = np.fromiter(chain.from_iterable(rows), np.int32)
        values = np.ones(len(columns), np.int8)
        return csr_array((values, columns, offsets), (len(rows), column_count))

    transposed, lengths = build_matrix(itemsets).T.tocsr(), np.fromiter(map(len, itemsets), np.int8)

    def transform_baskets() -> int:
        product = build_matrix(baskets) @ transposed
        product.data = product.data == lengths[product.indices]
        product.eliminate_zeros()
        return int(product.nnz)

    return transform_baskets


def iter_rows(bench: Bench) -> Iterator[list[object]]:
    """Yield the rows of the table: a peer, then linear growth, for each of the two calls."""
    path = bench.get_dataset("retail")
    for name, peer_name, prepare, prepare_peer in [
        ("recommend", "a Python loop", prepare_recommend, prepare_python_loop),
        ("transform", "a SciPy product", prepare_transform, prepare_sparse_product),
    ]:
        own, peer = time_warm_call(prepare, path), time_warm_call(prepare_peer, path)
        grown = time_warm_call(prepare, path, GROWTH)
        check_equal(f"size of the output of {name}", own.value, peer.value)
        check_equal(f"size of the grown output of {name}", grown.value, GROWTH * own.value)
        for title, other, format_verdict in [
            (f"{name}, against {peer_name}", peer, lambda r: format_min_target(r, 10)),
            (
                f"{name}, against {GROWTH} times the baskets",
                grown,
                lambda r: format_max_target(r, 12),
            ),
        ]:
            ratio = other.seconds / own.seconds
            times = format_seconds(own.seconds), format_seconds(other.seconds)
            yield [title, *times, format_ratio(ratio), format_verdict(ratio)]
    milliseconds = (
        1000 * time_warm_call(prepare_single_baskets, path).seconds / _SINGLE_BASKET_CALLS
    )
    yield [
        "recommend, one basket",
        f"{milliseconds:.2f} ms",
        "",
        "",
        format_target(milliseconds < 1, "< 1 ms"),
    ]
