"""The measures of existing rules on other data."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from closedsets_core.blocks import Int64s, Itemsets, concatenate_blocks, count_rows
from closedsets_core.errors import InputError, Option
from closedsets_core.kernels.results.fisher import Float64s
from closedsets_core.kernels.results.rules import RuleBlock
from closedsets_core.results.index import IndexTooLargeError
from closedsets_core.results.matcher import BasketReader, Matcher
from closedsets_core.results.measures import split_sides
from closedsets_core.results.rule_set import NO_RULES, RuleSet
from closedsets_core.runtime.memory_budget import MatchShares
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.spool import Spool

# The copies of a level's items that removing duplicates makes.
_SORT_COPIES = 4


def evaluate_rules(rules: RuleSet, reader: BasketReader) -> RuleSet:
    """Return `rules`, in the same order, with their counts in the baskets of `reader`."""
    resources = reader.resources
    lattice = (
        _SubruleLattice(rules, resources)
        if "improvement" in rules.query.computed_measures
        else None
    )

    def iter_itemsets() -> Iterator[Itemsets]:
        for block in rules.blocks:
            antecedents, consequents = split_sides(block).values()
            yield from (
                Itemsets(block.offsets, block.items, antecedents.counts),
                antecedents,
                consequents,
            )
        if lattice:
            yield from lattice.iter_itemsets()

    counts, basket_count = Matcher(iter_itemsets, len(rules.labels), resources).count_itemsets(
        reader
    )
    if not basket_count:
        raise InputError("The data has no baskets with a weight above 0.")
    improvements = np.zeros(rules.row_count)
    if lattice:
        improvements = lattice.compute_improvements(counts[3 * rules.row_count :], basket_count)

    blocks, start = Spool.from_share(RuleBlock, resources, MatchShares.RESULT_SPOOL), 0
    for block in rules.blocks:
        stop = start + count_rows(block)
        block_counts = counts[3 * start : 3 * stop].astype(np.uint32).reshape(3, -1)
        blocks.append(
            block._replace(
                counts=block_counts[0],
                antecedent_counts=block_counts[1],
                consequent_counts=block_counts[2],
                improvement_bits=improvements[start:stop].view(np.int64).copy(),
            )
        )
        start = stop
    return replace(
        rules,
        blocks=blocks,
        flist=rules.flist._replace(basket_count=basket_count),
        query=replace(rules.query, is_evaluated=True),
    )


class _SubruleLattice:
    """The distinct rules that result from removing antecedent items from `rules`.

    A level is a matrix of the rules with one antecedent length and one consequent length.
    """

    def __init__(self, rules: RuleSet, resources: Resources) -> None:
        block = concatenate_blocks([NO_RULES, *rules.blocks])
        antecedent_lengths = block.antecedent_lengths.astype(np.int64)
        shapes = np.column_stack([antecedent_lengths, np.diff(block.offsets) - antecedent_lengths])
        self._rule_count = count_rows(block)
        # By (antecedent length, consequent length), with long antecedents first.
        self._levels: dict[tuple[int, int], np.ndarray] = {}
        self._rule_rows: dict[
            tuple[int, int], tuple[Int64s, Int64s]
        ] = {}  # in `rules`, in the level
        self._parent_rows: dict[tuple[int, int], Int64s] = {}  # of the next longer level's subrules

        max_lengths: defaultdict[int, int] = defaultdict(int)
        for antecedent_length, consequent_length in np.unique(shapes, axis=0).tolist():
            max_lengths[consequent_length] = antecedent_length
        available_bytes = resources.get_bytes(MatchShares.CANDIDATES)
        for consequent_length, max_length in max_lengths.items():
            parents = np.empty((0, max_length + 1 + consequent_length), np.uint32)
            for length in range(max_length, -1, -1):
                shape = length, consequent_length
                if _SORT_COPIES * (length + 1) * parents.nbytes > available_bytes:
                    raise IndexTooLargeError(
                        "The subrules that the improvement depends on do not fit in the memory "
                        "limit. Raise ",
                        Option("memory"),
                        ", or select rules with shorter antecedents.",
                    )
                rows = np.flatnonzero((shapes == shape).all(axis=1))
                own_rules = block.items[block.offsets[rows, None] + np.arange(sum(shape))]
                subrules = (np.delete(parents, column, axis=1) for column in range(length + 1))
                parents, indices = np.unique(
                    np.concatenate([own_rules, *subrules]), axis=0, return_inverse=True
                )
                self._levels[shape] = parents
                self._rule_rows[shape] = rows, indices[: len(rows)]
                self._parent_rows[shape] = indices[len(rows) :].reshape(length + 1, -1)
                available_bytes -= parents.nbytes + indices.nbytes

    def iter_itemsets(self) -> Iterator[Itemsets]:
        """Yield for each level the unions of both sides, then the antecedents unless empty."""
        for (antecedent_length, _), level in self._levels.items():
            for matrix in (level, level[:, :antecedent_length]) if antecedent_length else (level,):
                offsets = matrix.shape[1] * np.arange(len(matrix) + 1)
                yield Itemsets(offsets, matrix.flatten(), np.zeros(len(matrix), np.int64))

    def compute_improvements(self, counts: Int64s, basket_count: int) -> Float64s:
        """Return the improvement of each rule, given the `counts` of `iter_itemsets`."""
        improvements, stop = np.empty(self._rule_count), len(counts)
        # For the previous level, by rule: the two counts of its most confident subrule, or its own.
        best = np.empty((2, 0))
        for shape, level in reversed(self._levels.items()):
            antecedent_length, consequent_length = shape
            start = stop - len(level) * (2 if antecedent_length else 1)
            level_counts, stop = counts[start:stop].astype(np.float64), start
            if not antecedent_length:
                best = np.stack([level_counts, np.full(len(level), basket_count)])
                continue
            xy, x = own = level_counts.reshape(2, -1)
            subrules = best[:, self._parent_rows[antecedent_length - 1, consequent_length]]
            with np.errstate(invalid="ignore"):
                best_indices = np.argmax(subrules[0] / subrules[1], axis=0)
                best_xy, best_x = best = subrules[:, best_indices, np.arange(len(level))]
                level_improvements = (xy * best_x - best_xy * x) / (x * best_x)
            rows, level_rows = self._rule_rows[shape]
            improvements[rows] = level_improvements[level_rows]
            best = np.where(level_improvements > 0, own, best)
        return improvements
