"""The one model that a verdict is about, and a Dataset's design."""

import numpy as np
import pandas as pd
import pytest
from reports import make_data, sweep
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid

from vbgp_jax import Dataset, load_results


def guessers(n):
    return {f"guess {k}": DummyClassifier(strategy="uniform", random_state=k) for k in range(n)}


def test_a_primary_model_is_judged_alone_however_the_others_do(tmp_path):
    X, y = make_data(3, (20, 20))
    models = {"bayes": GaussianNB(), "dummy": DummyClassifier()}
    results = sweep(models, X, y, 5, primary="dummy", store=tmp_path)
    found = results.verdict()
    assert (found.answer, found.better) == ("no", ["bayes"])
    assert results.headline.chosen_from == ["dummy"]
    assert load_results(tmp_path).verdict() == found

    beside = sweep(models | guessers(9), X, y, 5, primary="bayes")
    alone = sweep({"bayes": GaussianNB()}, X, y, 5)
    assert beside.approximate_test().p_value == alone.approximate_test().p_value
    pd.testing.assert_series_equal(beside.headline.scores, alone.summary().iloc[0])
    assert len(beside.verdict().worse) == 10


def test_an_approximate_test_does_not_depend_on_those_before_it():
    X, y = make_data(0)
    models, rows = {"bayes": GaussianNB(), "centroid": NearestCentroid()}, np.arange(len(y))
    questions = [
        {},
        {"model": "centroid"},
        {"within": rows < 20},
        {"within": rows < 10},
        {"without": rows < 10},
    ]
    results = sweep(models, X, y, 5)
    for question in questions:
        results.approximate_test(**question).null[:] = 0
    for question in questions:
        fresh = sweep(models, X, y, 5).approximate_test(**question)
        np.testing.assert_equal(results.approximate_test(**question), fresh)


def test_the_primary_model_is_one_of_the_sweep():
    with pytest.raises(ValueError, match=r"primary must be.*'GaussianNB'"):
        sweep(GaussianNB(), *make_data(0), primary="typo")


class OneFeature(NearestCentroid):
    def __init__(self, column=0):
        super().__init__()
        self.column = column

    def fit(self, X, y):
        return super().fit(np.asarray(X)[:, [self.column]], y)

    def decision_function(self, X):
        distances = np.abs(np.asarray(X)[:, [self.column]] - self.centroids_.T)
        return distances[:, 0] - distances[:, 1]

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]

    predict_proba = property()


def test_the_best_of_equal_models_is_corrected_to_their_true_error():
    models, raw, fair = {str(k): OneFeature(k) for k in range(10)}, [], []
    for seed in range(20):
        X, y = make_data(0, (30, 30), seed=seed)
        results = sweep(models, X + 1.0 * (y == "tumour")[:, None], y)
        raw.append(results.summary()["balanced_error"].min())
        fair.append(results.headline.scores["balanced_error"])
    truth = 0.3085  # the normal tail beyond half of the classes' distance
    assert np.mean(raw) < truth - 0.06
    assert np.mean(fair) == pytest.approx(truth, abs=0.03)


def test_a_model_that_always_wins_keeps_its_scores():
    results = sweep({"bayes": GaussianNB()} | guessers(3), *make_data(2, (30, 30)))
    pd.testing.assert_series_equal(results.headline.scores, results.summary().loc["bayes"])


def test_a_dataset_brings_its_groups_and_batches():
    X, y = make_data(1, (18, 18))
    groups, runs = np.arange(36) // 3, np.resize(list("AAABBB"), 36)
    data = Dataset(X, y, groups, samples=pd.DataFrame({"run": runs}, X.index), batch="run")
    found, by_hand = (
        sweep(GaussianNB(), data),
        sweep(GaussianNB(), X, y, groups=groups, batches=runs),
    )
    pd.testing.assert_frame_equal(found.predictions, by_hand.predictions)
    pd.testing.assert_frame_equal(found.summary(), by_hand.summary())

    across = sweep(GaussianNB(), data, cv=None, leave_out="run")
    assert ("site" in across.samples, "batch" in across.samples) == (True, False)
    with pytest.raises(ValueError, match="no labels"):
        sweep(GaussianNB(), X)
