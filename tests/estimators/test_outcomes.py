"""The models of numbers and survival times. Shapes repeat, since each new one compiles."""

import re

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr
from sklearn.base import clone
from sklearn.model_selection import GroupKFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from vbgp_jax import (
    PanelRegressor,
    PanelSurvival,
    StackedGPRegressor,
    StackedGPSurvival,
    cross_validate,
    load_model,
    save_model,
)
from vbgp_jax.core.internal import Bounds, FitDesign, Training
from vbgp_jax.data import survival_outcome
from vbgp_jax.estimators._links import NormalScores
from vbgp_jax.internal.concordance import concordance
from vbgp_jax.internal.outcomes import KaplanMeier, as_times

N, P = 96, 300
INPUTS = {"blocks": {"small": range(20), "large": range(20, P - 2)}, "covariates": [P - 2, P - 1]}
TIMES = np.array([5.0, 10, 20])


def planted(weights, seed=0):
    """Features, numbers and survival times, for N training and 500 new samples."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N + 500, P))
    latent = X[:, list(weights)] @ np.array([*weights.values()]) + rng.normal(size=len(X))
    time, end = 10 * np.exp(latent / 2), rng.uniform(0, 50, len(X))
    return X, 50 + 4 * latent, survival_outcome(time <= end, np.minimum(time, end))


SIGNAL = {0: 1.0, 1: -1.0, 30: 1.0, P - 1: 1.0}
X, NUMBERS, SURVIVAL = planted(SIGNAL)
BEST_RISK = -X[:, list(SIGNAL)] @ [*SIGNAL.values()]
STACKS = (StackedGPRegressor(**INPUTS), NUMBERS), (StackedGPSurvival(**INPUTS), SURVIVAL)
PANELS = (PanelRegressor(3, **INPUTS), NUMBERS), (PanelSurvival(3, **INPUTS), SURVIVAL)
EVERY = [*STACKS, *(pytest.param(*pair, marks=pytest.mark.slow) for pair in PANELS)]
each_model = pytest.mark.parametrize(("model", "y"), EVERY, ids=lambda own: type(own).__name__)


def fitted(model, y, X=X, **more):
    return clone(model).fit(X[:N], y[:N], **more)


def coverage(model, X, y):
    mean, sd = model.predict(X, return_std=True)
    return np.mean(np.abs(y - mean) < 1.645 * sd)


class _OfNumbers:
    """scikit-learn's checks have only numbers to offer, so these stand for times."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, _as_times(y), sample_weight)

    def score(self, X, y):
        return super().score(X, _as_times(y))


def _as_times(y):
    if y is None:
        return None
    times = np.abs(np.asarray(y, float).ravel())
    return survival_outcome(times < times.max() + (np.ptp(times) == 0), times)


class _Survival(_OfNumbers, StackedGPSurvival): ...


class _SurvivalPanel(_OfNumbers, PanelSurvival): ...


@pytest.mark.exhaustive
@parametrize_with_checks([StackedGPRegressor(), PanelRegressor(), _Survival(), _SurvivalPanel()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each_model
def test_it_finds_the_markers_and_predicts_nearly_as_well_as_the_truth(model, y):
    model, sign = fitted(model, y), 1 if y is NUMBERS else -1
    assert set(np.argsort(model.feature_importances_)[-4:]) == set(SIGNAL)
    assert_array_equal(np.sign(model.coef_[0, list(SIGNAL)]), sign * np.sign([*SIGNAL.values()]))
    if y is NUMBERS:
        assert model.score(X[N:], y[N:]) > 0.7  # The truth has 0.8.
        assert 0.84 < coverage(model, X[N:], y[N:]) < 0.96
    else:
        assert model.score(X[N:], y[N:]) > concordance(y[N:], BEST_RISK[N:]) - 0.04
        true = ndtr(-BEST_RISK[N:, None] - 2 * np.log(TIMES / 10))
        assert np.abs(model.predict_survival(X[N:], TIMES) - true).mean() < 0.12
        assert np.median(model.predict(X[:N])) == pytest.approx(0, abs=1e-12)


@each_model
def test_its_formula_its_terms_and_its_file_give_its_predictions(model, y, tmp_path):
    model, new = fitted(model, y), 3 * X[N:]
    if hasattr(model, "curves_"):
        terms = np.transpose([*map(np.interp, new.T, model.knots_.T, model.curves_[0].T)])
    else:
        terms = new.clip(*model.clip_range_) * model.coef_
    expected = model.intercept_ + terms.sum(axis=1)
    assert_allclose(model.predict(new), expected, atol=1e-9)
    baseline, terms = model._terms(new)
    assert_allclose(baseline[:, 0] + terms[:, 0].sum(axis=1), expected, atol=1e-9)
    if y is SURVIVAL:
        heights, slope = model._link(TIMES)
        curves = ndtr(heights - slope * expected[:, None])
        assert_allclose(model.predict_survival(new, TIMES), curves, atol=1e-7)

    save_model(model, tmp_path / "model.vbgp")
    assert_array_equal(load_model(tmp_path / "model.vbgp").predict(new), model.predict(new))
    own = y["time"] if y is SURVIVAL else y
    assert not np.isin(own[:N], np.hstack(model._outcome_scale)).any()


@each_model
def test_on_noise_it_gives_the_marginal_answer_but_still_ranks(model, y):
    misses = []
    for X, numbers, survival in (planted({}, seed) for seed in range(5)):
        own = fitted(model, numbers if y is NUMBERS else survival, X)
        assert len(np.unique(own.predict(X[N:]))) > 400
        if y is NUMBERS:
            misses.append(own.predict(X[N:]) - numbers[:N].mean())
            assert own.noise_sd_ == pytest.approx(numbers[:N].std(), rel=0.07)
        else:
            curve = KaplanMeier.of(*as_times(survival[:N]))
            misses.append(own.predict_survival(X[N:], TIMES) - curve.at(TIMES))
    assert np.mean(np.abs(misses)) < (0.15 * numbers.std() if y is NUMBERS else 0.04)


@pytest.mark.slow
@each_model
def test_a_weight_is_a_number_of_copies(model, y):
    weights = np.r_[0, np.resize([1, 2, 3], N - 1)]
    rows, weighted = np.arange(N).repeat(weights), fitted(model, y, sample_weight=5 * weights)
    repeated = clone(model).fit(X[rows], y[rows])
    assert_allclose(weighted.predict(X[N:]), repeated.predict(X[N:]), atol=1e-4)


def test_the_units_of_y_change_nothing_else():
    model = STACKS[0][0]
    mean, sd = fitted(model, NUMBERS).predict(X[N:], return_std=True)
    moved = fitted(model, 1e100 * (NUMBERS + 1e4)).predict(X[N:], return_std=True)
    assert_allclose(np.divide(moved, 1e100), [mean + 1e4, sd], atol=1e-3)
    assert_array_equal(fitted(model, np.full(N, 7.0)).predict(X[N:]), 7)

    model, days = STACKS[1][0], survival_outcome(SURVIVAL["event"], 365 * SURVIVAL["time"])
    curves = fitted(model, SURVIVAL).predict_survival(X[N:], TIMES)
    assert_allclose(fitted(model, days).predict_survival(X[N:], 365 * TIMES), curves)


def test_a_number_is_followed_far_along_a_skewed_feature():
    X, noise, _ = planted({})
    X[:, 25] = np.exp(X[:, 25])
    model = fitted(STACKS[0][0], noise + 20 * X[:, 25], X)
    X[N:, 25] = 2 * X[:N, 25].max()
    assert model.member_weights_["unclipped"] > 0.8
    assert model.predict(X[N:]).mean() == pytest.approx(50 + 20 * X[N, 25], rel=0.15)


def test_useless_features_do_not_drown_the_covariates():
    whole, losses = STACKS[1][0], []
    models = clone(whole).set_params(without=["small", "large"]), whole
    for X, _, y in (planted({P - 1: 0.8, P - 2: 0.4}, seed) for seed in range(5)):
        best = concordance(y[N:], -X[N:, -2:] @ [0.4, 0.8])
        losses.append([best - fitted(model, y, X).score(X[N:], y[N:]) for model in models])
    assert np.all(np.mean(losses, axis=0) < [0.01, 0.015])


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_the_covariates_of_a_wide_table_settle_in_one_pass():
    model = StackedGPSurvival(covariates=[0, 1], without=["measurements"])
    assert fitted(model, SURVIVAL, np.tile(X, 6)).converged_


def test_a_sample_that_lacks_a_block_gets_a_wider_interval():
    table = X.copy()
    table[::4, :20] = np.nan
    model = fitted(STACKS[0][0], NUMBERS, table)
    mean, sd = model.predict(table[N:], return_std=True)
    assert sd[0] > 1.25 * sd[1] == pytest.approx(1.25 * model.noise_sd_)
    for rows in slice(N, None, 4), slice(N + 1, None, 4):
        assert 0.82 < coverage(model, table[rows], NUMBERS[rows]) < 0.97
    baseline, terms = model._terms(table[N:])
    assert_allclose(baseline[:, 0] + terms[:, 0].sum(axis=1), mean)


@pytest.mark.slow
def test_declared_replicates_do_not_make_it_sure_of_noise():
    X, y, _ = planted({})
    groups = np.arange(N) // 3
    X[:N], y[:N] = X[groups] + 0.2 * X[-N:], y[groups]
    assert coverage(fitted(STACKS[0][0], y, X), X[N:-N], y[N:-N]) < 0.75
    assert coverage(fitted(STACKS[0][0], y, X, groups=groups), X[N:-N], y[N:-N]) > 0.8


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 9)), min_size=N, max_size=N))
def test_curves_never_rise_whatever_the_ties_and_the_censoring(pairs):
    y = survival_outcome(*zip(*[(True, 3), *pairs[1:]], strict=True))
    model = fitted(STACKS[1][0], y)
    curves = model.predict_survival(X[N : N + 16], np.arange(-1, 12, 0.5))
    assert np.all(np.diff(curves, append=0) <= 0)
    assert_array_equal(curves[:, 0], 1)
    assert model.last_time_ == y["time"].max()


def test_times_become_normal_scores_of_their_curve():
    y = survival_outcome([1, 0, 1, 1, 0], [1, 2, 3, 3, 4])
    _, bounds = NormalScores.learn(y, np.ones(5))
    assert_allclose(ndtr(-bounds.values), [0.9, 0.8, 8 / 15, 8 / 15, 4 / 15])


@pytest.mark.parametrize(
    ("model", "y", "more", "message"),
    [
        (StackedGPRegressor(), SURVIVAL, {}, "Use StackedGPSurvival"),
        (StackedGPRegressor(), np.resize(["a", "b"], N), {}, "plain numbers"),
        (PanelRegressor(), np.r_[1, np.nan, NUMBERS], {}, "y is nan in row 1"),
        (StackedGPRegressor(), NUMBERS[:5], {}, "inconsistent numbers of samples"),
        (StackedGPRegressor(), NUMBERS, {"groups": np.ones(N)}, "in one group"),
        (StackedGPSurvival(), NUMBERS, {}, "survival_outcome"),
        (PanelSurvival(), survival_outcome(np.zeros(N), np.ones(N)), {}, "no event"),
        (StackedGPSurvival(), SURVIVAL, {"sample_weight": ~SURVIVAL["event"][:N]}, "weight of 0"),
    ],
)
def test_a_bad_outcome_is_refused(model, y, more, message):
    with pytest.raises(ValueError, match=message):
        fitted(model, y, **more)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "y"), [*STACKS, *PANELS], ids=lambda own: type(own).__name__)
def test_a_sweep_equals_lone_fits(model, y, bundles):
    rows = np.r_[: N - 1, 0]  # with a copy
    table, y, groups, weights = X[rows], y[rows], rows // 2, 1.0 + rows % 3
    splits = list(GroupKFold(3).split(table, groups=groups))
    more = {"groups": groups, "sample_weight": weights, "horizon": 10 if y.dtype.names else None}
    found = cross_validate(model, table, y, cv=splits, n_jobs=1, **more).predictions
    assert bundles
    for split, (train, test) in enumerate(splits):
        own = found[found["split"] == split]
        alone = clone(model).fit(table[train], y[train], weights[train], groups=groups[train])
        if y.dtype.names:
            curve = alone.predict_survival(table[test], [10])
            expected = np.c_[alone.predict(table[test]), curve]
            assert_allclose(own[["risk", "event_free"]], expected, atol=2e-3)
        else:
            mean, sd = alone.predict(table[test], return_std=True)
            assert_allclose(own[["predicted", "high"]], np.c_[mean, mean + 1.645 * sd], atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("model", [StackedGPRegressor(), StackedGPSurvival()], ids=repr)
def test_the_cuda_program_is_in_float32_at_full_precision(model):
    def each(kind, *shape):
        return jax.ShapeDtypeStruct((2, *shape), kind)

    with jax.enable_x64(True):
        bounds = Bounds(each("float64", 8), each("bool", 8))
        design = FitDesign(each("int32", 20), each("float64", 8), each("int32", 8))
        rest = each("bool", 8), each("int32"), each("uint32"), design
        training = Training(each("float64", 8, 20), bounds, *rest)
        traced = jax.jit(jax.vmap(model._method(2).fit)).trace(training)
        program = traced.lower(lowering_platforms=("cuda",)).as_text()
    products = re.findall(r"stablehlo\.dot_general.*", program)
    assert products
    assert all("[HIGHEST, HIGHEST]" in product or "xf64>" in product for product in products)
    assert "lapack_" not in program
    assert not re.search(r"potrf.*8x8xf64", program)
