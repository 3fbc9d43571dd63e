"""The elastic net, ridge and the forest, against scikit-learn's own and on awkward data."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import parametrize_with_checks
from sweeps import make_data

from vbgp_jax import cross_validate, load_model
from vbgp_jax.baselines import (
    LogisticElasticNet,
    LogisticRidge,
    RandomForest,
    _forest,
    _paths,
    _penalised,
    _trees,
)
from vbgp_jax.baselines._tuning import inner_splits
from vbgp_jax.cli import main

pytestmark = pytest.mark.filterwarnings("error", "ignore:The data hold the extreme value")

MODELS = [LogisticElasticNet(cv=2), LogisticRidge(cv=2), RandomForest(n_estimators=20, cv=2)]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def logistic(alpha, **settings):
    strength = {"alpha": alpha} if hasattr(LogisticRegression(), "alpha") else {"C": 1 / alpha}
    return LogisticRegression(**strength, **settings)


@pytest.mark.slow
@parametrize_with_checks(MODELS)
def test_scikit_learn_checks(estimator, check):
    warnings.simplefilter("default")
    check(estimator)


@pytest.mark.parametrize(("n_features", "n_classes"), [(60, 2), (60, 3), (4, 2)])
def test_ridge_is_logistic_regression_on_all_the_features(n_features, n_classes):
    X, y = make_data(30, n_features, n_classes)
    X = 5 + X * np.arange(1, n_features + 1)
    expected = make_pipeline(StandardScaler(), logistic(30 * 0.2, tol=1e-9))
    expected.fit(X, y)
    found = LogisticRidge(penalty=0.2).fit(X, y)
    assert_allclose(found.predict_proba(X + 1), expected.predict_proba(X + 1), atol=1e-4)
    assert_allclose(found.coef_ * X.std(axis=0), expected[-1].coef_, atol=1e-4)


@pytest.mark.parametrize(("l1_ratio", "n_classes"), [(0.5, 2), (0.5, 3), (1, 2)])
def test_the_elastic_net_is_what_saga_finds(l1_ratio, n_classes):
    X, y = make_data(30, 40, n_classes)
    saga = logistic(30 * 0.08, l1_ratio=l1_ratio, solver="saga", tol=1e-7, max_iter=10**5)
    expected = make_pipeline(StandardScaler(), saga.set_params(random_state=0)).fit(X, y)
    found = LogisticElasticNet(penalty=0.08, l1_ratio=l1_ratio).fit(X, y)
    assert 0 < np.count_nonzero(found.coef_) < found.coef_.size / 2
    assert_allclose(found.coef_ * X.std(axis=0), saga.coef_, atol=0.01)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=0.005)


@pytest.mark.parametrize("l1_ratio", [0.05, 0.5, 1])
@pytest.mark.parametrize(("shape", "n_classes"), [((30, 300), 2), ((32, 200), 4), ((120, 6), 3)])
@pytest.mark.parametrize("nearly", [0.9, np.inf], ids=["forecast", "no forecast"])
def test_the_elastic_net_meets_the_conditions_for_a_minimum(
    l1_ratio, shape, n_classes, nearly, monkeypatch
):
    monkeypatch.setattr(_paths, "_NEARLY", nearly)
    X, y = make_data(*shape, n_classes, shift=2)
    X = scale(X + X[:, [-1]])
    model = LogisticElasticNet(l1_ratio=l1_ratio).fit(X, y)
    coef, lasso = model.coef_, model.penalty_ * l1_ratio
    residuals = (np.eye(n_classes)[y] - model.predict_proba(X)).T[-len(coef) :]
    pulls = residuals @ X / len(X) - (model.penalty_ - lasso) * coef
    assert coef.any()
    assert_allclose(residuals.mean(axis=1), 0, atol=0.01 * lasso)
    assert_allclose(pulls[coef != 0], lasso * np.sign(coef[coef != 0]), rtol=0.01)
    assert np.abs(pulls).max() <= 1.01 * lasso


@pytest.mark.parametrize("n_classes", [2, 3])
def test_each_inner_fit_of_the_elastic_net_is_what_saga_finds_on_its_rows(n_classes):
    X, y = make_data(30, 40, n_classes, shift=2)
    X, rows = scale(X), np.arange(30)
    cv = [(rows[:18], rows[18:]), (np.r_[rows[9:], 29, 29], rows[:6])]
    model = LogisticElasticNet(cv=cv).fit(X, y)
    losses = []
    for train, test in cv:
        saga = logistic(len(train) * model.penalty_, l1_ratio=0.5, solver="saga", random_state=0)
        saga.set_params(tol=1e-6, max_iter=10**5).fit(X[train], y[train])
        losses.extend(-saga.predict_log_proba(X)[test, y[test]])
    assert_allclose(model.cv_losses_.min(), np.mean(losses), atol=2e-3)


@pytest.mark.slow
def test_the_elastic_net_converges_where_classes_are_nearly_separable():
    X, y = load_iris(return_X_y=True)
    assert LogisticElasticNet().fit(X, y).score(X, y) > 0.97


def test_an_inner_fold_of_zeros():
    model = LogisticRidge(cv=[([0, 1], [2, 3])]).fit([[0], [0], [-1], [1]], [0, 1, 0, 1])
    assert_allclose(model.cv_losses_, np.log(2))


def test_the_penalty_has_the_lowest_held_out_log_loss():
    X, y = make_data(30, 40)
    X, cv = scale(X), StratifiedKFold(2)
    model = LogisticRidge(cv=cv).fit(X, y)
    expected = [
        log_loss(y, cross_val_predict(ridge, X, y, cv=cv, method="predict_proba"))
        for ridge in (logistic(15 * p, tol=1e-8) for p in model.cv_penalties_)
    ]
    assert_allclose(model.cv_losses_, expected, atol=1e-3)
    assert model.penalty_ == model.cv_penalties_[np.argmin(expected)]


def test_the_trees_arrays_predict_as_the_forest_does(monkeypatch):
    monkeypatch.setattr(_trees, "_MOST_WALKS", 70)
    X, y = make_data(60, n_classes=3)
    X = np.round(2 * X).astype(np.float32)  # so that new values can fall on a threshold
    forest = RandomForestClassifier(10, min_samples_leaf=2, random_state=0).fit(X[:30], y[:30])
    assert_allclose(_trees.Trees.of(forest).probabilities(X), forest.predict_proba(X))


def test_the_forest_looks_wider_for_a_lone_marker():
    X, y = make_data(40, 100, shift=0)
    X[:, 0] += 5 * y
    assert RandomForest(n_estimators=1, cv=2).fit(X, y).max_features_ == 30


@each_model
def test_units_and_constant_features_change_nothing(model):
    X, y = make_data(100, 20, shift=1.5)
    other = np.column_stack([X * 2.0 ** np.arange(-70, 10, 4), np.full(100, 0.1)])
    first, second = clone(model).fit(X, y), clone(model).fit(other, y)
    assert_allclose(second.predict_proba(other), first.predict_proba(X), atol=1e-6)
    assert_allclose(second.feature_importances_, [*first.feature_importances_, 0], atol=1e-6)
    assert set(np.argsort(first.feature_importances_)[-3:]) == {0, 1, 2}


@each_model
@pytest.mark.parametrize("counts", [(3, 3), (1, 4, 3), (2, 150)], ids=str)
def test_tiny_and_unequal_classes(model, counts):
    y = np.repeat(np.arange(len(counts)), counts)
    X = np.random.default_rng(0).normal(size=(len(y), 12)) + 8 * np.eye(3).repeat(4, axis=1)[y]
    assert clone(model).fit(X, y).score(X, y) >= 7 / 8


@pytest.mark.slow
@each_model
@given(data=st.data())
def test_degenerate_data_give_probabilities_and_no_warning(model, data):
    counts = data.draw(st.lists(st.integers(1, 4), min_size=2, max_size=4).filter(lambda c: 2 in c))
    y = np.repeat(np.arange(len(counts)), counts)
    shape = len(y), data.draw(st.sampled_from([1, 2, 5, 25]))
    values = st.sampled_from([0.0, 0.1, 1.0, -3.0, 1e6])
    X = data.draw(arrays(float, shape, elements=values).filter(lambda X: np.ptp(X, axis=0).any()))
    fitted = clone(model).fit(X, y)
    assert_allclose(fitted.predict_proba(X + 1).sum(axis=1), 1)
    assert np.isfinite(fitted.feature_importances_).all()


@each_model
def test_the_seed_decides_and_the_global_generator_is_untouched(model):
    X, y = make_data(20)
    before = np.random.get_state()  # noqa: NPY002
    first, again, other = (clone(model).set_params(random_state=s).fit(X, y) for s in (1, 1, 2))
    assert_array_equal(first.predict_proba(X), again.predict_proba(X))
    assert first.cv_losses_[-1] != other.cv_losses_[-1]
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


@pytest.fixture
def patients(monkeypatch):
    """For each tuning, the patients on both sides of an inner split. They are the first column."""
    shared = []

    def watch(cv, training, seed):
        splits, X = inner_splits(cv, training, seed), training.X
        assert splits
        shared.append(
            {p for train, test in splits for p in np.intersect1d(X[train, 0], X[test, 0])}
        )
        return splits

    for module in _penalised, _forest:
        monkeypatch.setattr(module, "inner_splits", watch)
    return shared


def make_pairs(n_pairs):
    X, y = make_data(2 * n_pairs)
    X[:, 0] = np.arange(len(y)) // 2
    return X, y, X[:, 0]


@each_model
def test_a_sweep_keeps_groups_together_in_the_inner_splits(model, patients):
    X, y, groups = make_pairs(6)
    pipeline = make_pipeline("passthrough", clone(model).set_params(cv=None))
    cross_validate(pipeline, X, y, groups=groups, cv=2, n_jobs=1, progress=False)
    assert patients == [set(), set()]


@pytest.mark.parametrize("flags", [["--group", "pair"], ["--drop", "pair"]])
def test_the_fit_command_keeps_groups_together(flags, patients, tmp_path):
    X, y, groups = make_pairs(8)
    table, out = tmp_path / "table.csv", tmp_path / "model.vbgp"
    frame = pd.DataFrame(X + 0.5).add_prefix("g").rename("S{}".format).rename_axis("sample")
    frame.assign(dx=np.array(["a", "b"])[y], pair=groups).to_csv(table)
    with pytest.raises(SystemExit, match="0"):
        main(["fit", str(table), "--label", "dx", "--model", "ridge", "--out", str(out), *flags])
    assert (patients == [set()]) == ("--group" in flags)
    assert load_model(out)[-1].cv_losses_ is not None


@each_model
def test_groups_that_allow_no_tuning_give_a_warning_and_a_model(model):
    X, y = make_data(12, shift=3)
    with pytest.warns(UserWarning, match="not tuned"):
        fitted = clone(model).set_params(cv=list(GroupKFold(2).split(X, y, y))).fit(X, y)
    assert fitted.score(X, y) == 1


def test_training_on_one_group_is_not_tuned():
    X, y = make_data(12)
    with pytest.warns(UserWarning, match="not tuned"):
        results = cross_validate(
            LogisticRidge(), X, y, groups=np.arange(12) // 6, cv=2, progress=False
        )
    assert results.failures.empty


@pytest.mark.parametrize(
    ("kind", "name", "values"),
    [
        (LogisticRidge, "penalty", [0, -1, np.nan, np.inf, "l2"]),
        (LogisticRidge, "cv", [1, 2.5, "5", [([0, 99], [1])], [1, 2]]),
        (LogisticElasticNet, "l1_ratio", [0, 1.1, None]),
        (RandomForest, "n_estimators", [0, 1.5, None]),
        (RandomForest, "max_features", [0, 0.5, "sqrt"]),
    ],
)
def test_bad_options_are_named(kind, name, values):
    for value in values:
        with pytest.raises(ValueError, match=f"{name} must be"):
            kind(**{name: value}).fit(*make_data())
