"""Are the models' probabilities honest when patients have several samples, declared as groups?

    python benchmarks/replicates.py [--models stacked-gp pam] [--studies 40] [--one-each]

A call is sure if its probability is over 90%. Every score is of new patients' samples.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax import lock_model
from vbgp_jax.catalogue import make_model

N_SAMPLES, N_NEW, N_FEATURES, BLOCK_SIZE, N_MARKERS = 90, 256, 300, 10, 10
SURE = 0.9


class Design(NamedTuple):
    """Groups of these `sizes` in turn. A group accounts for the `shared` part of the variance."""

    shift: float = 0.0
    sizes: tuple[int, ...] = (3,)
    shared: float = 0.5
    is_mixed: bool = False  # Each group then has both classes.

    def draw(self, rng, groups):
        def in_blocks(n):
            common = rng.normal(size=(n, N_FEATURES // BLOCK_SIZE)).repeat(BLOCK_SIZE, axis=1)
            return (common + rng.normal(size=(n, N_FEATURES))) / np.sqrt(2)

        y = (np.arange(len(groups)) if self.is_mixed else groups) % 2
        X = np.sqrt(self.shared) * in_blocks(groups.max() + 1)[groups]
        X += np.sqrt(1 - self.shared) * in_blocks(len(groups))
        X[:, : N_MARKERS * BLOCK_SIZE : BLOCK_SIZE] += self.shift * y[:, None]
        return X, y

    @property
    def groups(self):
        return np.arange(N_SAMPLES).repeat(np.resize(self.sizes, N_SAMPLES))[:N_SAMPLES]


DESIGNS = {
    "noise, 30 x 3": Design(),
    "noise, 30 x 3 close replicates": Design(shared=0.9),
    "noise, 1 to 6 replicates": Design(sizes=(1, 2, 6), shared=0.7),
    "weak, 30 x 3": Design(0.5),
    "weak, 30 x 3 close replicates": Design(0.6, shared=0.9),
    "moderate, 30 x 3": Design(0.7),
    "moderate, 30 x 3 close replicates": Design(0.85, shared=0.9),
    "strong, 30 x 3": Design(0.9),
    "weak, 45 pairs": Design(0.5, (2,), is_mixed=True),
    "weak, 5 sites": Design(0.6, (18,), 0.05, is_mixed=True),
}


def score(name, design, n_studies, one_each):
    chances, are_right, losses = [], [], []
    for seed in range(n_studies):
        rng, groups = np.random.default_rng(seed), design.groups
        (X, y), (X_new, y_new) = design.draw(rng, groups), design.draw(rng, np.arange(N_NEW))
        if one_each:
            firsts = np.unique(2 * groups + y, return_index=True)[1]
            X, y, groups = X[firsts], y[firsts], None
        model = lock_model(make_model(name), X, y, groups=groups)
        are_right.append(model.predict(X_new) == y_new)
        has_chances = hasattr(model, "predict_proba")
        found = model.predict_proba(X_new) if has_chances else np.full((N_NEW, 2), np.nan)
        chances.append(found.max(axis=1))
        losses.append(-np.log(np.maximum(found[np.arange(N_NEW), y_new], 1e-15)))
    chances, are_right = np.ravel(chances), np.ravel(are_right)
    is_sure = chances > SURE
    return {
        "error, %": 100 * (1 - are_right.mean()),
        "log loss": np.mean(losses),
        "sure, %": 100 * is_sure.mean(),
        "they claim, %": 100 * chances[is_sure].mean() if is_sure.any() else np.nan,
        "are right, %": 100 * are_right[is_sure].mean() if is_sure.any() else np.nan,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", default=["stacked-gp", "spike-slab"])
    parser.add_argument("--designs", nargs="+", choices=list(DESIGNS), default=list(DESIGNS))
    parser.add_argument("--studies", type=int, default=40)
    parser.add_argument("--one-each", action="store_true", help="discard the replicates")
    options = parser.parse_args()
    for name in options.models:
        rows = {
            title: score(name, DESIGNS[title], options.studies, options.one_each)
            for title in options.designs
        }
        print(
            f"\n{name}\n{pd.DataFrame(rows).T.to_string(float_format='{:.3f}'.format)}", flush=True
        )


if __name__ == "__main__":
    main()
