"""The linear and Cox comparators, against R and scikit-learn and on awkward data."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from vbgp_jax.baselines import CoxElasticNet, CoxRidge, LinearElasticNet, LinearRidge, _linear
from vbgp_jax.baselines._cox import _PartialLikelihood
from vbgp_jax.data import survival_outcome

pytestmark = pytest.mark.filterwarnings("error", "ignore:The data hold the extreme value")

FROM_R = Path(__file__).parents[1] / "fixtures" / "baselines"
STUDY = pd.read_csv(FROM_R / "outcomes.csv")
R = pd.read_csv(FROM_R / "outcomes_expected.csv").groupby("ind")["values"].apply(np.array)
X, FOLDS = STUDY.filter(like="X").to_numpy(), PredefinedSplit(STUDY["fold"])
NUMBERS, TIMES = STUDY["number"].to_numpy(), survival_outcome(STUDY["event"], STUDY["time"])
LINEAR, COX = [LinearRidge, LinearElasticNet], [CoxRidge, CoxElasticNet]
each_model = pytest.mark.parametrize("kind", LINEAR + COX)


def outcome(kind):
    return TIMES if kind in COX else NUMBERS


@pytest.mark.slow
@parametrize_with_checks([kind(cv=2) for kind in LINEAR])
def test_scikit_learn_checks(estimator, check):
    warnings.simplefilter("default")
    check(estimator)


@each_model
def test_the_weights_are_those_of_r(kind):
    penalty, tolerance = (0.5, 1e-6) if kind in (LinearRidge, CoxRidge) else (0.2, 0.01)
    model = kind(penalty=penalty).fit(X, outcome(kind))
    assert_allclose(model.coef_[0], R[kind.__name__], rtol=0, atol=tolerance)
    assert_allclose(model.feature_importances_, np.abs(model.coef_[0]) * X.std(axis=0))
    assert_allclose(model.predict(X), X @ model.coef_[0] + model.intercept_)


def test_the_cox_penalty_has_the_best_held_out_partial_likelihood_of_r():
    model = CoxRidge(cv=FOLDS).fit(X, TIMES)
    assert_allclose(model.cv_losses_, R["losses"], rtol=1e-6)
    assert model.penalty_ == model.cv_penalties_[R["losses"].argmin()]


def test_the_curves_are_those_of_r_at_their_knots():
    model, steps = CoxRidge(penalty=0.5).fit(X, TIMES), R["curves"].reshape(3, -1)
    knots = model.times_[(model.times_ >= 1) & (model.times_ < 7)]
    assert len(knots) >= 4
    assert_allclose(model.predict_survival(X[:3], knots), steps[:, knots.astype(int) - 1], 1e-5)
    assert_allclose(model.predict_survival(X[:3], np.arange(1, 7)), steps, atol=0.1)


def test_the_partial_likelihood_has_the_derivatives_that_it_claims():
    loss = _PartialLikelihood.of(TIMES, [np.arange(48), np.r_[5:40, 7, 7]])
    scores, change = np.random.default_rng(0).normal(size=(2, 1, 2, 48))
    point, up, down = (loss.at(scores + step * change) for step in (0, 1e-5, -1e-5))
    assert_allclose((down.losses - up.losses) / 2e-5, np.vecdot(point.residuals, change)[0])
    assert_allclose((down.residuals - up.residuals) / 2e-5, point.times_hessian(change), atol=1e-9)


@pytest.mark.parametrize("nearly", [0.9, 1.0])
@pytest.mark.parametrize("kind", LINEAR)
def test_the_sd_is_that_of_scikit_learns_held_out_errors(kind, nearly, monkeypatch):
    monkeypatch.setattr(_linear, "_NEARLY", nearly)
    model = kind(cv=FOLDS).fit(X, NUMBERS)
    peer = Ridge(36 * model.penalty_) if kind is LinearRidge else ElasticNet(model.penalty_)
    errors = cross_val_predict(peer, scale(X), scale(NUMBERS), cv=FOLDS) - scale(NUMBERS)
    assert_allclose(model.cv_losses_.min(), np.mean(errors**2), rtol=0.01)
    for fitted in model, kind(cv=FOLDS, penalty=model.penalty_).fit(X, NUMBERS):
        _, sds = fitted.predict(X, return_std=True)
        assert_allclose(sds, NUMBERS.std() * np.sqrt(np.mean(errors**2)), rtol=0.01)


@pytest.mark.parametrize("kind", LINEAR)
def test_groups_keep_replicates_from_narrowing_the_sd(kind):
    rng, groups = np.random.default_rng(0), np.arange(20).repeat(3)
    values = rng.normal(size=(20, 30))[groups] + 0.3 * rng.normal(size=(60, 30))
    y = scale(rng.normal(size=20))[groups]
    assert kind().fit(values, y).residual_sd_ < 0.5
    assert 0.9 < kind().fit(values, y, groups=groups).residual_sd_ < 1.1


@each_model
def test_units_and_constant_features_change_nothing(kind):
    first = kind().fit(X, outcome(kind))
    other = np.column_stack([(X - 3) * 2.0 ** np.arange(-50, 10), np.ones(len(X))])
    if kind in COX:
        second = kind().fit(other, survival_outcome(TIMES["event"], 100 * TIMES["time"]))
        assert_allclose(second.predict(other), first.predict(X), atol=1e-6)
        assert_allclose(second.predict_survival(other, [250]), first.predict_survival(X, [2.5]))
    else:
        means, sds = kind().fit(other, 5 + NUMBERS / 1e6).predict(other, return_std=True)
        assert_allclose([1e6 * (means - 5), 1e6 * sds], first.predict(X, return_std=True))


@pytest.mark.parametrize("kind", COX)
def test_a_cox_model_is_centred_and_keeps_no_time(kind):
    rng = np.random.default_rng(0)
    y = survival_outcome(TIMES["event"], TIMES["time"] + rng.random(len(X)))
    model = kind().fit(X, y)
    assert np.median(model.predict(X)) == pytest.approx(0, abs=1e-12)
    assert 0.9 * y["time"].max() < model.last_time_ < y["time"].max()
    assert len(model.times_) < y["event"].sum() / 2
    assert not np.isin(model.times_, y["time"]).any()
    assert_array_equal(*model.predict_survival(X, [model.last_time_, 1e9]).T)


@each_model
def test_one_group_gives_a_warning_and_a_model(kind):
    with pytest.warns(UserWarning, match="not tuned"):
        model = kind().fit(X, outcome(kind), groups=np.zeros(len(X)))
    assert model.cv_losses_ is None
    assert model.coef_[0, 0] > 0
    assert kind in COX or model.residual_sd_ == pytest.approx(NUMBERS.std())


@pytest.mark.slow
@each_model
@given(data=st.data())
def test_degenerate_data_give_sound_predictions_and_no_warning(kind, data):
    n_samples, values = data.draw(st.integers(5, 12)), st.sampled_from([0.0, 0.1, 1.0, 3.0, 1e6])
    shape = n_samples, data.draw(st.sampled_from([1, 2, 5, 25]))
    table = data.draw(arrays(float, shape, elements=values).filter(lambda X: np.ptp(X, 0).any()))
    y = data.draw(arrays(float, n_samples, elements=values).filter(np.ptp))
    if kind in COX:
        y = survival_outcome(data.draw(arrays(bool, n_samples).filter(np.any)), y)
    model = kind().fit(table, y)
    assert np.isfinite(model.predict(table + 1)).all()
    assert model._is_sound()
    if kind in COX:
        curves = model.predict_survival(table + 1, [0, 0.05, 1, 2, 1e7])
        assert (np.diff(curves, prepend=1, append=0) <= 0).all()


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (LinearRidge(), np.full(48, 2), "y is 2 in every sample"),
        (LinearRidge(), np.repeat(["a", "b"], 24), "must be plain numbers"),
        (LinearRidge(), TIMES, "must be plain numbers"),
        (LinearElasticNet(l1_ratio=0), NUMBERS, "use LinearRidge"),
        (CoxElasticNet(l1_ratio=0), TIMES, "use CoxRidge"),
        (CoxRidge(), NUMBERS, "survival_outcome"),
        (CoxRidge(), TIMES[1:], "inconsistent numbers of samples"),
        (CoxRidge(), survival_outcome(np.zeros(48), NUMBERS), "no event"),
    ],
)
def test_bad_input_is_named(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
