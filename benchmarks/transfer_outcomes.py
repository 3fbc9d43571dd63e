"""How well models of numbers and of survival work at a new site, with and without aligning.

python benchmarks/transfer_outcomes.py cohorts   # one training site, and one new one
python benchmarks/transfer_outcomes.py sites     # three training sites, of different ages
python benchmarks/transfer_outcomes.py noise     # no gene tells the outcome

All the data are simulated. A latent age moves 60 of 300 genes, and gives the number or the time.
"""

import argparse
import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm

from vbgp_jax import align_model, lock_model
from vbgp_jax.catalogue import make_model
from vbgp_jax.data import survival_outcome
from vbgp_jax.internal.outcomes import as_times

N_GENES, N_TRAIN, N_PILOT, N_KNOWN, N_LATER, HORIZON = 300, 120, 40, 10, 400, 0.7
# How far each gene's mean moves, in about its own standard deviations.
PLATFORMS = {"same": 0, "similar": 0.3, "other": 1.5}


class World:
    def __init__(self, kind: str, seed: int, effect: float = 0.5) -> None:
        self.kind, self.rng = kind, np.random.default_rng(seed)
        self.effects = self.rng.normal(0, effect, N_GENES) * (np.arange(N_GENES) < 60)
        self.pathways = self.rng.normal(0, 0.3, (5, N_GENES))

    def draw(self, n: int, older: float = 0) -> tuple[np.ndarray, np.ndarray]:
        age, normal = self.rng.normal(older, 1, n), self.rng.normal
        X = np.outer(age, self.effects) + normal(size=(n, 5)) @ self.pathways
        X += normal(size=X.shape)
        if self.kind == "numbers":
            return X, age + normal(0, 0.5, n)
        time, end = self.rng.exponential(np.exp(-age)), self.rng.uniform(HORIZON, 2, n)
        return X, survival_outcome(time <= end, np.minimum(time, end))

    def platform(self, size: float) -> tuple[np.ndarray, np.ndarray]:
        """Each gene's gain and shift. Whole pathways shift too."""
        shifts = self.rng.normal(size=N_GENES) + self.rng.normal(size=5) @ self.pathways
        return self.rng.lognormal(0, size / 5, N_GENES), size * shifts

    def score(self, model: Any, X: np.ndarray, y: np.ndarray) -> dict[str, float]:
        if self.kind == "numbers":
            mean, sd = model.predict(X, return_std=True)
            covered = np.abs(y - mean) < norm.ppf(0.95) * sd
            return {"error": np.abs(y - mean).mean(), "covered": covered.mean()}
        free = model.predict_survival(X, [HORIZON])[:, 0]  # Nobody is censored before then.
        return {"Brier": np.mean((free - (y["time"] > HORIZON)) ** 2)}


def cohorts(model: Any, kind: str, seed: int) -> Iterator[dict[str, Any]]:
    world = World(kind, seed)
    X, y = world.draw(N_TRAIN)
    locked = lock_model(model, X, y)
    for (platform, size), older in product(PLATFORMS.items(), (0, 1)):
        gains, shifts = world.platform(size)
        (pilot, known), (later, truth) = world.draw(N_PILOT, older), world.draw(N_LATER, older)
        pilot, later = gains * pilot + shifts, gains * later + shifts
        as_times(known)[1][N_KNOWN:] = np.nan
        centred = (later - pilot.mean(axis=0)) / pilot.std(axis=0) * X.std(axis=0) + X.mean(axis=0)
        for method, (own, values) in {
            "as it is": (locked, later),
            "centred": (locked, centred),
            "aligned": (align_model(locked, pilot), later),
            "with outcomes": (align_model(locked, pilot, known), later),
        }.items():
            case = f"{platform}{', older' * older}"
            yield {"method": method, "case": case} | world.score(own, values, truth)


def three_sites(world: World, size: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first is the largest, and measures the true values."""
    sites = np.repeat([0, 1, 2], [42, 39, 39])
    parts = [world.draw(n, older) for n, older in zip(np.bincount(sites), (0, 1, -1), strict=True)]
    X, y = (np.concatenate(own) for own in zip(*parts, strict=True))
    gains, shifts = np.stack([world.platform(own) for own in (0, size, size)], axis=1)
    return gains[sites] * X + shifts[sites], y, sites


def sites(model: Any, kind: str, seed: int) -> Iterator[dict[str, Any]]:
    world = World(kind, seed)
    for platform, size in PLATFORMS.items():
        (X, y, site), later = three_sites(world, size), world.draw(N_LATER)
        for method, align in {"pooled": None, "fit --align": site}.items():
            locked = lock_model(model, X, y, align=align)
            yield {"method": method, "case": platform} | world.score(locked, *later)


def noise(model: Any, kind: str, seed: int) -> Iterator[dict[str, Any]]:
    """Each site is left out in turn. Only pairs from one site are compared."""
    X, y, site = three_sites(World(kind, seed, effect=0), PLATFORMS["other"])
    for new in (site == own for own in range(3)):
        locked = lock_model(model, X[~new], y[~new], align=site[~new])
        later = align_model(locked, X[new]).predict(X[new]) * (1 if kind == "numbers" else -1)
        event, time = as_times(y[new])
        signs = np.sign(later - later[:, None])[event[:, None] & (time > time[:, None])]
        yield {"method": "aligned", "case": "noise", "concordance": (1 + signs.mean()) / 2}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    trials = {"cohorts": cohorts, "sites": sites, "noise": noise}
    parser.add_argument("what", choices=trials)
    parser.add_argument("--model", default="stacked-gp", help="a name, such as ridge or panel-10")
    parser.add_argument("--studies", type=int, default=20)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for kind in "numbers", "survival":
        model, trial = make_model(options.model, kind=kind), trials[options.what]
        rows = [row for seed in range(options.studies) for row in trial(model, kind, seed)]
        means = pd.DataFrame(rows).groupby(["method", "case"], sort=False).mean()
        print(f"{kind}\n{means.unstack(sort=False).T.round(3).to_string()}")
