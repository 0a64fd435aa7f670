"""The description of a mining result."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

Kind = Literal["closed", "maximal", "frequent"]
AlgorithmName = Literal["dci", "clopn"]
ContrastMeasure = Literal["wracc", "lift", "p_value"]


@dataclass(frozen=True)
class Query:
    """Which itemsets to mine. Items are labels in UTF-8.

    At most one of `min_count` and `min_support` is set. With `top`, it is an optional lower bound.
    Saved Parquet results store these field names.
    """

    min_count: int | None = None
    min_support: Fraction | None = None
    top: int | None = None
    kind: Kind = "closed"
    min_length: int = 1
    max_length: int | None = None
    require: tuple[bytes, ...] = ()
    exclude: tuple[bytes, ...] = ()
    count: bool = False
    unsorted: bool = False
    algorithm: AlgorithmName = "dci"
    gcd_only: bool = False
    # Contrast mining, in which `top` ranks by `sort_by`.
    target: bytes | None = None
    sort_by: ContrastMeasure = "wracc"
    alpha: Fraction | None = None
    min_improvement: Fraction | None = None

    def resolve_min_count(self, basket_count: int) -> int:
        """Return the threshold as a count among `basket_count` baskets, or 1 if there is none."""
        if self.min_support is not None:
            return max(1, math.ceil(self.min_support * basket_count))
        return self.min_count or 1
