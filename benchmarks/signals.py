"""The spike-and-slab classifier against a tuned elastic net, on many kinds of simulated signal.

python benchmarks/signals.py --repeats 5
python benchmarks/signals.py --repeats 100 --inclusion  # its inclusion probabilities instead
"""

import argparse
import itertools
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from vbgp_jax import SpikeSlabClassifier, make_simulation

N_TRAIN, N_TEST, N_FEATURES = 60, 600, 1000
BLOCK_SIZE, N_FACTORS = 20, 8


@dataclass(frozen=True)
class Signal:
    """Unit Gaussian features, of which `n_markers` a class are shifted by `shift`."""

    n_markers: int
    shift: float
    shares: tuple[float, ...] = (0.5, 0.5)
    block_correlation: float = 0.0  # The markers then fill whole blocks.
    factor_loading: float = 0.0
    outlier_rate: float = 0.0
    wrong_label_rate: float = 0.0
    unlogged: bool = False

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        n_classes, n = len(self.shares), N_TRAIN + N_TEST
        counts = np.round(np.outer([N_TRAIN, N_TEST], self.shares)).astype(int)
        y = np.concatenate([np.repeat(np.arange(n_classes), row) for row in counts])
        shared = rng.normal(size=(n, N_FEATURES // BLOCK_SIZE)).repeat(BLOCK_SIZE, axis=1)
        X = np.sqrt(1 - self.block_correlation) * rng.normal(size=(n, N_FEATURES))
        X += np.sqrt(self.block_correlation) * shared
        factors = rng.normal(size=(n, N_FACTORS)) / np.sqrt(np.arange(1, N_FACTORS + 1))
        X += self.factor_loading * factors @ rng.normal(size=(N_FACTORS, N_FEATURES))
        for block, label in enumerate([1] if n_classes == 2 else range(n_classes)):
            X[y == label, block * self.n_markers : (block + 1) * self.n_markers] += self.shift
        X += (rng.random(X.shape) < self.outlier_rate) * rng.normal(scale=10, size=X.shape)
        X *= rng.lognormal(sigma=0.3, size=N_FEATURES)
        if self.unlogged:
            X = np.exp(0.8 * X + rng.normal(scale=1.5, size=N_FEATURES))
        return X, np.where(rng.random(n) < self.wrong_label_rate, (y + 1) % n_classes, y)


SIGNALS = {
    "one marker": Signal(1, 3.0),
    "5 markers": Signal(5, 1.5),
    "40 markers": Signal(40, 0.7),
    "400 weak markers": Signal(400, 0.27),
    "correlated blocks": Signal(60, 1.2, block_correlation=0.6),
    "5 markers, nuisance factors": Signal(5, 2.0, factor_loading=1.0),
    "200 markers, nuisance factors": Signal(200, 0.5, factor_loading=1.0),
    "unbalanced, 85:15": Signal(20, 1.2, shares=(0.85, 0.15), factor_loading=0.4),
    "unlogged": Signal(20, 1.2, factor_loading=0.4, unlogged=True),
    "2% outlying values": Signal(15, 1.3, outlier_rate=0.02),
    "10% wrong labels": Signal(30, 1.5, factor_loading=0.4, wrong_label_rate=0.1),
    "four classes": Signal(10, 1.6, shares=(0.25,) * 4, factor_loading=0.4),
    "pure noise": Signal(0, 0.0),
    "pure noise, 85:15": Signal(0, 0.0, shares=(0.85, 0.15)),
}
PAPER = "the paper's simulation"
MODELS = {
    "spike-slab": SpikeSlabClassifier(),
    "elastic net": make_pipeline(
        StandardScaler(),
        LogisticRegressionCV(
            Cs=np.geomspace(0.03, 30, 7),
            l1_ratios=[0.5],
            cv=3,
            scoring="neg_log_loss",
            solver="saga",
            tol=1e-3,
            random_state=0,
            use_legacy_attributes=False,
        ),
    ),
}


def split(name: str, seed: int) -> tuple:
    if name == PAPER:
        train, test = make_simulation(random_state=seed)
        return train.X, train.y, test.X, test.y
    X, y = SIGNALS[name].draw(np.random.default_rng(seed))
    return X[:N_TRAIN], y[:N_TRAIN], X[N_TRAIN:], y[N_TRAIN:]


def inclusion(n_samples: int, n_features: int, repeats: int) -> dict[str, float]:
    """On noise, and with three markers. In every other study, blocks of five features correlate."""
    y, markers = np.arange(n_samples) % 2, np.arange(3) * (n_features // 3)
    noise, signal = [], []
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_samples, n_features))
        if seed % 2:
            X = (X + rng.normal(size=(n_samples, n_features // 5)).repeat(5, axis=1)) / np.sqrt(2)
        noise.append(SpikeSlabClassifier().fit(X, y).inclusion_probabilities_)
        X[:, markers] += 1.5 * y[:, None]
        signal.append(SpikeSlabClassifier().fit(X, y).inclusion_probabilities_)
    return {
        "noise: any over 0.9, %": 100 * np.mean(np.max(noise, axis=1) > 0.9),
        "noise: over 0.5": np.sum(np.array(noise) > 0.5) / repeats,
        "markers over 0.5": np.sum(np.array(signal)[:, markers] > 0.5) / repeats,
        "others over 0.5": np.sum(np.delete(signal, markers, axis=1) > 0.5) / repeats,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--inclusion", action="store_true")
    arguments = parser.parse_args()
    if arguments.inclusion:
        shapes = itertools.product((24, 60, 150), (5, 30, 100, 1000))
        table = pd.DataFrame({shape: inclusion(*shape, arguments.repeats) for shape in shapes}).T
        print(table.rename_axis(["samples", "features"]).round(2).to_string())
        return
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn")

    rows = []
    for name in [*SIGNALS, PAPER]:
        for seed in range(arguments.repeats):
            X, y, X_test, y_test = split(name, seed)
            for label in arguments.models:
                model = MODELS[label].fit(X, y)
                error = 100 * np.mean(model.predict(X_test) != y_test)
                rows.append((name, label, error, log_loss(y_test, model.predict_proba(X_test))))
    scores = pd.DataFrame(rows, columns=["signal", "model", "error", "log_loss"])
    table = scores.pivot_table(index="signal", columns="model", sort=False)
    print(table.round(3).to_string())
    medians = scores[scores["signal"] == PAPER].groupby("model")["error"].median()
    print(f"\nMedian error on {PAPER}:\n{medians.round(2).to_string()}")


if __name__ == "__main__":
    main()
