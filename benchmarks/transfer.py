"""How well a model works on a cohort that it has not seen, with and without aligning.

python benchmarks/transfer.py platforms --files transfer/*.npz   # about five minutes on two cores
python benchmarks/transfer.py mixes --files sets/*.npz           # without --files, the public sets
python benchmarks/transfer.py sites --files proteins.csv samples.csv
python benchmarks/transfer.py noise

For `platforms`, each file has X, y and each sample's cohort. For `sites`, the sheet has the columns
label and batch. No method is given the labels of the cohort that it is tested on.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from accuracy import load
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline

from vbgp_jax import Preparation, align_model, cross_validate, lock_model, read_dataset
from vbgp_jax.catalogue import make_model
from vbgp_jax.data import PUBLIC_DATASETS

SHARES = 0.1, 0.25, 0.5, 0.75, 0.9
FEWEST = 10


def combat(train: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Parametric ComBat (Johnson, Li and Rabinovic 2007), with the training set as reference."""
    means, spread = train.mean(axis=0), train.std(axis=0)
    varies = (spread > 0) & (new.std(axis=0) > 0)
    z, n = (new - means)[:, varies] / spread[varies], len(new)
    shifts, variances = z.mean(axis=0), z.var(axis=0, ddof=1)
    shape = 2 + variances.mean() ** 2 / variances.var(ddof=1)
    scale, weight = variances.mean() * (shape - 1), n * shifts.var(ddof=1)
    for _ in range(50):
        shrunk = (weight * shifts + variances * shifts.mean()) / (weight + variances)
        variances = (scale + np.sum((z - shrunk) ** 2, axis=0) / 2) / (n / 2 + shape - 1)
    adjusted = np.tile(means, (n, 1))
    adjusted[:, varies] += spread[varies] * (z - shrunk) / np.sqrt(variances)
    return adjusted


def methods(name: str, X: np.ndarray, y: np.ndarray) -> dict[str, Callable[[np.ndarray], Any]]:
    """Each gives the probabilities of a new cohort's samples."""
    model = lock_model(make_model(name), X, y)
    return {
        "as it is": model.predict_proba,
        "centred": lambda new: model.predict_proba(new - new.mean(axis=0) + X.mean(axis=0)),
        "ComBat": lambda new: model.predict_proba(combat(X, new)),
        "align": lambda new: align_model(model, new).predict_proba(new),
    }


def scores(probabilities: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    given = np.maximum(probabilities[np.arange(len(y)), y], 1e-4)
    return 100 * np.mean(probabilities.argmax(axis=1) != y), -np.log(given).mean()


def thinned(y: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """As many rows as can be kept, if this share is to be of the second class."""
    first, second = (rng.permutation(np.flatnonzero(y == label)) for label in (0, 1))
    size = min(len(first) / (1 - share), len(second) / share)
    return np.append(first[: round(size * (1 - share))], second[: round(size * share)])


def parts(y: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    yield "whole", np.arange(len(y))
    yield "ten samples", rng.permutation(len(y))[:FEWEST]
    for rows in (thinned(y, share, rng) for share in (0.1, 0.9)):
        if len(rows) >= FEWEST:
            yield "nine to one", rows


def platforms(name: str, files: list[Path]) -> None:
    rows, rng = [], np.random.default_rng(0)
    for file in files:
        X, y, cohorts = (np.load(file)[key] for key in ("X", "y", "cohort"))
        X, largest = X.astype(float), np.bincount(cohorts).argmax()
        for cohort in np.unique(cohorts):
            new, designs = cohorts == cohort, {"all others": cohorts != cohort}
            designs |= {"the largest": cohorts == largest} if cohort != largest else {}
            for design, old in designs.items():
                ranks = make_pipeline(Preparation(method="rank"), make_model(name))
                across = lock_model(make_model(name), X[old], y[old], align=cohorts[old])
                tried = methods(name, X[old], y[old]) | {
                    "fit --align": lambda X, own=across: align_model(own, X).predict_proba(X),
                    "rank": lock_model(ranks, X[old], y[old]).predict_proba,
                }
                for part, kept in parts(y[new], rng):
                    for method, predict in tried.items():
                        found = scores(predict(X[new][kept]), y[new][kept])
                        rows.append((part, method, design, file.stem, *found))
            jax.clear_caches()
    keys = ["part", "method", "design", "set"]
    table = (
        pd.DataFrame(rows, columns=[*keys, "error", "log loss"]).groupby(keys, sort=False).mean()
    )
    for kept in keys[:2], keys[:3], ["part", "set", "method"]:
        means = table.groupby(kept, sort=False).mean()
        print((means if len(kept) == 2 else means.loc["whole"].unstack()).round(3).to_string())


def mixes(name: str, sources: list[Any]) -> None:
    """Each set of two classes is halved. One half trains, and the other is thinned five times."""
    rows, rng = [], np.random.default_rng(0)
    for source in sources:
        title, (X, labels, _) = Path(source).stem, load(source)
        X, y = np.asarray(X, float), np.unique(labels, return_inverse=True)[1]
        if y.max() > 1:
            continue
        for old, new in StratifiedKFold(2, shuffle=True, random_state=0).split(X, y):
            tried = methods(name, X[old], y[old])
            for share in np.repeat(SHARES, 5):
                if len(kept := new[thinned(y[new], share, rng)]) >= FEWEST:
                    errors = [scores(predict(X[kept]), y[kept])[0] for predict in tried.values()]
                    rows.append((share, title, *errors))
        jax.clear_caches()
    table = pd.DataFrame(rows, columns=["share", "set", *tried]).groupby(["share", "set"]).mean()
    table["added"] = table["align"] - table["as it is"]
    for key in "share", "set":
        print(table.groupby(key).mean().round(1).to_string())


def sites(name: str, table: Path, sheet: Path) -> None:
    data = read_dataset(table, samples=sheet, label="label", batch="batch")
    results = cross_validate(make_model(name), data, leave_out="batch", align=True, progress=False)
    found = results.scores_by(data.batches).set_index("value")
    X, y = data.X.to_numpy(), np.unique(data.y, return_inverse=True)[1]
    for site in found.index:
        new = data.batches == site
        called = methods(name, X[~new], y[~new])["align"](X[new]).argmax(axis=1)
        found.loc[site, "align"] = pd.Series(called != y[new]).groupby(y[new]).mean().mean()
    columns = {"unaligned_balanced_error": "as it is", "align": "align", "balanced_error": "both"}
    print("Balanced error\n", (100 * found[list(columns)]).rename(columns=columns).round(1))


def noise(name: str, n_studies: int) -> None:
    """Three sites have their own shifts, scales and mixes. No gene differs between the classes."""
    rows, site = [], np.repeat([0, 1, 2], 30)
    y = (np.arange(90) % 30 < np.array([6, 15, 24])[site]).astype(int)
    for seed in range(n_studies):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(90, 5)) @ rng.normal(0, 0.3, (5, 300)) + rng.normal(size=(90, 300))
        X = X * rng.lognormal(0, 0.3, (3, 300))[site] + rng.normal(0, 1, (3, 300))[site]
        options = {"align": True, "settle": True, "progress": False}
        results = cross_validate(make_model(name), X, y, leave_out=site, **options)
        summary = results.summary().iloc[0]
        is_claimed = results.verdict().answer == "yes"
        rows.append((summary["within_batch_auc"], summary["balanced_error"], is_claimed))
    print(
        pd.DataFrame(rows, columns=["AUC", "balanced error", "yes"]).agg(["mean", "sem"]).round(3)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["platforms", "mixes", "sites", "noise"])
    parser.add_argument("--files", nargs="+", type=Path, default=[])
    parser.add_argument("--model", default="stacked-gp", help="a name, such as ridge or panel-10")
    parser.add_argument("--studies", type=int, default=200, help="of noise")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.what == "platforms":
        platforms(options.model, options.files)
    elif options.what == "mixes":
        mixes(options.model, options.files or list(PUBLIC_DATASETS))
    elif options.what == "sites":
        sites(options.model, *options.files)
    else:
        noise(options.model, options.studies)
