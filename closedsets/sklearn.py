"""A scikit-learn transformer whose features are frequent itemsets."""

import inspect
from typing import Any, Self, Unpack

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from closedsets.api import mine
from closedsets.keyword_types import MineKeywords
from closedsets.keywords import accept_options
from closedsets.options import SESSION_OPTION_GROUPS, QueryOptions

_SEPARATOR = " & "


class ItemsetTransformer(TransformerMixin, BaseEstimator):
    """Mines itemsets in `fit`, and encodes each basket by those that it contains.

    The data is anything that `closedsets.mine` takes, with one sample for each basket. After `fit`,
    the attribute `result_` is the `Result`, whose order is that of the features.
    """

    @accept_options(QueryOptions, *SESSION_OPTION_GROUPS, omit=["count", "unsorted"])
    def __init__(self, *, sparse_output: bool = True, **options: Unpack[MineKeywords]) -> None:
        """Store the options of `closedsets.mine`, which `fit` validates. A threshold is required.

        With `sparse_output=False`, `transform` returns a NumPy array, as `set_output` needs.
        """
        self.sparse_output = sparse_output
        _, _, *parameters = inspect.signature(ItemsetTransformer.__init__).parameters.values()
        for parameter in parameters:
            setattr(self, parameter.name, options.get(parameter.name, parameter.default))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Mine the baskets `X`. The target `y` is ignored."""
        options = self.get_params()
        del options["sparse_output"]
        self.result_ = mine(X, **options)
        return self

    def transform(self, X: Any) -> Any:
        """Return a Boolean matrix: a row for each basket of `X`, and a column for each itemset."""
        check_is_fitted(self)
        matrix = self.result_.transform(X, quiet=self.quiet)
        return matrix if self.sparse_output else matrix.toarray()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return a name such as "bread & butter" for each itemset. `input_features` is ignored."""
        check_is_fitted(self)
        names = [_SEPARATOR.join(map(_format_label, itemset.items)) for itemset in self.result_]
        return np.array(names, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.allow_nan = tags.no_validation = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def _format_label(label: object) -> str:
    """Quote a label that contains the separator, so that feature names stay distinct."""
    text = str(label)
    return repr(text) if _SEPARATOR in text else text
