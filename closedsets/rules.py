"""Association rules in the Python API."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any, NamedTuple, Unpack

import numpy as np
lazy import pandas as pd

from closedsets.keyword_types import InputKeywords
from closedsets.keywords import accept_options
from closedsets.matching import open_baskets
from closedsets.options import ResourceOptions
from closedsets.progress import create_python_progress
from closedsets.recommendations import Recommendation, RecommendationBuilder
from closedsets.result_base import ResultSequence
from closedsets.result_rows import (
    build_named_tuples,
    build_shared_label_sets,
    iter_label_tuples,
)
from closedsets.rule_options import RuleOptions, check_rule_items
from closedsets_core.kernels.results.rules import RuleBlock
from closedsets_core.options import parse_boolean, parse_options, parse_positive_integer
from closedsets_core.readers.options import ReadOptions
from closedsets_core.results.result_set import ResultSet
from closedsets_core.results.rule_set import RuleSet
from closedsets_core.results.rules import create_rule_set, find_sorted_rules
from closedsets_core.results.table import concatenate_measures
lazy from closedsets_core.results.evaluation import evaluate_rules
lazy from closedsets_core.results.recommender import Recommender


class Rule(NamedTuple):
    """A rule and its default measures. Those that `measures=` adds are attributes, not fields."""

    antecedent: tuple[Any, ...]
    consequent: tuple[Any, ...]
    count: int  # type: ignore[assignment]
    support: float
    confidence: float
    lift: float
    leverage: float
    conviction: float  # infinite if the confidence is 1


class ExtendedRule(Rule):
    """A `Rule` with optional measures as further attributes."""

    def __repr__(self) -> str:
        measures = "".join(f", {name}={value!r}" for name, value in vars(self).items())
        return f"{repr(Rule(*self))[:-1]}{measures})"


class Rules(ResultSequence[Rule]):
    """The rules that `Result.rules` selected. What exceeds the memory is in a temporary file."""

    _row_type = Rule
    _block_set: RuleSet
    _recommendation_builder: RecommendationBuilder | None = None

    def to_pandas(self) -> pd.DataFrame:
        """Return a frame with the two sides as frozensets, and a column for each measure."""
        rules = self._block_set
        tables = list(map(rules.to_table, self._iter_blocks()))
        sides = (table.itemsets[name] for name in tables[0].itemsets for table in tables)
        label_sets = np.split(build_shared_label_sets(sides, rules.labels), 2)
        columns = dict(zip(tables[0].itemsets, label_sets, strict=True))
        return pd.DataFrame(columns | concatenate_measures(tables), copy=False)

    @accept_options(ReadOptions, ResourceOptions)
    def evaluate(self, data: Any, **options: Unpack[InputKeywords]) -> Rules:
        """Return the same rules in the same order, with their measures on `data`.

        `data` is anything that `mine` takes. It is read with the options of the result, except
        those given here. A measure that a count of 0 leaves undefined is NaN.
        """
        with open_baskets(self._block_set, data, options, keeps_rows=False) as reader:
            return Rules(evaluate_rules(self._block_set, reader))

    @accept_options(ReadOptions, ResourceOptions)
    def recommend(
        self, data: Any, top: int | None = 5, **options: Unpack[InputKeywords]
    ) -> list[list[Recommendation]]:
        """Return for each basket of `data` its `top` best items, or with `top=None` all of them.

        These are the consequent items of the rules whose antecedent the basket contains, except its
        own items, by descending confidence and then lift. `data` is read as by `evaluate`. Unknown
        items are ignored. The baskets of a long table are sorted by key.
        """
        top = None if top is None else parse_positive_integer(top, "top")
        rules = self._block_set
        with open_baskets(rules, data, options, keeps_rows=True) as reader:
            if self._recommendation_builder is None:
                recommender = Recommender(rules, reader.resources)
                self._recommendation_builder = RecommendationBuilder(recommender, rules.labels)
            return self._recommendation_builder.build_lists(reader, top)

    def _describe(self) -> str:
        return self._block_set.query.describe(len(self))

    def _build_rows(self, block: RuleBlock) -> list[Rule]:
        """Convert `block` to Python objects."""
        rules = self._block_set
        table = rules.to_table(block)
        sides = (iter_label_tuples(side, rules.labels) for side in table.itemsets.values())
        measures = {name: values.tolist() for name, values in table.measures.items()}
        optional = {name: measures.pop(name) for name in rules.query.measures}
        rows = build_named_tuples(ExtendedRule if optional else Rule, *sides, *measures.values())
        for name, values in optional.items():
            for row, value in zip(rows, values, strict=True):
                setattr(row, name, value)
        return rows


def select_rules(result: ResultSet, raw_options: Mapping[str, Any]) -> Rules:
    """Return the rules of `result` that the keywords `raw_options` select."""
    query = parse_options(RuleOptions, raw_options).to_query(result.encode_label)
    quiet = parse_boolean(raw_options.get("quiet", False), "quiet")
    with closing(create_python_progress(quiet)) as progress:
        check_rule_items(query, result, progress)
        rule_set = create_rule_set(result, query)
        rule_set.blocks.extend(find_sorted_rules(result, query, progress))
    return Rules(rule_set)
