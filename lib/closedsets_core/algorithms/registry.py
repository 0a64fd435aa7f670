"""The algorithms by name."""

from functools import cache
from pkgutil import resolve_name

from closedsets_core.algorithms.base import Algorithm
from closedsets_core.query import AlgorithmName

# Imported on first use, because CloPN loads gmpy2.
_CLASS_NAMES = {
    "dci": "closedsets_core.algorithms.dci:DciAlgorithm",
    "clopn": "closedsets_core.algorithms.clopn.embedded:ClopnAlgorithm",
}


@cache
def get_algorithm(name: AlgorithmName) -> Algorithm:
    """Return the algorithm called `name`, and load its libraries."""
    return resolve_name(_CLASS_NAMES[name])()
