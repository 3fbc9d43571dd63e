"""How often the verdict is "can be told apart", on noise and with signal. See calibration.py."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax import Dataset, StackedGPClassifier, cross_validate
from vbgp_jax.catalogue import STACKED, is_quick, make_model
from vbgp_jax.evaluation import RepeatedStratifiedGroupKFold

N_FEATURES, BLOCK, N_INFORMATIVE = 300, 10, 10
SHIFTS = {"noise": 0.0, "weak": 0.7, "strong": 1.5}
MANY = (STACKED, "spike-slab", "slda", "slda-all", "sdda", "pam", "pls-lda", "lda", "svm", "ridge")
SPLITS = RepeatedStratifiedGroupKFold(n_splits=5, n_repeats=2, random_state=0)


def noise(rng, n_rows):
    """The features of a block correlate at 0.5."""
    shared = rng.normal(size=(n_rows, N_FEATURES // BLOCK)).repeat(BLOCK, axis=1)
    return (shared + rng.normal(size=(n_rows, N_FEATURES))) / np.sqrt(2)


class Study(NamedTuple):
    """`sizes` has the numbers of controls and cases at each site. Sites shift all features."""

    sizes: tuple[tuple[int, int], ...]
    sites_as: str | None = None  # "batches" or "leave_out"; else only the sheet has them
    paired: bool = False
    replicates: tuple[int, ...] = (1,)  # each sample's number of them, in turn
    declared: bool = False
    has_age: bool = False  # a covariate that truly differs by class
    permutations: int = 0
    models: tuple[str, ...] = (STACKED,)

    def draw(self, shift, rng):
        counts = np.ravel(self.sizes)
        site, y = np.divmod(np.repeat(np.arange(len(counts)), counts), 2)
        X, patients = noise(rng, len(y)), np.arange(len(y))
        if self.paired:
            patients %= len(y) // 2
            X = (X + noise(rng, len(y))[patients]) / np.sqrt(2)
        X += 0.7 * rng.normal(size=(len(self.sizes), N_FEATURES))[site] * (len(self.sizes) > 1)
        X[:, : BLOCK * N_INFORMATIVE : BLOCK] += shift * y[:, None]
        rows = np.arange(len(y)).repeat(np.resize(self.replicates, len(y)))
        if len(rows) > len(y):  # Replicates differ as much as patients do.
            X = X[rows] + noise(rng, len(rows))
        X, features = pd.DataFrame(X).add_prefix("g"), pd.DataFrame()
        if self.has_age:
            X["age"] = 60 + 10 * (rng.normal(size=len(y)) + 1.5 * y)[rows]
            roles = ["measurement"] * N_FEATURES + ["covariate"]
            features = pd.DataFrame({"block": "", "role": roles, "feature": X.columns}, X.columns)
        sheet = pd.DataFrame({"site": [f"site {number}" for number in site[rows]]})
        groups = patients[rows] if self.declared else None
        return Dataset(X, y[rows], groups, samples=sheet, features=features)

    def sweep(self, data, seed):
        """As `vbgp compare` does it. The models beside a primary one do not touch the verdict."""
        models = {name: make_model(name) for name in self.models}
        if self.has_age:
            models = {STACKED: StackedGPClassifier(covariates=["age"])}
        options = {"cv": None if self.sites_as == "leave_out" else SPLITS, "random_state": seed}
        if self.sites_as is not None:
            options[self.sites_as] = data.samples["site"]
        quick = [name for name in models if is_quick(name, "classes")]
        options |= {"permutations": self.permutations, "settle": quick, "parts": True}
        with warnings.catch_warnings(action="ignore"):
            return cross_validate(models, data, n_jobs=1, progress=False, **options)

    def claims(self, shift, seed):
        results = self.sweep(
            self.draw(shift, np.random.default_rng([seed, round(10 * shift)])), seed
        )
        claims = {"": results.verdict().answer == "yes"}
        if self.has_age:
            gains = results.added_value().set_index("input")
            claims[" (clearly add)"] = gains.loc["measurements", "low"] > 0
        if self.permutations:
            claims[" (summary's p)"] = results.summary()["error_p_value"].item() <= 0.05
        return claims


STUDIES = {
    "30 + 30": Study(((30, 30),)),
    "30 + 30, the best of three models": Study(((30, 30),), models=(STACKED, "spike-slab", "slda")),
    "6 + 6": Study(((6, 6),)),
    "50 + 10": Study(((50, 10),)),
    "12 pairs": Study(((12, 12),), paired=True, declared=True),
    "12 pairs x 3, 19 permutations": Study(((12, 12),), None, True, (3,), True, permutations=19),
    "20 patients x 3, declared": Study(((10, 10),), replicates=(3,), declared=True),
    "20 patients x 3, undeclared": Study(((10, 10),), replicates=(3,)),
    "30 patients x 2, undeclared": Study(((15, 15),), replicates=(2,)),
    "16 patients x 2 to 6, undeclared": Study(((8, 8),), replicates=(2, 6, 3, 4)),
    "12 pairs x 3, undeclared": Study(((12, 12),), paired=True, replicates=(3,)),
    "2 batches, 90% confounded": Study(((27, 3), (3, 27)), "batches"),
    "the same, undeclared": Study(((27, 3), (3, 27))),
    "the same, declared, with age": Study(((27, 3), (3, 27)), "batches", has_age=True),
    "4 sites left out": Study(((10, 10), (5, 15), (12, 6), (10, 0)), "leave_out"),
    "4 sites left out, 32 patients x 3, undeclared": Study(
        ((4, 4),) * 4, "leave_out", replicates=(3,)
    ),
}


def verdict(study, repeat):
    """The share of "yes" verdicts."""
    row = {}  # Power needs less precision than size, so it gets fewer sets.
    for (name, shift), share in zip(SHIFTS.items(), [1, 0.4, 0.1], strict=True):
        claims = pd.DataFrame(repeat(partial(study.claims, shift), share=share))
        row |= claims.mean().add_prefix(name).to_dict()
    return row


def choice(study, repeat):
    """The winner's balanced error on a weak signal: in its table, as quoted, and on new samples."""

    def errors(seed):
        rng = np.random.default_rng(seed)
        data = study.draw(SHIFTS["weak"], rng)
        new = Study(((1000, 1000),)).draw(SHIFTS["weak"], rng)
        with warnings.catch_warnings(action="ignore"):
            models = {name: make_model(name) for name in study.models}
            results = cross_validate(models, data, cv=SPLITS, n_jobs=1, progress=False)
            name, _, scores, _ = results.headline
            rows, _ = next(SPLITS.split(data.X, data.y))  # as many as a training set holds
            fitted = models[name].fit(data.X.iloc[rows], data.y[rows])
        true = np.mean(fitted.predict(new.X) != new.y)
        return {
            "uncorrected": results.summary().loc[name, "balanced_error"],
            "corrected": scores["balanced_error"],
            "true": true,
            "coverage": scores["balanced_error_low"] <= true <= scores["balanced_error_high"],
        }

    return pd.DataFrame(repeat(errors)).mean().to_dict()


CHOICES = {"the best of ten models": Study(((30, 30),), models=MANY)}
