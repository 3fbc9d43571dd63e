"""The stacked classifier with blocks, covariates and replicates.

python benchmarks/blocks.py                        # simulations
python benchmarks/blocks.py --studies studies/*/   # real studies
python benchmarks/blocks.py --claims --repeats 60  # how often an input is found to add
python benchmarks/blocks.py --speed

Each of --studies is a folder with a table for each block, and a samples.csv with a `label` column.
"""

import argparse
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import RepeatedStratifiedKFold

from vbgp_jax import SpikeSlabClassifier, StackedGPClassifier, cross_validate, read_dataset

N_TRAIN, N_TEST, N_SMALL, N_LARGE = 60, 600, 40, 3000
SMALL, LARGE = slice(N_SMALL), slice(N_SMALL, None)
BLOCKS = {"small": SMALL, "large": LARGE}
SHAPES = (60, 200, 2), (56, 2000, 2), (80, 12_600, 2), (275, 265, 2), (130, 2000, 4)


def draw(rng: np.random.Generator, share: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
    """Pure noise, with this share of cases in training and in testing."""
    y = np.concatenate([np.arange(n) < share * n for n in (N_TRAIN, N_TEST)])
    return rng.normal(size=(len(y), N_SMALL + N_LARGE)), y


def simulate(rng: np.random.Generator) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    """Each case and model, with its probabilities of the test samples and their labels."""

    def tested(model, X, y, lacking=slice(0), **arguments):
        test = X[N_TRAIN:].copy()
        test[:, lacking] = np.nan
        model.fit(X[:N_TRAIN], y[:N_TRAIN], **arguments)
        return model.predict_proba(test)[:, 1], y[N_TRAIN:]

    case, (X, y) = "40 informative features beside 3,000 of noise", draw(rng)
    X[:, SMALL] += 0.4 * y[:, None]
    yield case, "alone", *tested(StackedGPClassifier(BLOCKS, without=["large"]), X, y)
    yield case, "as two blocks", *tested(StackedGPClassifier(BLOCKS), X, y)
    yield case, "joined", *tested(StackedGPClassifier(), X, y)

    case, (X, y) = "one informative covariate beside the noise", draw(rng)
    X[:, 0] += 1.5 * y
    alone = StackedGPClassifier(covariates=[0], without=["measurements"])
    yield case, "alone", *tested(alone, X, y)
    yield case, "as a covariate", *tested(StackedGPClassifier(covariates=[0]), X, y)
    yield case, "joined", *tested(StackedGPClassifier(), X, y)

    case, (X, y) = "5 markers among 3,000, beside 40 features of noise", draw(rng)
    X[:, -5:] += 1.5 * y[:, None]
    yield case, "alone", *tested(StackedGPClassifier(BLOCKS, without=["small"]), X, y)
    yield case, "as two blocks", *tested(StackedGPClassifier(BLOCKS), X, y)

    case = "both blocks informative"
    X[:, SMALL] += 0.4 * y[:, None]
    yield case, "both measured", *tested(StackedGPClassifier(BLOCKS), X, y)
    for name, columns in BLOCKS.items():
        yield case, f"{name} missing", *tested(StackedGPClassifier(BLOCKS), X, y, columns)
        refit = StackedGPClassifier(BLOCKS, without=[name])
        yield case, f"refitted without {name}", *tested(refit, X, y)

    for case, share in ("pure noise", 0.5), ("pure noise, 85:15", 0.15):
        X, y = draw(rng, share)
        yield case, "base rate", np.full(N_TEST, share), y[N_TRAIN:]
        yield case, "one block", *tested(StackedGPClassifier(), X, y)
        yield case, "as two blocks", *tested(StackedGPClassifier(BLOCKS), X, y)

    case, (X, y) = "pure noise, 20 patients x 3 replicates", draw(rng)
    patients = np.arange(N_TRAIN) // 3
    X[:N_TRAIN] = 0.9 * X[3 * patients] + 0.45 * rng.normal(size=X[:N_TRAIN].shape)
    yield case, "with groups", *tested(StackedGPClassifier(), X, y, groups=patients)
    yield case, "without", *tested(StackedGPClassifier(), X, y)


def run_simulations(n_repeats: int) -> pd.DataFrame:
    rows = [
        (case, model, 100 * np.mean((p > 0.5) != y), log_loss(y, p))
        for seed in range(n_repeats)
        for case, model, p, y in simulate(np.random.default_rng(seed))
    ]
    scores = pd.DataFrame(rows, columns=["case", "model", "error", "log_loss"])
    return scores.groupby(["case", "model"], sort=False).mean()


def count_claims(n_repeats: int) -> pd.Series:
    """How often an input is found to add clearly, in studies of 100 samples."""
    y, model = (
        np.arange(100) % 2,
        StackedGPClassifier({"signal": slice(40), "noise": slice(40, 240)}, [240, 241]),
    )
    claims = []
    for seed in range(n_repeats):
        X = np.random.default_rng(seed).normal(size=(len(y), 242))
        X[:, :40] += 0.4 * y[:, None]
        results = cross_validate(model, X, y, parts=True, progress=False, random_state=seed)
        claims.append(results.added_value().set_index("input")["low"] > 0)
    return 100 * pd.concat(claims, axis=1).mean(axis=1)


def time_fits() -> pd.DataFrame:
    """The median of nine warm fits, in milliseconds."""
    rng, rows = np.random.default_rng(0), {}
    for n_samples, n_features, n_classes in SHAPES:
        X, y = rng.normal(size=(n_samples, n_features)), np.arange(n_samples) % n_classes
        X[:, :10] += y[:, None]
        thirds = {name: slice(start, None, 3) for start, name in enumerate("abc")}
        fits = {
            "spike-slab": partial(SpikeSlabClassifier().fit, X, y),
            "stacked": partial(StackedGPClassifier().fit, X, y),
            "three blocks": partial(StackedGPClassifier(thirds).fit, X, y),
            "groups": partial(StackedGPClassifier().fit, X, y, groups=np.arange(n_samples) // 2),
        }
        rows[n_samples, n_features, n_classes] = {
            name: 1000 * np.median(timeit.repeat(fit, number=1, repeat=10)[1:])
            for name, fit in fits.items()
        }
    return pd.DataFrame(rows).T.round()


def run_study(folder: Path) -> pd.DataFrame:
    tables = sorted(path for path in folder.iterdir() if not path.name.startswith("samples."))
    files = {path.name.partition(".")[0]: path for path in tables}
    data = read_dataset(files, samples=folder / "samples.csv", label="label")
    names = list(data.blocks)
    models = {
        "as blocks": StackedGPClassifier(names),
        "joined": StackedGPClassifier(),
        "spike-slab, joined": SpikeSlabClassifier(),
        **{
            f"only {name}": StackedGPClassifier(names, without=[n for n in names if n != name])
            for name in names
        },
    }
    cv = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0)
    scores = cross_validate(models, data.X, data.y, cv=cv).summary()[["error", "log_loss"]]
    return scores.assign(error=100 * scores["error"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=20, help="of each simulation")
    parser.add_argument("--studies", nargs="+", type=Path, help="in place of the simulations")
    parser.add_argument("--claims", action="store_true", help="test the intervals of added value")
    parser.add_argument("--speed", action="store_true", help="time a fit against spike and slab")
    arguments = parser.parse_args()
    if arguments.speed:
        table = time_fits()
    elif arguments.claims:
        table = count_claims(arguments.repeats).to_frame("% of studies")
    elif arguments.studies:
        table = pd.concat({folder.name: run_study(folder) for folder in arguments.studies})
    else:
        table = run_simulations(arguments.repeats)
    print(table.round({"error": 1, "log_loss": 3}).to_string())


if __name__ == "__main__":
    main()
