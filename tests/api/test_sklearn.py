"""`ItemsetTransformer` in scikit-learn's tools."""

import pickle
import random

import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from closedsets.sklearn import ItemsetTransformer

_random = random.Random(0)
BASKETS = [[item for item in "abcd" if _random.random() < 0.5] for _ in range(200)]
# No linear model of single items can learn this.
TARGET = [("a" in basket) != ("b" in basket) for basket in BASKETS]


def create_pipeline(**options):
    return make_pipeline(ItemsetTransformer(quiet=True, **options), LogisticRegression(alpha=0.01))


def test_features_are_the_itemsets_that_a_basket_contains():
    transformer = ItemsetTransformer(min_count=2).fit([["tea", "a & b"], ["tea", "a & b"], ["tea"]])
    assert transformer.get_feature_names_out().tolist() == ["tea", "tea & 'a & b'"]
    matrix = transformer.transform([["a & b"], ["tea", "unknown"], ["a & b", "tea"], []])
    assert matrix.toarray().tolist() == [[0, 0], [1, 0], [1, 1], [0, 0]]


def test_cross_validation_and_grid_search():
    assert cross_val_score(create_pipeline(min_support=0.1), BASKETS, TARGET, cv=3).min() == 1
    grid = {"itemsettransformer__max_length": [1, 2]}
    search = GridSearchCV(create_pipeline(min_support=0.1), grid, cv=2).fit(BASKETS, TARGET)
    assert search.best_params_ == {"itemsettransformer__max_length": 2}


def test_fitted_pipeline_survives_pickling_and_clone_is_unfitted():
    pipeline = create_pipeline(min_support="10%", exclude=["d"]).fit(BASKETS, TARGET)
    assert pickle.loads(pickle.dumps(pipeline)).predict(BASKETS).tolist() == TARGET
    copy = clone(pipeline[0])
    assert repr(copy) == "ItemsetTransformer(exclude=['d'], min_support='10%', quiet=True)"
    with pytest.raises(NotFittedError):
        copy.transform(BASKETS)


def test_categorical_columns_with_pandas_output():
    frame = pd.DataFrame(
        {"size": list("SSL"), "color": list("rrb"), "n": [1, 2, 3]}, index=[7, 8, 9]
    )
    itemsets = ItemsetTransformer(min_count=2, layout="categorical", sparse_output=False)
    columns = ColumnTransformer([("sets", itemsets, ["size", "color"])], remainder="passthrough")
    output = columns.set_output(transform="pandas").fit_transform(frame)
    assert output["sets__color=r & size=S"].to_dict() == {7: True, 8: True, 9: False}


def test_misspelt_keyword_is_rejected():
    with pytest.raises(TypeError, match="Did you mean 'min_support'"):
        ItemsetTransformer(min_suport=0.1)
