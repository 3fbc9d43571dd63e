"""Sweeps of numbers and survival times."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reports import sweep
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import BayesianRidge, LassoCV, LinearRegression, Ridge
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from outcomes.simulated import KINDS, draw, quick_model
from vbgp_jax import Dataset, audit, load_results
from vbgp_jax.baselines import CoxElasticNet, CoxRidge, LogisticRidge
from vbgp_jax.data import survival_outcome
from vbgp_jax.scoring import HeldOut
from vbgp_jax.scoring.internal import exchangeable_pools, shuffle_labels
from vbgp_jax.studies.internal import Design, outcome_of


class FirstFeature(BaseEstimator):
    """Another library's survival model, whose risks are far from 0."""

    def fit(self, X, y):
        return self

    def predict(self, X):
        return 100 - np.asarray(X)[:, 0]


def answers_of(outcome, predictions):
    rows = np.arange(len(predictions))
    scores = np.column_stack([predictions, np.full(len(rows), 0.5)])
    return HeldOut(0 * rows, rows, outcome.codes, 0 * rows, scores, rows >= 0)


def test_the_scores_of_numbers_are_scikit_learns():
    X, y = draw("numbers")
    results = sweep({"ridge": Ridge(1), "bayes": BayesianRidge()}, X, y, cv=KFold(4))
    expected, row = cross_val_predict(Ridge(1), X, y, cv=4), results.summary().loc["ridge"]

    np.testing.assert_allclose(results.predictions.query("model == 'ridge'").predicted, expected)
    assert row["r2"] == pytest.approx(r2_score(y, expected))
    assert row["mae"] == pytest.approx(mean_absolute_error(y, expected))
    assert row["rank_correlation"] == pytest.approx(stats.spearmanr(y, expected)[0])
    assert np.isnan(row["coverage"])

    own = results.predictions.query("model == 'bayes'")
    mean, sd = BayesianRidge().fit(X[15:], y[15:]).predict(X[:15], return_std=True)
    np.testing.assert_allclose(own[["low", "high"]][:15].T, stats.norm.interval(0.9, mean, sd))
    assert results.summary().loc["bayes", "coverage"] == own.true.between(own.low, own.high).mean()


def test_risks_and_their_groups_come_from_the_training_samples_alone():
    X, y = draw("survival")
    models = {"cox": CoxRidge(random_state=0), "other": FirstFeature()}
    results = sweep(models, X, y, cv=KFold(3), horizon=25)
    cox, other = (results.predictions.query("model == @name and fold == 0") for name in models)
    alone = CoxRidge(random_state=0).fit(X[20:], y[20:])

    np.testing.assert_allclose(cox.event_free, alone.predict_survival(X[:20], [25])[:, 0])
    cut = np.median(alone.predict(X[20:]))
    assert (cox.risk_group == "high").tolist() == (alone.predict(X[:20]) > cut).tolist()
    assert (other.risk_group == "high").tolist() == (X.g0[:20] < X.g0[20:].median()).tolist()
    assert results.summary().brier.isna().tolist() == [False, True]


@pytest.mark.parametrize(("cv", "by"), [(3, "fold"), (LeaveOneOut(), "model")])
def test_the_concordance_counts_the_pairs_within_a_fold_if_there_are_any(cv, by):
    results = sweep(FirstFeature(), *draw("survival", 30), cv=cv)
    agreements = [
        (np.sign(a.risk - b.risk) + 1) / 2
        for _, part in results.predictions.groupby(by)
        for a, b in permutations(part.itertuples(), 2)
        if a.event and (a.time < b.time or (a.time == b.time and not b.event))
    ]
    assert results.headline.scores["concordance"] == pytest.approx(np.mean(agreements))


@pytest.mark.parametrize("kind", KINDS)
def test_a_store_gives_the_same_results_and_is_resumed(kind, tmp_path, monkeypatch):
    model, data = quick_model(kind), draw(kind, 40)
    first = sweep(model, *data, store=tmp_path, permutations=2)
    monkeypatch.setattr("vbgp_jax.sweeps._scheduling._fitting._fit_alone", None)
    for again in load_results(tmp_path), sweep(model, *data, store=tmp_path, permutations=2):
        pd.testing.assert_frame_equal(again.summary(), first.summary())
        pd.testing.assert_frame_equal(again.predictions, first.predictions)
        assert again.verdict().to_json() == first.verdict().to_json()


def test_a_store_does_not_reuse_the_probabilities_of_another_horizon(tmp_path):
    data = draw("survival", 40)
    early, late = (sweep(CoxRidge(), *data, store=tmp_path, horizon=at) for at in (10, 30))
    assert (early.predictions.event_free > late.predictions.event_free).all()


@pytest.mark.parametrize("kind", KINDS)
def test_the_verdict_finds_a_signal_but_not_noise_or_a_batch(kind):
    model, batches = quick_model(kind), np.arange(60) % 2
    found = sweep(model, *draw(kind), permutations=19 * (kind == "numbers")).verdict().evidence
    assert (found.answer, found.settings.statistic) == ("yes", "rank_correlation")
    assert sweep(model, *draw(kind, signal=0)).verdict().answer == "no"

    X, y = draw(kind, signal=0, shift=3 * batches - 2)
    X += 2 * batches[:, None]
    assert sweep(model, X, y).approximate_test().p_value < 0.01
    found = sweep(model, X, y, batches=batches).verdict().evidence
    score = found.settings.main_score
    assert found.answer == "no"
    assert found.scores[f"batch_alone_{score}"] > found.scores[score] - 0.05 > found.chance + 0.1


@pytest.mark.parametrize("kind", KINDS)
def test_the_audit_blames_a_column_that_explains_the_result(kind):
    sites = np.arange(60) % 2
    X, y = draw(kind, signal=0, shift=3 * sites - 2)
    sheet = pd.DataFrame({"plate": np.array(["A", "B"])[sites]}, X.index)
    data = Dataset(X + 2 * sites[:, None], y, samples=sheet)
    assert sweep(quick_model(kind), data).verdict().answer == "confounded"


def test_a_block_gains_nothing_by_betraying_the_batch():
    batches = np.arange(60) % 2
    for kind in KINDS:
        outcome = outcome_of(draw(kind, signal=0, shift=3 * batches - 2)[1])
        answers = answers_of(outcome, outcome.direction * batches)
        scorer = outcome.scorer(answers, Design(60), 1, 0)
        blind = outcome.scorer(answers_of(outcome, np.zeros(60)), Design(60), 1, 0)
        told = [outcome.within(own, batches).overall for own in (scorer, blind)]
        assert told[0] == pytest.approx(told[1])
    assert scorer.overall["concordance"] > 0.65


@pytest.mark.slow
def test_censoring_that_follows_the_prediction_is_no_signal():
    """A tenth of the samples has most events, and extreme risks. Plain shuffles vary too little."""
    rng, n, tests = np.random.default_rng(0), 150, []
    is_followed = np.arange(n) < 15
    for _ in range(200):
        time, end = rng.exponential(size=n), np.where(is_followed, 5, 0.01)
        outcome = outcome_of(survival_outcome(time < end, np.minimum(time, end)))
        risks = rng.normal(size=n) * np.where(is_followed, 50, 1)
        tests.append(outcome.shuffle_test({"": answers_of(outcome, risks)}, Design(n), None, 1))
    spread = np.std([test.observed for test in tests])
    assert 1.2 / np.sqrt(n) < spread < 1.1 * np.mean([test.null.std() for test in tests])
    assert np.mean([test.p_value <= 0.05 for test in tests]) <= 0.07


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 5), st.integers(0, 1)), min_size=2))
def test_a_shuffle_moves_whole_groups_and_stays_within_a_batch(rows):
    groups, labels, batches = np.transpose(rows)
    batches = batches[np.unique(groups, return_index=True)[1]][np.unique(groups, False, True)[1]]
    pools = exchangeable_pools(labels, groups, batches, whole_groups=True)
    shuffled = shuffle_labels(labels, pools, np.random.default_rng(0))

    def patients(own):
        return sorted((batches[groups == g][0], sorted(set(own[groups == g]))) for g in set(groups))

    assert patients(shuffled) == patients(labels)


def test_a_number_that_hardly_changes_between_visits_can_be_predicted():
    X, y = draw("numbers", 30)
    rng, twice = np.random.default_rng(1), np.arange(30).repeat(2)
    X, y = X.to_numpy()[twice] + rng.normal(0, 0.3, (60, 12)), y[twice] + rng.normal(0, 0.1, 60)
    results = sweep({"lasso": LassoCV(alphas=5)}, X, y, groups=twice)
    assert results.approximate_test().p_value < 0.05


def test_the_best_of_many_models_is_corrected_for_the_choice():
    X, y = draw("numbers", signal=0.2, seed=3)
    models = {f"on {n}": _on_column(n) for n in range(12)}
    results = sweep(models, X, y, cv=StratifiedKFold(3))
    fair, raw = results.headline.scores, results.summary().loc[results.headline.model]
    assert fair["r2"] < raw["r2"]
    assert fair["mae"] >= raw["mae"]
    assert fair["r2_low"] < fair["r2"] < fair["r2_high"]


def _on_column(number):
    return make_pipeline(make_column_transformer(("passthrough", [number])), LinearRegression())


def test_whole_numbers_are_numbers_for_a_regressor():
    X, y = draw("numbers")
    assert sweep(Ridge(), Dataset(X, y.astype(int))).verdict().evidence.scores["r2"] > 0.5


@pytest.mark.parametrize(
    ("kind", "model", "options", "cause"),
    [
        ("survival", Ridge(), {}, "StackedGPSurvival"),
        ("survival", LogisticRidge(), {}, "StackedGPSurvival"),
        ("numbers", CoxRidge(), {}, "survival_outcome"),
        ("numbers", Ridge(), {"horizon": 5}, "--horizon"),
        ("numbers", Ridge(), {"specificity": 0.9}, "--specificity"),
        ("survival", CoxRidge(), {"positive": "dead"}, "--positive"),
        ("survival", CoxRidge(), {"horizon": 1800}, "same unit"),
        ("survival", CoxRidge(), {"cv": 55}, "fewer than the 55 folds"),
    ],
)
def test_what_does_not_suit_the_outcome_is_refused(kind, model, options, cause):
    with pytest.raises(ValueError, match=cause):
        sweep(model, *draw(kind), **options)


@pytest.mark.parametrize(
    ("event", "time", "cause"),
    [
        ([1, 2], [3, 4], "which value"),
        (["dead", "alive"], [3, 4], "which value"),
        ([1], [-3], "neg"),
        (pd.Series([0, 1], list("ab")), pd.Series([3, 4], list("ba")), "another order"),
    ],
)
def test_an_unclear_event_or_a_negative_time_is_refused(event, time, cause):
    with pytest.raises(ValueError, match=cause):
        survival_outcome(event, time)


def test_an_elastic_net_at_its_strongest_penalty_puts_nobody_at_high_risk():
    fits = [CoxElasticNet().fit(*draw("survival", 40, 0, seed)) for seed in range(12)]
    empty = [own.coef_ for own in fits if own.penalty_ == own.cv_penalties_[0]]
    assert len(empty) > 3
    assert not np.any(empty)


def test_a_model_that_guesses_the_mean_has_a_narrow_r2_and_no_intervals():
    X, y = draw("numbers", 100)
    row = sweep(DummyRegressor(), X, np.exp(y / 20), cv=KFold(5)).summary().iloc[0]
    assert -0.3 < row["r2_low"] < row["r2"] < row["r2_high"] < 0.2
    assert np.isnan(row["coverage"])


def test_one_pair_leaves_the_concordance_in_doubt_and_none_gives_no_verdict():
    X, y = draw("survival")
    events, censored = np.flatnonzero(y["event"]), np.flatnonzero(~y["event"])

    def tested_on(test):
        return sweep(CoxRidge(), X, y, cv=[(np.setdiff1d(range(60), test), test)])

    row = tested_on(events[np.argsort(y["time"][events])[[0, -1]]]).summary().iloc[0]
    assert row["concordance_high"] - row["concordance_low"] > 0.75
    assert tested_on(censored).verdict().evidence.reason == "no order"


def test_yearly_visits_do_not_bias_a_cox_models_probabilities():
    X, y = draw("survival", 400)
    y = survival_outcome(y["event"], np.ceil(y["time"] / 25))
    row = sweep(CoxRidge(), X, y, horizon=1).summary().iloc[0]
    assert row["predicted_event_free"] == pytest.approx(row["event_free"], abs=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_the_audit_names_a_covariate_that_was_cut_from_the_outcome(kind):
    X, y = draw(kind)
    is_low = y < 50 if kind == "numbers" else y["event"] & (y["time"] < 15)
    X = X.assign(g0=X.g0 > 0, g1=is_low).astype(float)
    roles = pd.DataFrame({"block": "", "role": "measurement", "feature": X.columns}, X.columns)
    roles.loc[["g0", "g1"], "role"] = "covariate"
    (found,) = (own for own in audit(Dataset(X, y, features=roles)).findings if own.kind == "cut")
    assert "g1" in found.message
    assert "g0" not in found.message
