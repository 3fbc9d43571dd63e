"""Small studies of numbers and of survival times."""

import numpy as np
import pandas as pd
from sklearn.linear_model import BayesianRidge

from vbgp_jax.baselines import CoxRidge
from vbgp_jax.data import survival_outcome

KINDS = "numbers", "survival"


def draw(kind, n=60, signal=1.0, seed=0, shift=0):
    """The first three features, and any `shift`, raise the number and delay the event."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 12))).add_prefix("g").add_prefix(f"s{seed}_", axis=0)
    latent = signal * X.iloc[:, :3].sum(axis=1).to_numpy() + rng.normal(size=n) + shift
    if kind == "numbers":
        return X, 50 + 10 * latent
    time, end = np.ceil(20 * np.exp(latent / 2)), rng.integers(10, 90, n)
    return X, survival_outcome(time <= end, np.minimum(time, end))


def quick_model(kind):
    return BayesianRidge() if kind == "numbers" else CoxRidge()
