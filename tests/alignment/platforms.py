"""Made-up sites that measure one population in different ways."""

import numpy as np
import pandas as pd
from cohorts import N_GENES, draw


def mixed(sizes, seed=1, effect=2.5):
    """So many samples of each class."""
    classes = "abc"[: len(sizes)]
    X, y = draw(len(sizes) * max(sizes), seed, effect, classes)
    is_kept = np.arange(len(y)) // len(sizes) < np.resize(sizes, len(y))
    return X[is_kept], y[is_kept]


def elsewhere(X, seed=0, shift=2.0):
    """As another platform measures them: each gene has a gain and a shift of its own."""
    rng = np.random.default_rng([seed, 7])
    bias = np.resize([2, 2, -2, -2] + [0] * N_GENES, N_GENES)  # toward the second class
    return X * rng.lognormal(-0.5, 0.3, N_GENES) + rng.normal(0, shift, N_GENES) + bias


def as_counts(X, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.poisson(2**X * rng.lognormal(0, 0.5, (len(X), 1))), *X.axes)


def three_sites(effect=2.5, sizes=((20, 16), (8, 18), (17, 7))):
    """Their mixes differ, and each is a platform of its own."""
    parts = [mixed(own, 10 + number, effect) for number, own in enumerate(sizes)]
    X = pd.concat([elsewhere(values, number) for number, (values, _) in enumerate(parts)])
    sites = np.repeat(list("PQR"), [len(y) for _, y in parts])
    return X, np.concatenate([y for _, y in parts]), sites


def error(model, X, y):
    return np.mean(model.predict(X) != y)
