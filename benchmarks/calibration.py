"""Do a sweep's intervals, tests, verdict and audit keep their promises?

    python benchmarks/calibration.py [--sets 200] [--jobs 1] [--only verdict]

Every figure is a share of simulated data sets. The verdict is that of the default model. The
intervals and the permutation test have a cheap stand-in, as they see only its predictions.
"""

import argparse
import math
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from audit_alarms import audit_table
from joblib import Parallel, delayed
from scipy.stats import norm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import LeaveOneOut
from verdict_rates import CHOICES, STUDIES, choice, verdict

from vbgp_jax import cross_validate
from vbgp_jax.evaluation import RepeatedStratifiedGroupKFold

N_FEATURES, N_INFORMATIVE, N_SELECTED = 200, 10, 5
SCORES = ["error", "balanced_error", "auc"]
TESTS = ["p_value", "p_conservative"]
# The fewest with which a p-value can reach 0.05. The test is exact for any number.
N_PERMUTATIONS = 19


class SelectThenCentroids(ClassifierMixin, BaseEstimator):
    """Select the features whose class means differ most, then take the nearer mean.

    It sees every other feature from `first`, so 0 and 1 give two equally good models. It is one
    class, not a Pipeline, whose checks would take most of the time.
    """

    def __init__(self, first=0):
        self.first = first

    def get_params(self, deep=True):  # Inspecting the signature would take longer than the fit.
        return {"first": self.first}

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        low, high = X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)
        columns = np.arange(self.first, X.shape[1], 2)
        kept = columns[np.argsort(-np.abs(high - low)[columns])[:N_SELECTED]]
        self.weights_ = np.zeros(X.shape[1])
        self.weights_[kept] = (high - low)[kept]
        self.offset_ = -self.weights_ @ (high + low) / 2
        return self

    def decision_function(self, X):
        return X @ self.weights_ + self.offset_

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


class Design(NamedTuple):
    """Gaussian classes of patients. Half of a sample's variance is its patient's."""

    shift: float = 0.0
    patients: tuple[int, int] = (30, 30)
    most_samples: int = 1
    paired: bool = False
    n_splits: int | None = 5  # None is leave-one-out
    n_repeats: int = 10

    @property
    def difference(self):
        return self.shift * (np.arange(N_FEATURES) < N_INFORMATIVE)

    @property
    def cv(self):
        if self.n_splits is None:
            return LeaveOneOut()
        return RepeatedStratifiedGroupKFold(
            n_splits=self.n_splits, n_repeats=self.n_repeats, random_state=0
        )

    def draw(self, rng):
        y = np.repeat([0, 1], self.patients)
        groups = np.repeat(np.arange(len(y)), rng.integers(1, self.most_samples + 1, len(y)))
        y = y[groups]
        if self.paired:
            groups %= self.patients[0]
        own, noise = rng.normal(size=(2, len(y), N_FEATURES)) / np.sqrt(2)
        X = own[groups] + noise + np.outer(y, self.difference)
        return X, y, groups if self.paired or self.most_samples > 1 else None

    def sweep(self, models, seed, **options):
        X, y, groups = self.draw(np.random.default_rng(seed))
        options |= {"n_jobs": 1, "progress": False, "random_state": seed}
        return cross_validate(models, X, y, groups=groups, cv=self.cv, **options)

    def true_scores(self, seed):
        """The exact scores, on new patients, of models fitted to the folds of a fresh data set."""
        X, y, groups = self.draw(np.random.default_rng([1, seed]))
        folds = islice(self.cv.split(X, y, groups), 5)
        return np.mean([self._score_fit(X[train], y[train]) for train, _ in folds], axis=0)

    def _score_fit(self, X, y):
        model = SelectThenCentroids().fit(X, y)
        spread = np.linalg.norm(model.weights_)
        low, high = np.array([0, model.weights_ @ self.difference]) + model.offset_
        errors = norm.cdf([low / spread, -high / spread])
        auc = norm.cdf((high - low) / spread / np.sqrt(2))
        return np.average(errors, weights=self.patients), errors.mean(), auc


DESIGNS = {
    "weak signal": Design(0.9),
    "weak, one repeat": Design(0.9, n_repeats=1),
    "weak, 15 + 15 samples, leave-one-out": Design(1.1, (15, 15), n_splits=None),
    "no signal": Design(),
    "strong signal": Design(1.5),
    "weak, 30 + 10 samples": Design(1.1, (30, 10)),
    "weak, 30 patients of 1 to 4 samples": Design(1.0, (15, 15), most_samples=4),
}
NOISE = {
    "30 + 30 samples": Design(n_splits=3, n_repeats=1),
    "30 + 10 samples": Design(patients=(30, 10), n_splits=3, n_repeats=1),
    "20 patients of 1 to 4 samples": Design(0, (10, 10), most_samples=4, n_splits=3, n_repeats=1),
    "20 matched pairs": Design(patients=(20, 20), paired=True, n_splits=3, n_repeats=1),
}


def intervals(design, repeat):
    """How often a 95% interval holds the expected score, and compare() parts two equal models."""
    models = {"even": SelectThenCentroids(0), "odd": SelectThenCentroids(1)}

    def study(seed):
        results = design.sweep(models, seed)
        p_values = {
            f"{score} {test}": p_value
            for score in ("error", "auc")
            for test, p_value in results.compare(metric=score).iloc[0][TESTS].items()
        }
        return results.summary(), p_values

    summaries, p_values = zip(*repeat(study), strict=True)
    table, p_values = pd.concat(summaries), pd.DataFrame(p_values)
    truths = np.mean([design.true_scores(seed) for seed in range(1000)], axis=0)
    row = {"true error": truths[0], "width": (table["error_high"] - table["error_low"]).mean()}
    for score, truth in zip(SCORES, truths, strict=True):
        covered = (table[f"{score}_low"] <= truth) & (truth <= table[f"{score}_high"])
        row[f"{score} covered"] = covered[table[score].notna()].mean()
    return row | {test: (values.dropna() <= 0.05).mean() for test, values in p_values.items()}


def permutation(design, repeat):
    """On pure noise: the mean AUC, and the share of permutation p-values at or below 0.05."""

    def summary(seed):
        return design.sweep(SelectThenCentroids(), seed, permutations=N_PERMUTATIONS).summary()

    table = pd.concat(repeat(summary))
    rejected = {score: (table[f"{score}_p_value"] <= 0.05).mean() for score in SCORES}
    return {"mean AUC": table["auc"].mean(), **rejected}


def main():
    studies = {intervals: DESIGNS, permutation: NOISE, verdict: STUDIES, choice: CHOICES}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", type=int, default=200, help="data sets for each design")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--only", choices=[*(study.__name__ for study in studies), "audit"])
    options = parser.parse_args()

    def repeat(function, share=1.0):
        seeds = range(math.ceil(share * options.sets))
        return Parallel(options.jobs)(delayed(function)(seed) for seed in seeds)

    error = np.sqrt(0.05 * 0.95 / options.sets)
    print(f"{options.sets} sets a design: a share near 5% or 95% has standard error {error:.3f}.")
    for study, designs in studies.items():
        if options.only in (None, study.__name__):
            print(f"\n{study.__doc__}")
            for name, design in designs.items():
                figures = (f"{key} {value:.3f}" for key, value in study(design, repeat).items())
                print(f"{name}: {', '.join(figures)}", flush=True)
    if options.only in (None, "audit"):
        print("\nThe share of studies in which the audit raises an alarm.")
        print(audit_table(options.sets).to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
