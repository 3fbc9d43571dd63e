"""Grids, searches, seeds, and the ranking of features."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import loguniform
from sklearn import config_context
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import StackingClassifier
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.linear_model import LogisticRegressionCV, RidgeClassifier, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, GroupKFold, RandomizedSearchCV, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sweeps import Logged, assert_same, make_data

from vbgp_jax import cross_validate, grid

X, Y = make_data()
CV = StratifiedKFold(3)


def sweep(models, X=X, cv=CV, **options):
    return cross_validate(models, X, Y, cv=cv, progress=False, n_jobs=1, **options)


def test_grid_names_each_combination():
    models = grid(RidgeClassifier(tol=0.5), fit_intercept=[False], alpha=np.array([0.1, 1]))
    assert {name: (model.alpha, model.tol) for name, model in models.items()} == {
        "RidgeClassifier(fit_intercept=False, alpha=0.1)": (0.1, 0.5),
        "RidgeClassifier(fit_intercept=False, alpha=1.0)": (1.0, 0.5),
    }
    with pytest.raises(ValueError, match="repeated"):
        grid(RidgeClassifier(), alpha=[1, 1])


def test_a_search_is_nested_cross_validation():
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1, 100]}, cv=2)
    expected = [clone(search).fit(X[a], Y[a]).predict_proba(X[b]) for a, b in CV.split(X, Y)]
    np.testing.assert_allclose(sweep(search).predictions[["p_0", "p_1"]], np.vstack(expected))


class RemembersPatients(GaussianNB):
    """The first column is the patient."""

    def fit(self, X, y):
        self.patients_ = set(X[:, 0])
        return super().fit(X, y)

    def predict(self, X):
        if self.patients_ & set(X[:, 0]):
            raise RuntimeError("a patient is on both sides")
        return super().predict(X)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("inner", [None, 2, GroupKFold(2)], ids=["default", "number", "splitter"])
def test_inner_splits_respect_the_groups(inner, routing):
    groups = np.arange(40) % 14
    options = {"cv": inner, "error_score": "raise"}
    search = GridSearchCV(RemembersPatients(), {"var_smoothing": [1]}, **options)
    settings = {"var_smoothing": loguniform(0.1, 1)}
    random = RandomizedSearchCV(RemembersPatients(), settings, n_iter=1, **options)
    models = {"grid": search, "last step": make_pipeline("passthrough", random)}
    with config_context(enable_metadata_routing=routing):
        assert sweep(models, np.column_stack([groups, X]), 2, groups=groups).failures.empty


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_model_whose_fit_takes_no_groups_gets_grouped_inner_splits():
    groups = np.arange(40) // 2
    outer = list(GroupKFold(2).split(X, Y, groups))
    model = LogisticRegressionCV(Cs=2, cv=GroupKFold(2))
    expected = []
    for train, test in outer:
        inner = list(GroupKFold(2).split(train, groups=groups[train]))
        fitted = clone(model).set_params(cv=inner).fit(X[train], Y[train])
        expected += fitted.predict_proba(X[test])[:, 1].tolist()
    np.testing.assert_allclose(sweep(model, cv=outer, groups=groups).predictions["p_1"], expected)


def test_ridge_keeps_its_leave_one_out_under_groups():
    X, _ = make_data(n_features=30, shift=0.5)
    groups, model = np.arange(40) // 2, RidgeClassifierCV(alphas=np.logspace(-2, 3, 11))
    outer = list(GroupKFold(4).split(X, Y, groups))
    results = sweep({"alone": model, "step": make_pipeline(model)}, X, outer, groups=groups)
    scores = [clone(model).fit(X[a], Y[a]).decision_function(X[b]) for a, b in outer]
    for name in results.models:
        np.testing.assert_allclose(results.held_out(name).scores[:, 1], np.concatenate(scores))


def test_a_default_stacking_classifier_is_accepted():
    model = StackingClassifier([("bayes", GaussianNB())], cv=2)
    expected = np.vstack(
        [clone(model).fit(X[a], Y[a]).predict_proba(X[b]) for a, b in CV.split(X, Y)]
    )
    found = sweep({"alone": model, "step": make_pipeline(model)}).predictions[["p_0", "p_1"]]
    np.testing.assert_allclose(found, np.vstack([expected, expected]))


def test_unseeded_parts_are_seeded_by_the_sweep():
    search = GridSearchCV(Pipeline([("model", GaussianNB())]), {"model": [Logged()]}, cv=2)
    models = {"step": make_pipeline(StandardScaler(), Logged()), "candidate": search}
    first = sweep(models)
    assert_same(sweep(models), first)
    assert (sweep(models, random_state=1).predictions["p_1"] != first.predictions["p_1"]).all()


def test_stability_counts_each_folds_top_features():
    table = pd.DataFrame(X).add_prefix("g")
    stability = sweep({"ridge": RidgeClassifier(), "bayes": GaussianNB()}, table).stability(top=4)
    expected = np.zeros(12)
    for train, _ in CV.split(X, Y):
        weights = RidgeClassifier().fit(X[train], Y[train]).coef_.ravel()
        expected[np.argsort(-abs(weights))[:4]] += 1 / 3
    assert stability.columns.tolist() == ["ridge"]
    assert stability["ridge"].is_monotonic_decreasing
    np.testing.assert_allclose(stability["ridge"][table.columns], expected)


def test_stability_follows_features_through_selectors_but_not_through_mixtures():
    X, _ = make_data(shift=3)
    select, ridge = SelectKBest(k=3), RidgeClassifier()
    unnamed = make_pipeline(FunctionTransformer(np.negative), StandardScaler())
    models = {
        "selector": make_pipeline(select, ridge),
        "nested": make_pipeline(unnamed, select, ridge),
        "search": GridSearchCV(make_pipeline(select, ridge), {"selectkbest__k": [3]}, cv=2),
        "elimination": RFE(ridge, n_features_to_select=3, step=3),
        "mixture": make_pipeline(PCA(3), ridge),
        "untraceable": make_pipeline(FunctionTransformer(lambda X: X[:, 2:]), select, ridge),
    }
    results = sweep(models, X[:, ::-1])
    stability = results.stability(top=5)
    assert results.failures.empty
    assert stability.columns.tolist() == list(models)[:4]
    assert set(stability.index[:3]) == {9, 10, 11}
    np.testing.assert_allclose(stability.sum(), 3)
    assert (stability.iloc[:3, :3] == 1).all(axis=None)
