"""Scores against scikit-learn, and inference against textbook formulas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import KFold, LeaveOneOut, RepeatedStratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sweeps import Logged, NeedsRow, make_data

from vbgp_jax import cross_validate
from vbgp_jax.scoring._inference import holm, permutation_p_value, rate_interval
from vbgp_jax.scoring._metrics import fold_aucs

X, Y = make_data(n_samples=41, shift=0.8)
CV = RepeatedStratifiedKFold(n_splits=4, n_repeats=3, random_state=0)


def sweep(models, X=X, y=Y, cv=CV, **options):
    return cross_validate(models, X, y, cv=cv, progress=False, n_jobs=1, **options)


@pytest.mark.parametrize(("n_classes", "positive"), [(2, None), (2, 0), (3, 1)])
def test_every_score_matches_scikit_learn(n_classes, positive):
    X, y = make_data(n_samples=41, n_classes=n_classes)
    results = sweep(GaussianNB(), X, y, positive=positive)
    table, row = results.predictions, results.summary().iloc[0]
    true, predicted, p = table["true"], table["predicted"], table.filter(like="p_")
    positive = 1 if positive is None else positive
    aucs = cross_val_score(GaussianNB(), X, y, cv=CV, scoring="roc_auc_ovr")
    expected = {
        "error": metrics.zero_one_loss(true, predicted),
        "balanced_error": 1 - metrics.balanced_accuracy_score(true, predicted),
        "sensitivity": metrics.recall_score(true == positive, predicted == positive),
        "specificity": metrics.recall_score(true != positive, predicted != positive),
        "positive": positive,
        "auc": aucs.mean(),
        "log_loss": metrics.log_loss(true, p),
        "brier": metrics.brier_score_loss(true, p),
        "majority_error": 1 - DummyClassifier().fit(X, y).score(X, y),
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)
    np.testing.assert_allclose(results.fold_scores["auc"], aucs)


def test_a_model_without_probabilities_has_an_auc_but_no_log_loss():
    row = sweep(RidgeClassifier()).summary().iloc[0]
    expected = cross_val_score(RidgeClassifier(), X, Y, cv=CV, scoring="roc_auc").mean()
    assert row["auc"] == pytest.approx(expected)
    assert row[["log_loss", "brier"]].isna().all()


def test_an_auc_below_one_half_is_not_flipped():
    class Contrary(GaussianNB):
        def predict_proba(self, X):
            return 1 - super().predict_proba(X)

    aucs = sweep({"right": GaussianNB(), "wrong": Contrary()}).summary()["auc"]
    assert aucs["wrong"] == pytest.approx(1 - aucs["right"])
    assert aucs["wrong"] < 0.4


@given(st.lists(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 3)), min_size=1), min_size=1))
def test_fold_aucs_match_scikit_learn_with_ties_and_lone_classes(folds):
    true, score = np.concatenate(folds).T
    found = fold_aucs(true, np.column_stack([-score, score]), [len(f) for f in folds], 1)
    pairs = [np.transpose(fold) for fold in folds]
    expected = [metrics.roc_auc_score(t, s) if len(set(t)) == 2 else np.nan for t, s in pairs]
    np.testing.assert_allclose(found, expected)


def test_leave_one_out_has_no_auc_and_still_balances_the_classes():
    y = (np.arange(41) % 4 == 0).astype(int)
    results = sweep({"a": GaussianNB(), "b": DummyClassifier()}, y=y, cv=LeaveOneOut())
    summary = results.summary()
    assert summary[["auc", "auc_low", "auc_high"]].isna().all(axis=None)
    assert summary["auc_splits"].tolist() == [0, 0]
    assert summary.loc["b", ["error", "balanced_error"]].tolist() == pytest.approx([11 / 41, 0.5])
    for score in ("error", "balanced_error"):
        difference = summary.at["a", score] - summary.at["b", score]
        assert results.compare(metric=score).at[0, "difference"] == pytest.approx(difference)


def test_compare_is_the_corrected_resampled_t_test_with_holms_adjustment():
    models = {"a": GaussianNB(), "b": RidgeClassifier(), "c": DummyClassifier()}
    errors = {name: 1 - cross_val_score(model, X, Y, cv=CV) for name, model in models.items()}
    table, one_pass = sweep(models).compare(), []
    assert (table["model_a"] + table["model_b"]).tolist() == ["ab", "ac", "bc"]
    for row in table.itertuples():
        differences = errors[row.model_a] - errors[row.model_b]
        inflation = np.sqrt(1 + 12 / 3)  # 12 splits, each with a third as many test as train rows
        t = stats.ttest_1samp(differences, 0).statistic / inflation
        interval = stats.t.interval(
            0.95, 11, differences.mean(), stats.sem(differences) * inflation
        )
        assert (row.low, row.high) == pytest.approx(interval)
        assert row.p_value == pytest.approx(2 * stats.t.sf(abs(t), 11))
        one_pass.append(2 * stats.t.sf(abs(t) * np.sqrt((1 / 12 + 1 / 3) / (1 / 4 + 1 / 3)), 11))
    np.testing.assert_allclose(table["p_conservative"], holm(np.array(one_pass)))
    np.testing.assert_array_equal(table["p_holm"], holm(table["p_value"].to_numpy()))


def test_one_more_error_in_every_fold_is_no_proof():
    y = np.tile([0] * 6 + [1] * 5, 5)
    models = {label: DummyClassifier(strategy="constant", constant=int(label)) for label in "10"}
    row = sweep(models, np.zeros((55, 1)), y, cv=KFold(5)).compare().iloc[0]
    assert row["difference"] == pytest.approx(1 / 11)
    assert row["p_value"] == pytest.approx(2 * stats.t.sf(5 / np.sqrt(5), 4))
    assert row["low"] < 0


def test_equal_models_do_not_differ():
    row = sweep({"a": GaussianNB(), "b": GaussianNB()}).compare(metric="auc").iloc[0]
    assert row[["difference", "p_value"]].tolist() == [0, 1]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_by_its_definition(p_values):
    # Each is the largest Bonferroni bound among the p-values that are no larger.
    expected = [
        min(1, max(q * sum(r >= q for r in p_values) for q in p_values if q <= p)) for p in p_values
    ]
    np.testing.assert_allclose(holm(np.array([*p_values, np.nan])), [*expected, np.nan])


def test_intervals_do_not_shrink_to_nothing_with_repeats():
    cv = RepeatedStratifiedKFold(n_splits=4, n_repeats=60, random_state=0)
    row = sweep(Logged(), cv=cv).summary().iloc[0]
    for score in ("error", "balanced_error", "auc"):
        assert row[f"{score}_low"] < row[score] < row[f"{score}_high"]
        assert row[f"{score}_high"] - row[f"{score}_low"] > 0.25


@pytest.mark.parametrize("n_wrong", [0, 10])
def test_folds_that_agree_give_wilsons_interval_for_the_samples(n_wrong):
    expected = stats.binomtest(n_wrong, 40).proportion_ci(method="wilson")
    found = rate_interval(n_wrong / 40, np.full(1000, n_wrong / 40), 0.25, 40)
    assert found == pytest.approx(tuple(expected))


def test_folds_that_disagree_are_worth_fewer_samples():
    values = np.tile([0.0, 0.5], 50)
    variance = (1 / 5 + 1 / 4) * values.var(ddof=1)
    size = 0.25 * 0.75 / variance * (stats.norm.ppf(0.975) / stats.t.ppf(0.975, 99)) ** 2
    for end in rate_interval(0.25, values, 1 / 4, 100):  # Wilson's ends are where z is 1.96.
        assert abs(end - 0.25) / np.sqrt(end * (1 - end) / size) == pytest.approx(1.959964)


def test_permutation_p_values_count_ties_and_failures_against_the_model():
    assert permutation_p_value(0.3, np.array([0.1 + 0.2, 0.2, np.nan, 0.5])) == 4 / 5
    results = sweep({"a": GaussianNB(), "b": Logged()}, cv=3, permutations=9)
    summary, null = results.summary(), results.permutation_scores
    for name, own in null.groupby("model"):
        row = summary.loc[name]
        assert row["error_p_value"] == (1 + (own["error"] <= row["error"]).sum()) / 10
        assert row["auc_p_value"] == (1 + (own["auc"] >= row["auc"]).sum()) / 10
        best = null.groupby("permutation")["error"].min()
        assert row["error_p_adjusted"] == (1 + (best <= row["error"]).sum()) / 10


def test_a_failure_is_named_at_once_and_leaves_no_flattering_average(capsys):
    models = {"fussy": NeedsRow(X[0, 0]), "fine": GaussianNB()}
    with pytest.warns(FitFailedWarning, match="'fussy' has no result for 6 of 24.*favourite"):
        results = cross_validate(models, X, Y, cv=CV, permutations=1)
    shown = capsys.readouterr().err
    assert shown.count("Model 'fussy' failed. RuntimeError: my favourite [row]") == 1
    summary = results.summary()
    assert summary.loc["fussy", ["error", "error_low", "auc", "error_p_value"]].isna().all()
    assert results.compare()[["difference", "p_holm"]].isna().all(axis=None)
    assert (results.predictions["model"] == "fussy").sum() > 0
    alone = sweep({"fine": GaussianNB()}, permutations=1).summary()
    pd.testing.assert_frame_equal(summary.loc[["fine"]], alone)


@pytest.mark.parametrize("positive", [0, 1])
def test_probabilities_that_round_to_one_keep_their_order(positive):
    class Sure(RidgeClassifier):
        def predict_proba(self, X):
            return expit(200 * np.outer(self.decision_function(X), [-1, 1]))

    results = sweep(Sure(), positive=positive)
    assert (results.predictions[f"p_{positive}"] == 1).mean() > 0.1
    expected = cross_val_score(Sure(), X, Y, cv=CV, scoring="roc_auc")
    np.testing.assert_allclose(results.fold_scores["auc"], expected)
