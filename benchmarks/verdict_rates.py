"""How often the verdict is "can be told apart", on noise and with signal. See calibration.py."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import LeaveOneOut

from vbgp_jax import Dataset, cross_validate

N_FEATURES, N_INFORMATIVE, N_FACTORS = 200, 10, 3
SHIFTS = {"noise": 0.0, "weak": 0.6, "strong": 1.5}


class StandIn(ClassifierMixin, BaseEstimator):
    """Cheap models of four habits: the nearer mean, ridge, a neighbour's class, each on `top`."""

    def __init__(self, kind="mean", top=N_FEATURES):
        self.kind, self.top = kind, top

    def get_params(self, deep=True):  # Inspecting the signature would take longer than the fit.
        return {"kind": self.kind, "top": self.top}

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        low, high = X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)
        self.kept_ = np.argsort(-np.abs(high - low))[: self.top]
        self.centre_, self.weights_ = (high + low)[self.kept_] / 2, (high - low)[self.kept_]
        self.rows_, self.y_ = X[:, self.kept_] - self.centre_, y
        if self.kind == "ridge":
            gram = self.rows_ @ self.rows_.T + 0.1 * self.top * np.eye(len(y))
            self.weights_ = self.rows_.T @ np.linalg.solve(gram, y - 0.5)
        return self

    def decision_function(self, X):
        rows = X[:, self.kept_] - self.centre_
        if self.kind != "neighbour":
            return rows @ self.weights_
        distances = np.sum(self.rows_**2, axis=1) - 2 * rows @ self.rows_.T
        return distances[:, self.y_ == 0].min(axis=1) - distances[:, self.y_ == 1].min(axis=1)

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


MODELS = {
    "sparse": StandIn(top=5),
    "dense": StandIn(),
    "ridge": StandIn("ridge"),
    "neighbour": StandIn("neighbour", top=40),
}
SPARSE = {"sparse": StandIn(top=3)}  # alone, the hardest case for the approximate test


class Study(NamedTuple):
    """`sizes` has the numbers of controls and cases at each site. Sites and patients shift all
    features, and three hidden factors make the features correlated."""

    sizes: tuple[tuple[int, int], ...]
    sites_as: str | None = None  # "batches" or "leave_out"; else only the sheet has them
    paired: bool = False
    copies: int = 1
    cv: Any = None
    models: dict = MODELS

    def draw(self, shift, rng):
        counts = np.ravel(self.sizes)
        site, y = np.divmod(np.repeat(np.arange(len(counts)), counts), 2)
        n = len(y)
        factors = rng.normal(size=(n, N_FACTORS)) @ rng.normal(size=(N_FACTORS, N_FEATURES))
        X = np.sqrt(0.8) * rng.normal(size=(n, N_FEATURES)) + np.sqrt(0.2 / N_FACTORS) * factors
        patients = np.arange(n) % (n // 2) if self.paired else None
        if self.paired:
            X = (X + rng.normal(size=(n, N_FEATURES))[patients]) / np.sqrt(2)
        X += 0.7 * rng.normal(size=(len(self.sizes), N_FEATURES))[site]
        X[:, :N_INFORMATIVE] += shift * y[:, None]
        rows = np.arange(n).repeat(self.copies)
        sheet = pd.DataFrame({"site": [f"site {number}" for number in site[rows]]})
        return Dataset(pd.DataFrame(X[rows]), y[rows], patients, samples=sheet)

    def answers(self, shift, seed):
        """The verdict as `vbgp compare` reaches it, and as it is without the short test."""
        data = self.draw(shift, np.random.default_rng([seed, round(10 * shift)]))
        options = {"cv": self.cv, "groups": data.groups, "random_state": seed}
        options |= {"n_jobs": 1, "progress": False}
        if self.sites_as is not None:
            options[self.sites_as] = data.samples["site"]
        results = cross_validate(self.models, data.X.to_numpy(), data.y, **options)
        answer = settled = results.verdict(data=data).answer
        if results.approximate_test().is_in_doubt:
            results = cross_validate(self.models, data.X.to_numpy(), data.y, settle=True, **options)
            settled = results.verdict(data=data).answer
        return settled, answer


STUDIES = {
    "6 + 6": Study(((6, 6),)),
    "12 pairs": Study(((12, 12),), paired=True),
    "30 + 30": Study(((30, 30),)),
    "50 + 10": Study(((50, 10),)),
    "30 + 30, one selecting model": Study(((30, 30),), models=SPARSE),
    "15 + 15, the same, leave-one-out": Study(((15, 15),), cv=LeaveOneOut(), models=SPARSE),
    "2 even batches": Study(((15, 15), (15, 15)), "batches"),
    "2 batches, 90% confounded": Study(((27, 3), (3, 27)), "batches"),
    "the same, undeclared": Study(((27, 3), (3, 27))),
    "4 sites left out": Study(((10, 10), (5, 15), (12, 6), (10, 0)), "leave_out"),
    "15 + 15, each listed twice": Study(((15, 15),), copies=2),
}


def verdict(study, repeat):
    """The share of "yes" verdicts: as the command gives them, and by the approximate test alone."""
    row = {}  # Power needs less precision than size, so it gets a quarter of the sets.
    for name, shift in SHIFTS.items():
        answers = np.array(repeat(partial(study.answers, shift), share=0.25 if shift else 1))
        row[name], row[f"{name} (approximate)"] = np.mean(answers == "yes", axis=0)
    return row
