"""Made-up cohorts from one population, for the tests of locked models."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from vbgp_jax import validate

N_GENES = 60
GENES = [f"g{number}" for number in range(N_GENES)]


def draw(n, seed=0, effect=1.2, classes=("a", "b")):
    """Genes with their own levels and three shared factors. The first four tell the classes."""
    population, rng = np.random.default_rng(99), np.random.default_rng(seed)
    levels, loadings = population.normal(8, 2, N_GENES), population.normal(0, 0.5, (3, N_GENES))
    labels = np.resize(list(classes), n)
    codes = np.unique(labels, return_inverse=True)[1]
    X = levels + rng.normal(size=(n, 3)) @ loadings + rng.normal(size=(n, N_GENES))
    X[:, :4] += effect * (codes == 1)[:, None] * [1, 1, -1, -1]
    X[:, 4:8] += effect * (codes == 2)[:, None]
    return pd.DataFrame(X, [f"c{seed}_{row}" for row in range(n)], GENES), labels


class Told(ClassifierMixin, BaseEstimator):
    """Its probability of the second class is the first feature."""

    def fit(self, X, y):
        self.classes_, self.n_features_in_ = np.unique(y), np.shape(X)[1]
        return self

    def predict_proba(self, X):
        p = np.asarray(X)[:, 0]
        return np.column_stack([1 - p, p])

    def predict(self, X):
        return self.classes_[(np.asarray(X)[:, 0] > 0.5).astype(int)]


def told(p, y, classes=(0, 1), **options):
    """The validation of a model that gave these probabilities of the second class."""
    p = np.asarray(p)[:, None]
    return validate(Told().fit(p, list(classes)), p, y, **options)
